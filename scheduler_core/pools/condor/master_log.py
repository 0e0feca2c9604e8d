"""When and why a master's daemons exited. No ad tells that; only the master's log does."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from scheduler_core.condor_cli.master import Master
from scheduler_core.model.daemon_log import CutRequest, LogCut
from scheduler_core.pools.cut_log import cut_output
from scheduler_core.transport.runner import ToolError

_WANTED = CutRequest(
    wanted=(r" the [^ ]+ \(pid |pid and pgroup|starting up|daemon_on command",), most=500
)
_STAMP_LENGTH = len("01/31/26 18:00:00")
_EXIT = re.compile(r" The (\S+) \(pid \d+\) (.+)")
_SWITCHED_ON = re.compile(r"Handling DAEMON_ON command for (\S+)")
_START = re.compile(r"pid and pgroup = (\d+)")


class Exit(NamedTuple):
    #: By the clock of the log, whose time zone is unknown, so only differences mean anything.
    time: int
    #: Such as "died due to signal 9 (Killed)".
    how: str

    @property
    def is_failure(self) -> bool:
        return self.how != "exited with status 0"


class MasterLog(NamedTuple):
    #: Since the master started, the oldest first, by entry of DAEMON_LIST. A clean exit that
    #: condor_on followed, as it does in our own restart, was deliberate and is left out.
    exits: dict[str, list[Exit]]
    #: By process id, on the same clock.
    starts: dict[int, int]


def read_master_log(master: Master) -> MasterLog:
    """Empty if the log cannot be had. It takes ADMINISTRATOR rights."""
    log, lines = MasterLog({}, {}), []
    with suppress(ToolError):
        fetch = ["condor_fetchlog", master.address, "MASTER"]
        cut = cut_output(master.tools.runner, fetch, _WANTED)
        lines = [text for _, text in cut.lines] if isinstance(cut, LogCut) else []
    for line in lines:
        try:
            stamp = datetime.strptime(line[:_STAMP_LENGTH], "%m/%d/%y %H:%M:%S")
        except ValueError:  # DEBUG_TIME_FORMAT may give it any other form.
            continue
        time = int(stamp.replace(tzinfo=UTC).timestamp())
        if found := _EXIT.search(line):
            log.exits.setdefault(found[1].upper(), []).append(Exit(time, found[2]))
        elif found := _START.search(line):
            log.starts[int(found[1])] = time
        elif found := _SWITCHED_ON.search(line):
            exits = log.exits.get(found[1].upper(), [])
            if exits and not exits[-1].is_failure:
                exits.pop()
        elif "STARTING UP" in line:
            log.exits.clear()
    return log
