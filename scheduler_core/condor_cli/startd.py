"""A startd: draining it, and having its master switch it off and on."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from scheduler_core.classad import ClassAd, Expr, to_expr, to_text
from scheduler_core.condor_cli.central_manager import master_ads
from scheduler_core.condor_cli.change_commands import drain_command
from scheduler_core.condor_cli.constraints import constraint_words
from scheduler_core.condor_cli.master import Master
from scheduler_core.condor_cli.tools import Denied, Tools, error_text, failure
from scheduler_core.model import Drain, MachineAction, Slot
from scheduler_core.model.daemon_ads import ChildState
from scheduler_core.model.drain_note import DrainNote
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError

_STARTD_SECONDS = 20
# A master's ad gives the start of each daemon, by its name in DAEMON_LIST; 0 if it is off.
_STARTS = {name: f"{name}_StartTime" for name in ("STARTD", *(f"STARTD{n}" for n in range(1, 10)))}
# After a collector's restart, a whole pool may be without slots for a while.
_MOST_MASTERS_ASKED = 16


@dataclass(frozen=True)
class Startd:
    """One startd, through the tools. Every call may raise ToolError."""

    tools: Tools
    #: Any one of the startd's slots, as the collector has it.
    slot: Slot

    @property
    def address(self) -> str:
        return self.slot.ad.string("MyAddress")

    def slots(self) -> list[Slot]:
        """The slots as the startd has them, since the collector's copy may be minutes old."""
        ads = self.tools.ads("condor_status", "-direct", self.address, seconds=_STARTD_SECONDS)
        return [Slot.of(ad) for ad in ads]

    def drain_gracefully(self, reason: str, known_jobs: Sequence[str]) -> bool:
        """Drain, unless it runs a job with another GlobalJobId. The startd itself checks that."""
        is_known = f'member(GlobalJobId ?: "", {to_text(list(known_jobs))})'
        check = f'State =!= "Claimed" || Activity =?= "Idle" || {is_known}'
        options = ("-graceful", "-reason", reason, "-start", "false", "-check", check)
        return self.send(Drain(), *options)

    def send(self, action: MachineAction, *options: str) -> bool:
        """Run condor_drain. False if a `-check` among the options held the drain back."""
        # Address the startd by name where possible: the collector vouches for admins.
        target = self.slot.name if re.fullmatch(r"\w\S*@\S+", self.slot.name) else self.address
        done = self.tools.change(*drain_command(action), *options, target)
        if "check expression" in done.err:
            return False
        if "Failed to start" in done.err:
            # The tool says no more than this of a denial, so see whether the startd is there.
            self.slots()
            raise Denied(f"it does not let this user drain it (condor_drain: {error_text(done)})")
        if done.status:
            raise failure("condor_drain", done)
        return True

    def retire(self) -> None:
        """Take no new job, and exit when the last one ends. Nothing takes this back."""
        # "-master" only chooses the command that makes the daemon at the address exit.
        self.tools.tell("condor_off", "-peaceful", "-master", "-addr", self.address)

    def advertise(self, note: DrainNote) -> None:
        """Put a note in the slots' ads until the startd exits, for a drain with no DrainReason."""
        reason = to_expr(note.text).old_text
        ad = f"PeacefulDrainReason = {reason}\nPeacefulDrainStartTime = {note.since or 0}\n"
        done = self.tools.change("condor_update_machine_ad", "-name", self.address, stdin=ad)
        if done.status:
            raise failure("condor_update_machine_ad", done)


@dataclass(frozen=True)
class StartdControl:
    """A startd in a master's DAEMON_LIST. Every call may raise ToolError."""

    tools: Tools
    master: ClassAd
    daemon: str

    @property
    def host(self) -> str:
        return self.master.string("Machine")

    def startd_name(self) -> str:
        if self.daemon == "STARTD":
            return self.master.string("Name")
        return Master(self.tools, self.master).daemons([self.daemon])[self.daemon].name

    @property
    def is_reported_off(self) -> bool:
        return self.master.integer(_STARTS[self.daemon]) == 0

    def is_off(self) -> bool:
        if self.is_reported_off:
            return True
        # The master tells the collector only at its next update, which may be minutes away.
        child = Master(self.tools, self.master).children_if_prompt().get(self.daemon)
        return child is not None and child.state is ChildState.OFF

    def keep_off(self, startd_address: str) -> None:
        """Tell the master not to start the retired startd again."""
        # The tool looks for the startd and then the master, with one constraint for both.
        choice = Expr(f"{self._by_name()} || MyAddress == {to_text(startd_address)}")
        words = ("-peaceful", "-daemon", self.daemon, *constraint_words(choice))
        self.tools.tell("condor_off", *words)

    def turn_on(self) -> None:
        choice = constraint_words(Expr(self._by_name()))
        self.tools.tell("condor_on", "-daemon", self.daemon, *choice)

    def _by_name(self) -> str:
        return f"Name == {to_text(self.master.string('Name'))}"


def startd_controls(tools: Tools, host: str | None = None) -> list[StartdControl]:
    constraint = None if host is None else Expr(f"Machine == {to_text(host)}")
    masters = master_ads(tools, constraint, ["Name", "Machine", "MyAddress", *_STARTS.values()])
    return [
        StartdControl(tools, master, daemon)
        for master in masters
        for daemon, start in _STARTS.items()
        if start in master
    ]


def stopped_startds(
    known: Sequence[StartdControl], slots: Sequence[Slot]
) -> dict[str, StartdControl]:
    """The startds that have no slots because their masters have switched them off, by name."""
    hosts = {slot.startd: slot.machine for slot in slots}
    missing = Counter(control.host for control in known) - Counter(hosts.values())
    suspects = [control for control in known if control.host in missing]
    reported = [control for control in suspects if control.is_reported_off]
    unreported = [control for control in suspects if not control.is_reported_off]

    def name_if_off(control: StartdControl) -> str:
        with suppress(ToolError):
            name = control.startd_name()
            if name not in hosts and control.is_off():
                return name
        return ""

    asked = reported + unreported[:_MOST_MASTERS_ASKED]
    names = at_once(name_if_off, asked)
    return {name: control for name, control in zip(names, asked, strict=True) if name}
