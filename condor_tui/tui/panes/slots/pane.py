"""The Slots pane."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import Way
from condor_tui.tui.actions.previews import preview_machines
from condor_tui.tui.data.pool_state import Reading, Subject
from condor_tui.tui.data.table.expression_columns import slot_ads
from condor_tui.tui.data.table.filters import machine_word
from condor_tui.tui.data.table.table_data import Folds, Sheet
from condor_tui.tui.panes.list_pane import ListPane
from condor_tui.tui.panes.pane import Host
from condor_tui.tui.panes.slots.rows import BY_NAME, MachineId, SlotSheets, job_on
from condor_tui.tui.runtime.tasks import Lane
from condor_tui.tui.widgets.filterable_table import Request
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.model import Ability, CancelDrain, Drain, MachineAction, Slot

_MOST_SLOTS_UNFOLDED = 60


class SlotsPane(ListPane):
    TITLE = BINDING_GROUP_TITLE = "Slots"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("m", "jobs", "go to the machine's jobs", "machine.jobs", bar="its jobs"),
        key("D", "drain", "drain the machine", "machine.drain", bar="drain"),
        key("U", "cancel_drain", "cancel its drain", "machine.cancel-drain", bar="undrain"),
    ]
    NEEDS: ClassVar[dict[str, Ability]] = {"drain": Ability.DRAIN, "cancel_drain": Ability.DRAIN}
    FILTER_HINT = "words, or a constraint such as Cpus > 0"
    FIRST_ORDER = BY_NAME
    ADS = slot_ads

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._sheets = SlotSheets()
        self._jump_lane = Lane(self)

    @property
    def _slot(self) -> Slot | None:
        """On a machine's row, its first slot."""
        rows = [self.table.row, *self.table.row.children[:1]] if self.table.row else []
        return next((row.item for row in rows if isinstance(row.item, Slot)), None)

    @property
    def subject(self) -> Subject | None:
        return self._slot.name if self._slot else None

    def rows_in(self, reading: Reading) -> object:
        """Time alone makes a machine silent, so every snapshot counts."""
        return reading.snapshot

    def show_reading(self, reading: Reading) -> None:
        if reading.snapshot.slots and not (self.reading and self.reading.snapshot.slots):
            self.folds = Folds(len(reading.snapshot.slots) <= _MOST_SLOTS_UNFOLDED)
        super().show_reading(reading)

    def prepare(self, request: Request) -> Callable[[], Sheet] | None:
        if (reading := self.reading) is None:
            return None
        return lambda: self._sheets.make(reading, request.order, request.filter, request.folds)

    def show_slot(self, name: str) -> None:
        if self.reading and (slot := self.reading.snapshot.slot_by_name.get(name)):
            self.folds = self.folds.setting(
                [MachineId(slot.startd), slot.parent_name], is_open=True
            )
            self.set_filter_text("")
            self.go_to(name)

    def action_jobs(self) -> None:
        if self.reading and (slot := self._slot):
            snapshot = self.reading.snapshot
            self._jump_lane.run(
                lambda: job_on(slot, snapshot),
                lambda job: self.host.show_jobs(machine_word(slot.startd), job),
            )

    def _way(self, action: MachineAction, label: str = "") -> Way:
        assert self.reading
        reading, names = self.reading, {each.name for each in self.chosen}
        if not names and self._slot:
            names = {self._slot.startd}
        return Way(lambda _: preview_machines(reading, action, names), label)

    async def action_drain(self) -> None:
        if self.table.row:
            ways = [
                self._way(Drain(), "let jobs finish"),
                self._way(Drain(evict=True), "evict them"),
            ]
            await self.host.propose(ways, self.after_acting)

    async def action_cancel_drain(self) -> None:
        if self.table.row:
            await self.host.propose([self._way(CancelDrain())], self.after_acting)
