"""Reading the collector's slots, and the startds that have none because they are switched off."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.master import StartdControl, startd_controls
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Slot
from scheduler_core.pools.condor.cache.feed_reader import Parts, at_once
from scheduler_core.transport.runner import ToolError

_SECONDS_FOR_A_LARGE_POOL = 60
# After a collector's restart, a whole pool may be without slots for a while.
_MOST_MASTERS_ASKED = 16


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


def read_slots(tools: Tools, expect_delay: Callable[[float], None]) -> Parts:
    known = startd_controls(tools)
    expect_delay(_SECONDS_FOR_A_LARGE_POOL)
    slots = tuple(central_manager.slots(tools))
    return {"slots": slots, "stopped_machines": tuple(sorted(stopped_startds(known, slots)))}
