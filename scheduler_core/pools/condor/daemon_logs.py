"""A live daemon's log, through condor_fetchlog, which sends a whole file each time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

from scheduler_core.condor_cli.central_manager import addresses
from scheduler_core.condor_cli.config_val import knob_values
from scheduler_core.condor_cli.daemon_address import NoSuchDaemon, daemon_named
from scheduler_core.condor_cli.tools import BRIEF, Denied, Tools, failure, why_turned_away
from scheduler_core.model.daemon import DaemonKind
from scheduler_core.model.daemon_log import CutRequest, LogCut, LogFiles, LogId, LogKind
from scheduler_core.pools.cut_log import cut_output
from scheduler_core.pools.pool import BadRequest, NotWritten, Refused, Unreachable
from scheduler_core.transport.runner import Completed, ToolError

_STARTER_SUFFIX = "STARTER_LOG_NAME_APPEND"
_ASK_LOCAL = (
    "sh",
    "-c",
    'condor_config_val FULL_HOSTNAME && head -n 1 "$(condor_config_val MASTER_ADDRESS_FILE)"',
)
_NO_FILE = re.compile("no log file by that name|server was unable to access it")


class FetchedLog(LogFiles):
    """Asks the log's daemon or, if that is down, its master, which reads the same knobs."""

    def __init__(self, tools: Tools, log: LogId) -> None:
        """Raises PoolError, or ToolError for the collector."""
        self._tools, self._kind = tools, log.kind.daemon
        self._subsystem = "NEGOTIATOR_MATCH" if log.kind is LogKind.MATCH else log.kind.upper()
        try:
            listed = addresses(tools, self._kind)
        except ToolError as error:
            if not (local := _local_master(tools, log)):
                raise
            host, self._address = local
            self.log = log._replace(name=host, is_typed=False)
            self.outage = f"collector: {error}; the log is read through the master of {host}"
            return
        name = _full_name(tools, log, listed)
        self.log = log._replace(name=name, is_typed=False)
        self._address = listed.get(name, "")
        if not self._address:
            self._turn_to_master("the collector does not list it, so it may be down")

    def cuts(self, request: CutRequest) -> Iterator[LogCut]:
        try:
            yield from self._cuts(request)
        except Denied as error:
            need = "reading a log takes ADMINISTRATOR rights"
            raise Refused(f"{self.log}: permission denied, since {need}: {error}") from None
        except ToolError as error:
            self._turn_to_master(str(error))
            yield from self.cuts(request)

    def _turn_to_master(self, problem: str) -> None:
        daemon = f"{self._kind} {self.log.name}".strip()
        masters = {}
        if not self.outage and self._kind is not DaemonKind.MASTER:
            with suppress(ToolError):
                masters = addresses(self._tools, DaemonKind.MASTER)
        # A second daemon on a machine has another name, and knobs that the master does not read.
        if self.log.name not in masters:
            raise Unreachable(f"{daemon}: {problem}")
        self._address = masters[self.log.name]
        self.outage = f"{daemon}: {problem}; its log is read through its master"

    def _cuts(self, request: CutRequest) -> Iterator[LogCut]:
        name = self._subsystem + (self._starter_suffix() if self.log.slot else "")
        cut = self._fetch(name, request)
        if cut is None:
            problem = f"{self.log}: there is no such log, or the daemon cannot open it"
            raise (
                Unreachable(f"{self.outage}, which has none")
                if self.outage
                else NotWritten(problem)
            )
        while cut:
            yield cut
            older = (self._fetch(f"{name}.{stamp}", request) for stamp in self._stamps(cut))
            cut = next((each for each in older if each and each.rotation != cut.rotation), None)
        if cut := self._fetch(f"{name}.old", request):
            yield cut

    @cached_property
    def _knobs(self) -> dict[str, str]:
        names = (_STARTER_SUFFIX, f"MAX_NUM_{self._subsystem}_LOG")
        with suppress(ToolError):  # The fetch that follows will say what is wrong.
            return knob_values(self._tools, ("-address", self._address), names)
        return {}

    def _starter_suffix(self) -> str:
        choice, job = self._knobs.get(_STARTER_SUFFIX, "").lower(), self.log.job
        if choice not in ("jobid", "cluster", "clusterid"):
            return "" if choice in ("false", "0") else f".{self.log.slot}"
        if not job:
            raise BadRequest(f"{self.log.name} names its starters' logs by job, so name a job")
        return f".{job if choice == 'jobid' else job.partition('.')[0]}"

    def _stamps(self, cut: LogCut) -> list[str]:
        """What the file before this one may be called, where several are kept.

        Files cannot be listed, but each is named for the time at which the next one begins.
        """
        if cut.rotation and self._knobs.get(f"MAX_NUM_{self._subsystem}_LOG", "1") not in "01":
            with suppress(ValueError):
                began = datetime.strptime(cut.rotation[:17], "%m/%d/%y %H:%M:%S")
                return [f"{began - timedelta(seconds=lag):%Y%m%dT%H%M%S}" for lag in (0, 1)]
        return []

    def _fetch(self, file: str, request: CutRequest) -> LogCut | None:
        """None if there is no such file. Raises ToolError."""
        answer = self._ask(file, request, self._address)
        if isinstance(answer, Completed) and why_turned_away(answer.err):
            # Given a name, the tool uses the rights that the collector grants to a pool's admins.
            kind = DaemonKind.MASTER if self.outage else self._kind
            slot = "slot1@" * (kind is DaemonKind.STARTD and "@" in self.log.name)
            by_name = self._ask(file, request, f"-{kind}", slot + self.log.name)
            if isinstance(by_name, LogCut) or _NO_FILE.search(by_name.err):
                answer = by_name
        if isinstance(answer, LogCut):
            return answer
        if _NO_FILE.search(answer.err):
            return None
        if reason := why_turned_away(answer.err):
            raise Denied(reason)
        last_line = answer.err.strip().rpartition("\n")[2].replace(" (null)", "")
        raise failure("condor_fetchlog", Completed(answer.status, "", last_line))

    def _ask(self, file: str, request: CutRequest, *daemon: str) -> LogCut | Completed:
        # Without -debug, a denial reads as if the daemon were down.
        pool = ("-pool", self._tools.pool) if self._tools.pool else ()
        argv = ["condor_fetchlog", "-debug", *pool, *daemon, file]
        return cut_output(self._tools.runner, argv, request)


def _local_master(tools: Tools, log: LogId) -> tuple[str, str] | None:
    """The host and the address of the master beside the tools, if the log may be one of its."""
    said = [] if tools.pool else tools.runner.run(_ASK_LOCAL, seconds=BRIEF).out.split()
    if len(said) != 2:
        return None
    # Any other daemon with an @ in its name may be a second one, whose knobs the master lacks.
    name = log.name.rpartition("@")[2] if log.kind is LogKind.COLLECTOR else log.name
    host = said[0].lower()
    return (said[0], said[1]) if name.lower() in ("", host, host.partition(".")[0]) else None


def _full_name(tools: Tools, log: LogId, listed: dict[str, str]) -> str:
    """The daemon's name. One that has stopped is not listed, but its master still is."""
    if log.name and not log.is_typed:
        return log.name
    try:
        return daemon_named(log.kind.daemon, log.name, listed)
    except NoSuchDaemon as error:
        if log.name or not listed:
            with suppress(NoSuchDaemon):
                master = daemon_named(DaemonKind.MASTER, log.name, addresses(tools, "master"))
                if not any(name.endswith(f"@{master}") for name in listed):
                    return master
        raise (BadRequest if listed else Unreachable)(str(error)) from None
