"""Our copy of the collector's slots."""

from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.startd import switches_that_are_off
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Feed, Slot
from scheduler_core.pools.condor.poller import Poller
from scheduler_core.pools.condor.roster import COLLECTOR

_REST_SECONDS = 2
_SECONDS_FOR_A_LARGE_POOL = 60


class Machines:
    def __init__(self, tools: Tools) -> None:
        self.slots: tuple[Slot, ...] = ()
        #: The startds that their masters have switched off, as a finished drain does.
        self.stopped: tuple[str, ...] = ()
        self.poller = Poller(self._read, _REST_SECONDS)
        self._tools = tools

    @property
    def feed(self) -> Feed:
        return Feed(name=COLLECTOR, read_at=self.poller.read_at, problem=self.poller.problem)

    def _read(self, _fresh: bool) -> None:
        off = {switch.startd_name for switch in switches_that_are_off(self._tools)}
        self.poller.expect_delay(_SECONDS_FOR_A_LARGE_POOL)
        slots = tuple(central_manager.slots(self._tools))
        stopped = tuple(sorted(off - {slot.startd for slot in slots}))
        if (slots, stopped) != (self.slots, self.stopped):
            self.slots, self.stopped = slots, stopped
