"""Draining one startd."""

import re
from dataclasses import dataclass

from scheduler_core.condor_cli.change_commands import drain_command
from scheduler_core.condor_cli.tools import Denied, Tools, error_text, failure
from scheduler_core.model import CancelDrain, Drain, MachineAction, Slot

#: Retirement this long, in seconds, is as good as none at all.
UNLIMITED_RETIREMENT = 365 * 86400

_NO_JOB_WOULD_BE_EVICTED = (
    '!member(Activity, {"Busy", "Suspended", "Retiring"})'
    f" || RetirementTimeRemaining > {UNLIMITED_RETIREMENT}"
)
_STARTD_SECONDS = 20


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

    def drain_if_harmless(self) -> bool:
        """Drain, unless a job would be evicted. The startd checks, so none starts in between."""
        return self._drain(
            Drain(), "-graceful", "-start", "false", "-check", _NO_JOB_WOULD_BE_EVICTED
        )

    def drain_and_evict(self) -> None:
        self._drain(Drain(evict=True))

    def cancel_drain(self) -> None:
        self._drain(CancelDrain())

    def _drain(self, action: MachineAction, *options: str) -> bool:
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
