"""One startd, and the master that runs it."""

import re
from dataclasses import dataclass

from scheduler_core.classad import ClassAd, Expr, to_text
from scheduler_core.condor_cli.central_manager import master_ads
from scheduler_core.condor_cli.config import full_daemon_name, knob_values
from scheduler_core.condor_cli.runner import ToolError
from scheduler_core.condor_cli.tools import Denied, Tools, complaint, constraint_words, failure
from scheduler_core.model import Slot

#: Retirement this long, in seconds, is as good as none at all.
UNLIMITED_RETIREMENT = 365 * 86400

_NO_JOB_WOULD_SUFFER = (
    '!member(Activity, {"Busy", "Suspended", "Retiring"})'
    f" || RetirementTimeRemaining > {UNLIMITED_RETIREMENT}"
)
# A master's ad names each daemon as DAEMON_LIST does, and gives 0 as the start of one that is off.
_DAEMONS = ("STARTD", *(f"STARTD{number}" for number in range(1, 10)))
_STARTD_SECONDS = 20


@dataclass(frozen=True)
class Startd:
    """Its calls raise ToolError."""

    tools: Tools
    #: Any of its slots, as the collector has it.
    slot: Slot

    @property
    def address(self) -> str:
        return self.slot.ad.string("MyAddress")

    def slots(self) -> list[Slot]:
        """From the startd itself, since the collector's copy may be minutes old."""
        ads = self.tools.ads("condor_status", "-direct", self.address, seconds=_STARTD_SECONDS)
        return [Slot.of(ad) for ad in ads]

    def drain_if_harmless(self) -> bool:
        """False if a job would be evicted. The startd decides, so none can start in between."""
        return self._drain("-graceful", "-start", "false", "-check", _NO_JOB_WOULD_SUFFER)

    def drain_and_evict(self) -> None:
        self._drain("-quick")

    def cancel_drain(self) -> None:
        self._drain("-cancel")

    def _drain(self, *options: str) -> bool:
        # By name where possible: the collector then vouches for the pool's administrators.
        target = self.slot.name if re.fullmatch(r"\w\S*@\S+", self.slot.name) else self.address
        done = self.tools.attempt("condor_drain", *options, target)
        if "check expression" in done.err:
            return False
        if "Failed to start" in done.err:
            # It says no more than this of a denial, so see whether the startd is there.
            self.slots()
            raise Denied(f"it does not let this user drain it (condor_drain: {complaint(done)})")
        if done.status:
            raise failure("condor_drain", done)
        return True

    def retire(self) -> None:
        """Take no new job, and exit when the last one ends. Nothing takes this back."""
        # "-master" only chooses the command that makes the daemon at the address exit.
        self.tools.text("condor_off", "-peaceful", "-master", "-addr", self.address)


@dataclass(frozen=True)
class Switch:
    """A master's control over one of its startds."""

    tools: Tools
    master: ClassAd
    daemon: str
    startd_name: str

    def keep_off(self, startd: Startd) -> None:
        """Without this, the master would start a retired startd again."""
        # The tool looks for the startd and then the master, with one constraint for both.
        name, address = to_text(self.master.string("Name")), to_text(startd.address)
        choice = constraint_words(Expr(f"Name == {name} || MyAddress == {address}"))
        self.tools.text("condor_off", "-peaceful", "-daemon", self.daemon, *choice)

    def turn_on(self) -> None:
        choice = constraint_words(Expr(f"Name == {to_text(self.master.string('Name'))}"))
        self.tools.text("condor_on", "-daemon", self.daemon, *choice)


def switch_of(startd: Startd) -> Switch | None:
    on_its_host = Expr(f"Machine == {to_text(startd.slot.machine)}")
    switches = _switches(startd.tools, on_its_host, only_off=False)
    return next((each for each in switches if each.startd_name == startd.slot.startd), None)


def switches_that_are_off(tools: Tools) -> list[Switch]:
    any_is_off = Expr(" || ".join(f"{daemon}_StartTime =?= 0" for daemon in _DAEMONS))
    return _switches(tools, any_is_off, only_off=True)


def _switches(tools: Tools, constraint: Expr, *, only_off: bool) -> list[Switch]:
    starts = {daemon: f"{daemon}_StartTime" for daemon in _DAEMONS}
    return [
        Switch(tools, master, daemon, name)
        for master in master_ads(
            tools, constraint, ["Name", "Machine", "MyAddress", *starts.values()]
        )
        for daemon, start in starts.items()
        if start in master and not (only_off and master.integer(start))
        if (name := _startd_name(tools, master, daemon))
    ]


def _startd_name(tools: Tools, master: ClassAd, daemon: str) -> str | None:
    if daemon == "STARTD":
        return master.string("Name")
    where = ("-address", master.string("MyAddress"))
    try:
        arguments = "".join(knob_values(tools, where, [f"{daemon}_ARGS"]).values())
        local_name = re.search(r"-local-name\s+([\w.]+)", arguments)
        knob = f"{local_name[1] if local_name else daemon}.STARTD_NAME"
        configured = "".join(knob_values(tools, where, [knob]).values())
    except ToolError:
        return None
    return full_daemon_name(configured, master.string("Machine")) if configured else None
