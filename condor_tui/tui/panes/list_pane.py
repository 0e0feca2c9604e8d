"""A pane that is a list of jobs or slots: filtered by text or constraint, marked, and opened."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget

from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.subjects import MachineId
from condor_tui.tui.data.table.filters import Filter, is_constraint, read_filter
from condor_tui.tui.data.table.table_data import SortOrder, TableData
from condor_tui.tui.dialogs.columns import ColumnChoice
from condor_tui.tui.dialogs.saved_filters import SavedFilters
from condor_tui.tui.panes.column_choice import AdSource, OwnColumns
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.why_pane import Explained
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.model import JobId
from scheduler_core.model.snapshot import STALE_SECONDS


def _unread(pool_state: PoolState) -> str:
    """An empty list proves nothing while a source has never answered."""
    if pool_state.is_loading:
        return "Reading the pool…"
    warnings = key_for("app.warnings")
    return f"Nothing to list in what could be read. {warnings} says what could not, and why."


class ListPane(Explained, FilterableTable):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "open the row, or unfold a group", "list.open", bar="open"),
        key("d", "debug", "its Requirements or START in the debugger", "list.debug", bar="debug"),
        key("space", "mark", "mark or unmark the row", "list.mark", bar="mark"),
        key("a", "mark_all", "mark or unmark all that is listed", "list.mark-all"),
        key("F", "saved_filters", "saved filters", "list.saved-filters"),
        key("C", "columns", "choose the columns", "list.columns"),
    ]
    FILTER_HINT = "words, or a constraint such as RequestMemory > 4096"
    #: With it, the user can define columns by expressions.
    ADS: ClassVar[AdSource | None] = None

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self._filter_lane = LatestTask(self)
        self._inputs: tuple[object, ...] = ()
        self._evaluated_rows: object = None
        #: When the pool answered the pane's own query, if the rows rest on one.
        self.answered_at = math.inf
        self._columns = OwnColumns(
            host.in_use, self.TITLE.lower(), LatestTask(self, is_unasked=True)
        )

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self.why

    @property
    def first_focus(self) -> Widget:
        return self.table

    @property
    def caption(self) -> Line:
        marks = [(f"◆ {len(self.table.marks):,} marked", "warning")] if self.table.marks else ""
        stale = [("stale", "bad")] if self._has_old_answer else ""
        return joined([marks, stale, self.table.table_data.caption])

    @property
    def _has_old_answer(self) -> bool:
        is_live = self.pool_state is not None and self.pool_state.pool.info.is_live
        return is_live and time.time() - self.answered_at > STALE_SECONDS

    @property
    def chosen(self) -> list[Any]:
        """The marked ids, or else those of the row under the cursor."""
        return list(self.table.marks or (self.table.row.members if self.table.row else ()))

    def marked_subjects(self) -> Sequence[Subject]:
        """A machine's first slot stands for it."""
        marks = self.table.marks
        machines = self.pool_state.snapshot.machines if self.pool_state else ()
        slots = (
            each.slots[0].name for each in machines if each.slots and MachineId(each.name) in marks
        )
        return [*sorted(each for each in marks if isinstance(each, JobId)), *slots]

    def rows_in(self, pool_state: PoolState) -> object:
        """The part of the snapshot that is listed. The table is made again when it is replaced."""
        raise NotImplementedError

    def is_recovery(self, pool_state: PoolState) -> bool:
        """If so, a query of the pane's own is due: after a time-out it would rest for minutes."""
        had_failed = self.pool_state.snapshot.failures if self.pool_state else ()
        return len(pool_state.snapshot.failures) < len(had_failed)

    def show_reading(self, pool_state: PoolState) -> None:
        super().show_reading(pool_state)
        self.table.set_time(pool_state.snapshot.now)
        rows, health = (
            self.rows_in(pool_state),
            [feed.name for feed in pool_state.snapshot.failures],
        )
        inputs = (
            rows,
            pool_state.snapshot.factories,
            health,
            pool_state.is_complete,
            self._has_old_answer,
        )
        if not self._inputs or self._inputs[0] is not rows or self._inputs[1:] != inputs[1:]:
            self._inputs = inputs
            self.rebuild(supersede=False)
        self._evaluate_columns()

    def show_no_reading(self) -> None:
        pools = key_for("app.pools")
        self.table.show(
            TableData(empty=f"The pool cannot be read; see above. {pools} opens another.")
        )

    def _evaluate_columns(self) -> None:
        source, is_due = type(self).ADS, self._columns.seconds_to_next_pass == 0
        # A pass before the first rows would find nothing, and put off the one that counts.
        if self.pool_state and self.pool_state.is_loading and not self.table.table_data.rows:
            return
        if source and is_due and self.display and self.pool_state:
            self._evaluated_rows = self.rows_in(self.pool_state)
            self._columns.evaluate(source, self.pool_state, lambda: self.rebuild(supersede=False))

    def _evaluate_new_rows(self) -> None:
        """No further reading may come to do it: a dump has only one."""
        wait = self._columns.seconds_to_next_pass
        if (
            wait < math.inf
            and self.pool_state
            and self.rows_in(self.pool_state) is not self._evaluated_rows
        ):
            self.set_timer(wait + 0.05, self._evaluate_columns)

    def table_work(self, order: SortOrder) -> Callable[[], TableData] | None:
        if type(self).ADS is None:
            return super().table_work(order)
        is_own = self._columns.is_own(order.title)
        work = super().table_work(self.FIRST_ORDER if is_own else order)
        return work and self._columns.adding_to(work, order)

    def table_to_export(self) -> Callable[[], TableData]:
        if (source := type(self).ADS) and self.pool_state:
            return self._columns.afresh(self.table.table_data, source, self.pool_state)
        return super().table_to_export()

    def show_table(self, table_data: TableData) -> None:
        is_first = table_data.columns and not self._columns.built_in
        self._columns.choose_from(table_data)
        if (
            not (table_data.rows or self.filter)
            and self.pool_state
            and not self.pool_state.is_complete
        ):
            table_data.empty, table_data.caption = _unread(self.pool_state), ""
        for problem in self._columns.problems() if is_first else ():
            self.say(f"In the settings, {problem}")
        super().show_table(table_data)
        self._evaluate_new_rows()
        self.follow_subject()
        self.post_message(self.Changed())

    def filter_typed(self, text: str) -> None:
        self._filter_lane.cancel()
        if is_constraint(text):
            self._filter_lane.run(lambda: read_filter(text), self.use_filter, self.show_problem)
        else:
            self.use_filter(read_filter(text))

    def use_filter(self, wanted: Filter) -> None:
        self.filter = wanted
        self.note_on_filter("constraint" if wanted.constraint else "text" * bool(wanted))
        self.rebuild()

    def go_back(self) -> bool:
        if self.clear_filter():
            return True
        had_marks = bool(self.table.marks)
        self.clear_marks()
        return had_marks

    def after_acting(self) -> None:
        super().after_acting()
        self._columns.evaluate_soon()
        self.clear_marks()

    def clear_marks(self) -> None:
        self.table.marks.clear()
        self.table.redraw()
        self.post_message(self.Changed())

    def text_to_copy(self) -> str:
        if self.chosen and all(isinstance(each, JobId) for each in self.chosen):
            return " ".join(map(str, sorted(self.chosen)))
        return " ".join(sorted(map(str, self.table.marks))) or super().text_to_copy()

    async def action_saved_filters(self) -> None:
        saved = SavedFilters(self.host.in_use, self.TITLE.lower(), lambda: self._editor.text)
        await self.app.push_screen(
            saved, lambda row: self.set_filter_text(row.item[1]) if row else None
        )

    async def action_columns(self) -> None:
        def use(has_saved: object) -> None:
            if has_saved:
                if was_own and not self._columns.is_own(self.order.title):
                    self.order = self.FIRST_ORDER
                self._columns.evaluate_soon()
                self._evaluate_columns()
                self.rebuild()

        was_own = self._columns.is_own(self.order.title)
        if built_in := self._columns.built_in:
            pane, has_ads = self.TITLE.lower(), type(self).ADS is not None
            choice = ColumnChoice(self.host.in_use, pane, built_in, has_ads=has_ads)
            await self.app.push_screen(choice, use)

    def action_mark(self) -> None:
        if row := self.table.row:
            self.table.toggle_marks(row.members)
            self.table.action_move(1)
            self.post_message(self.Changed())

    def action_mark_all(self) -> None:
        self.table.toggle_marks(self.table.table_data.members)
        self.post_message(self.Changed())

    def action_open(self) -> None:
        if not self.handle_enter() and self.subject:
            self.host.open_page(self.subject)

    def on_table_double_clicked(self) -> None:
        self.action_open()

    def action_debug(self) -> None:
        if self.subject:
            self.host.debug(DebugRequest.about(self.subject))
