"""The Slots pane."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.previews import preview_machines
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.subjects import MachineId, job_on
from condor_tui.tui.data.table.expression_columns import slot_ads
from condor_tui.tui.data.table.filters import machine_word
from condor_tui.tui.data.table.table_data import Folds, TableData
from condor_tui.tui.panes.list_pane import ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.slots.rows import BY_NAME, SlotTables
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import TableRequest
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

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self._tables = SlotTables()
        self._jump_lane = LatestTask(self)

    @property
    def _slot(self) -> Slot | None:
        """On a machine's row, its first slot."""
        rows = [self.table.row, *self.table.row.children[:1]] if self.table.row else []
        return next((row.item for row in rows if isinstance(row.item, Slot)), None)

    @property
    def subject(self) -> Subject | None:
        return self._slot.name if self._slot else None

    def rows_in(self, pool_state: PoolState) -> object:
        """Time alone makes a machine silent, so every snapshot counts."""
        return pool_state.snapshot

    def show_reading(self, pool_state: PoolState) -> None:
        if pool_state.snapshot.slots and not (self.pool_state and self.pool_state.snapshot.slots):
            self.folds = Folds(len(pool_state.snapshot.slots) <= _MOST_SLOTS_UNFOLDED)
        super().show_reading(pool_state)

    def prepare(self, request: TableRequest) -> Callable[[], TableData] | None:
        if (pool_state := self.pool_state) is None:
            return None
        return lambda: self._tables.make(pool_state, request.order, request.filter, request.folds)

    def show_slot(self, name: str) -> None:
        if self.pool_state and (slot := self.pool_state.snapshot.slot_by_name.get(name)):
            self.folds = self.folds.setting(
                [MachineId(slot.startd), slot.parent_name], is_open=True
            )
            self.set_filter_text("")
            self.go_to(name)

    def action_jobs(self) -> None:
        if self.pool_state and (slot := self._slot):
            snapshot = self.pool_state.snapshot
            self._jump_lane.run(
                lambda: job_on(slot, snapshot),
                lambda job: self.host.show_jobs(machine_word(slot.startd), job),
            )

    def _way(self, action: MachineAction, label: str = "") -> ActionOption:
        assert self.pool_state
        pool_state, names = self.pool_state, {each.name for each in self.chosen}
        if not names and self._slot:
            names = {self._slot.startd}
        return ActionOption(lambda _: preview_machines(pool_state, action, names), label)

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
