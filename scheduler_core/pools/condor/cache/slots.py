"""Our copy of the collector's slots."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.master import StartdControl, startd_controls
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Feed, Slot
from scheduler_core.pools.condor.cache.poller import Poller, at_once
from scheduler_core.pools.condor.cache.schedds import COLLECTOR
from scheduler_core.transport.runner import ToolError

_REST_SECONDS = 2
_SECONDS_FOR_A_LARGE_POOL = 60
# After a collector's restart, a whole pool may be without slots for a while.
_MOST_MASTERS_ASKED = 16


def stopped_startds(
    known: Sequence[StartdControl], slots: Sequence[Slot]
) -> dict[str, StartdControl]:
    """Those that have no slots because their masters have switched them off, by name."""
    hosts = {slot.startd: slot.machine for slot in slots}
    missing = Counter(switch.host for switch in known) - Counter(hosts.values())
    suspects = [switch for switch in known if switch.host in missing]
    reported = [switch for switch in suspects if switch.is_reported_off]
    unreported = [switch for switch in suspects if not switch.is_reported_off]

    def name_if_off(switch: StartdControl) -> str:
        with suppress(ToolError):
            name = switch.startd_name()
            if name not in hosts and switch.is_off():
                return name
        return ""

    asked = reported + unreported[:_MOST_MASTERS_ASKED]
    names = at_once(name_if_off, asked)
    return {name: switch for name, switch in zip(names, asked, strict=True) if name}


class SlotCache:
    def __init__(self, tools: Tools) -> None:
        self.slots: tuple[Slot, ...] = ()
        #: The startds that their masters have switched off, as a finished drain does.
        self.stopped: tuple[str, ...] = ()
        self.poller = Poller(self._read, _REST_SECONDS)
        self._tools = tools

    @property
    def feed(self) -> Feed:
        return self.poller.feed(COLLECTOR)

    def _read(self, _fresh: bool) -> None:
        known = startd_controls(self._tools)
        self.poller.expect_delay(_SECONDS_FOR_A_LARGE_POOL)
        slots = tuple(central_manager.slots(self._tools))
        stopped = tuple(sorted(stopped_startds(known, slots)))
        if (slots, stopped) != (self.slots, self.stopped):
            self.slots, self.stopped = slots, stopped
