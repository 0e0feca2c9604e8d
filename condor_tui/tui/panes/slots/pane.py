"""The Slots pane."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from condor_tui.columns.formats import name_order
from condor_tui.previews.preview import preview_machines
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.drain_options import drain_options
from condor_tui.tui.data.pool_state import MachineId, PoolState, Subject, job_on
from condor_tui.tui.data.table.filters import machine_word
from condor_tui.tui.data.table.table_data import Folds, TableData, TableRequest, TableWork
from condor_tui.tui.data.table.user_columns import slot_ads
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.panes import why_keys
from condor_tui.tui.panes.list_pane import LIST_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.slots.rows import BY_NAME, SlotTables
from condor_tui.tui.runtime.tasks import announcing_fetch, on_loop
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Ability, CancelDrain, Slot, Snapshot
from scheduler_core.model.needs import Needs
from scheduler_core.model.units import pluralize

_MOST_SLOTS_UNFOLDED = 60


class SlotsPane(ListPane):
    BINDINGS = key_list(
        why_keys.why,
        *LIST_KEYS,
        key("m", "jobs", "go to the machine's jobs", "machine.jobs", bar="its jobs"),
        key("D", "drain", "drain the machine", "machine.drain", bar="drain"),
        key("U", "cancel_drain", "cancel its drain", "machine.cancel-drain", bar="undrain"),
        key("N", "rolling_drain", "drain, a few at a time", "machine.rolling-drain", bar="in turn"),
    )
    NEEDS: ClassVar[dict[str, Ability]] = dict.fromkeys(
        ("drain", "rolling_drain", "cancel_drain"), Ability.DRAIN
    )
    FILTER_HINT = "words, or a constraint such as Cpus > 0"
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = BY_NAME
    FIRST_FOLDS = Folds()
    column_ads = staticmethod(slot_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.why = WhyPanel(self.explainer_of)
        self._tables = SlotTables()
        self._is_fetching = False

    @property
    def _slot(self) -> Slot | None:
        """The slot on the cursor's row, or the first slot of its machine."""
        rows = [self.table.row, *self.table.row.children[:1]] if self.table.row else []
        return next((row.item for row in rows if isinstance(row.item, Slot)), None)

    @property
    def subject(self) -> Subject | None:
        return self._slot.name if self._slot else None

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return pool_state.slot_sources

    def show_state(self, pool_state: PoolState) -> None:
        if pool_state.snapshot.slots and not (self.pool_state and self.pool_state.snapshot.slots):
            self.view.folds = Folds(len(pool_state.snapshot.slots) <= _MOST_SLOTS_UNFOLDED)
        super().show_state(pool_state)

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        if (constraint := request.filter.constraint) is None:
            return lambda: self._tables.make(pool_state, request)

        def make(snapshot: Snapshot) -> TableData:
            return self._tables.make(replace(pool_state, snapshot=snapshot), request)

        def work() -> TableData:
            likely = partial(Needs().reading, [constraint.text])
            table_data = pool_state.answer(make, announcing_fetch(self, self._note_fetch, likely))
            on_loop(self, self._end_note)
            return table_data

        return work

    def _note_fetch(self, note: str) -> None:
        self._is_fetching = True
        self.view.note_on_filter(note)
        if not self.table.row:  # "No slot passes" would be the answer to an earlier filter.
            self.table.show(TableData(empty="Reading the slots…"))
            self.post_message(self.Changed())

    def _end_note(self) -> None:
        if self._is_fetching:
            self._is_fetching = False
            self.view.note_filter_kind()

    def show_slot(self, name: str) -> None:
        if self.pool_state and (slot := self.pool_state.snapshot.slot_by_name.get(name)):
            parents = [MachineId(slot.startd), slot.parent_name]
            self.view.folds = self.view.folds.setting(parents, is_open=True)
            self.view.set_filter_text("")
            self.view.go_to(name)

    def action_jobs(self) -> None:
        if self.pool_state and (slot := self._slot):
            snapshot = self.pool_state.snapshot
            self.key_task.run(
                lambda: job_on(slot, snapshot),
                lambda job: self.navigator.show_jobs(machine_word(slot.startd), job),
            )

    def _machines(self) -> list[str]:
        """The marked machines, or else the one under the cursor."""
        names = sorted({each.name for each in self.chosen}, key=name_order)
        return names or ([self._slot.startd] if self._slot else [])

    async def action_drain(self) -> None:
        if self.pool_state and (names := self._machines()):
            await self.propose(
                *drain_options(self.pool_state.pool, self.navigator.forecasts.look_ahead, names)
            )

    async def action_rolling_drain(self) -> None:
        if self.pool_state and (names := self._machines()):
            options = partial(
                drain_options, self.pool_state.pool, self.navigator.forecasts.look_ahead, names
            )
            hint = f"How many of the {pluralize(len(names), 'machine')} may be draining at once?"
            prompt = Prompt("Drain a few at a time", hint, _read_at_most, is_expression=False)
            await prompt.open(lambda at_most: self.propose(*options(at_most)))

    async def action_cancel_drain(self) -> None:
        if self.pool_state and (names := self._machines()):
            pool = self.pool_state.pool
            await self.propose(ActionOption(lambda _: preview_machines(pool, CancelDrain(), names)))


def _read_at_most(text: str) -> int:
    if not (text.strip().isdecimal() and int(text)):
        raise ValueError("write a whole number from 1 up")
    return int(text)
