"""A master: how its daemons are, and what they are called."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.config_val import full_daemon_name, knob_values
from scheduler_core.condor_cli.tools import BRIEF, Tools, ads_in, failure
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_ads import ChildState
from scheduler_core.transport.runner import ToolError

# condor_who is the one tool that asks a master how its daemons are, and it takes the master's
# address only from a log folder.
_ASK_MASTER = (
    'folder=$(mktemp -d) || exit; echo "$1" >"$folder/.master_address";'
    ' condor_who -log "$folder" -quick; rm -r "$folder"'
)
_STATES = {
    "Alive": ChildState.ALIVE,
    "Hung": ChildState.HUNG,
    "Hold": ChildState.OFF,
    "Dead": ChildState.DEAD,
    # A master says this of a dead daemon that it has started more than once.
    "WaitForStartup": ChildState.DEAD,
    "WaitForStartupFile": ChildState.DEAD,
    "Shutdown": ChildState.STOPPING,
}
_KIND_IN_ENTRY = re.compile("^MASTER$|COLLECTOR|NEGOTIATOR|SCHEDD|STARTD")


class ChildDaemon(NamedTuple):
    state: ChildState
    #: 0 if it is not running.
    pid: int
    address: str


def kind_of(entry: str) -> DaemonKind | None:
    """The kind of daemon that an entry of DAEMON_LIST, such as SCHEDD2, is named after."""
    found = _KIND_IN_ENTRY.search(entry)
    return DaemonKind(found[0].lower()) if found else None


def check_answers(tools: Tools, address: str) -> None:
    """Raise Denied, or ToolError if the daemon at this address is down or hung."""
    done = tools.attempt("condor_config_val", "-address", address, "LOG", seconds=BRIEF)
    if done.status:
        raise failure("condor_config_val", done)


@dataclass(frozen=True)
class Master:
    """One master, through the tools. Every call may raise ToolError."""

    tools: Tools
    #: As the collector has it, with at least Name, Machine and MyAddress.
    ad: ClassAd

    @property
    def address(self) -> str:
        return self.ad.string("MyAddress")

    @property
    def host(self) -> str:
        return self.ad.string("Machine")

    def children(self) -> dict[str, ChildDaemon]:
        """By entry of DAEMON_LIST, which has the master too. The collector's copy of this lags."""
        if not (children := self.children_if_prompt()):
            # condor_who never says why it has no answer.
            check_answers(self.tools, self.address)
        if children := children or self.children_if_prompt():
            return children
        raise ToolError("it does not tell condor_who how its daemons are")

    def children_if_prompt(self) -> dict[str, ChildDaemon]:
        """Empty if it does not answer within the 2 s that condor_who waits."""
        ask = ["sh", "-c", _ASK_MASTER, "condor_who", self.address]
        said = self.tools.runner.run(ask, seconds=BRIEF).out
        ads = ads_in(said, "condor_who") if "MASTER_PID = " in said else []
        entries = ((name[:-4], ad) for ad in ads for name in ad if name.endswith("_PID"))
        return {entry.upper(): _child(entry, ad) for entry, ad in entries}

    def daemons(self, entries: Iterable[str]) -> dict[str, DaemonId]:
        """The daemon that each entry runs, whether or not it is running now."""
        kinds = {entry: kind for entry in entries if (kind := kind_of(entry))}
        arguments = self._knobs(f"{entry}_ARGS" for entry in kinds)

        def option(entry: str, flag: str) -> str:
            return "".join(
                re.findall(rf"(?<!\S){flag}\s+(\S+)", arguments.get(f"{entry}_ARGS", ""))[:1]
            )

        def knobs_of(entry: str) -> list[str]:
            knob = f"{kinds[entry]}_NAME"
            return [f"{option(entry, '-local-name') or entry}.{knob}".upper(), knob.upper()]

        names = self._knobs(knob for entry in kinds for knob in knobs_of(entry))

        def name_of(entry: str) -> str:
            given = [*map(names.get, knobs_of(entry)), option(entry, "-name")]
            if entry != "MASTER" and (name := next(filter(None, given), "")):
                return full_daemon_name(name, self.host)
            # Where a master is not root's, it has its user's name in front, and so do the others.
            is_plain = kinds[entry] is DaemonKind.STARTD or names.get("MASTER_NAME")
            return self.host if is_plain and entry != "MASTER" else self.ad.string("Name")

        return {entry: DaemonId(kind, name_of(entry)) for entry, kind in kinds.items()}

    def _knobs(self, names: Iterable[str]) -> dict[str, str]:
        return knob_values(self.tools, ("-address", self.address), list(dict.fromkeys(names)))


def _child(entry: str, who: ClassAd) -> ChildDaemon:
    pid, said = who.integer(f"{entry}_PID"), who.string(entry).partition(",")[0]
    state = _STATES.get(said, ChildState.STARTING if pid else ChildState.UNSTARTED)
    return ChildDaemon(state, pid, who.string(f"{entry}_Addr"))
