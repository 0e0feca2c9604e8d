"""A pane that is a list: filtered by text or constraint, marked, and opened."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import MachineId, PoolState, Subject
from condor_tui.tui.data.table.filters import Filter, is_constraint, read_filter, words_of
from condor_tui.tui.data.table.table_data import UNSORTED, Folds, TableData, TableRequest, TableWork
from condor_tui.tui.dialogs.columns import ColumnChoice
from condor_tui.tui.dialogs.saved_filters import SavedFilters
from condor_tui.tui.panes.job_query import JobQuery
from condor_tui.tui.panes.own_columns import AdSource, OwnColumns
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.model import Job, JobId
from scheduler_core.model.identity import are_same
from scheduler_core.model.snapshot import STALE_SECONDS

OPEN_KEY = key("enter", "open", "open the row, or unfold a group", "list.open", bar="open")
MARK_KEYS = (
    key("space", "mark", "mark or unmark the row", "list.mark", bar="mark"),
    key("a", "mark_all", "mark or unmark all that is listed", "list.mark-all"),
)
SETTINGS_KEYS = (
    key("F", "saved_filters", "saved filters", "list.saved-filters"),
    key("C", "columns", "choose the columns", "list.columns"),
)
_DEBUG = key("d", "debug", "its Requirements or START in the debugger", "list.debug", bar="debug")
LIST_KEYS = (OPEN_KEY, _DEBUG, *MARK_KEYS, *SETTINGS_KEYS)


class ListPane(Pane):
    """A subclass writes `prepare`, and may add the parts `why`, `detail` and `job_query`."""

    FILTER_HINT = "words, or a constraint such as RequestMemory > 4096"
    #: Whether `prepare` applies a constraint. If not, whatever is typed counts as words.
    TAKES_CONSTRAINTS = False
    FIRST_ORDER = UNSORTED
    #: Which groups start unfolded. A list with no groups leaves this as None.
    FIRST_FOLDS: ClassVar[Folds | None] = None
    #: Where the ads come from, if the user can define columns by expressions.
    column_ads: AdSource | None = None

    view: FilterableTable
    job_query: JobQuery | None = None

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.view = FilterableTable(
            self._table_work,
            self.show_table,
            self._filter_typed,
            hint=self.FILTER_HINT,
            order=self.FIRST_ORDER,
            folds=self.FIRST_FOLDS,
        )
        self.table = self.first_focus = self.view.table
        #: When the pool answered the pane's own query, if the rows rest on one.
        self.answered_at = math.inf
        self._columns = OwnColumns(self, navigator.session, title.lower(), self.column_ads)
        self._parse_task = LatestTask(self, reads_pool=False)
        #: The `row_sources` from which the table, and the user's columns, were last made.
        self._listed: Sequence[object] = ()
        self._evaluated: Sequence[object] = ()
        self._health: object = None

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        """Return the work that makes the table. The work runs off the loop: it reads no widget."""
        raise NotImplementedError

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        """What the rows are made from. The table is made again when any of it is replaced."""
        return [pool_state.snapshot]

    def lists(self, job: Job) -> bool:
        """Whether the job belongs in this pane. A job that stops belonging loses its mark."""
        return True

    @property
    def _has_old_answer(self) -> bool:
        is_live = self.pool_state is not None and self.pool_state.pool.info.is_live
        return is_live and time.time() - (self.job_query or self).answered_at > STALE_SECONDS

    @property
    def caption(self) -> Line:
        marks = [(f"◆ {len(self.table.marks):,} marked", "warning")] if self.table.marks else ""
        stale = [("stale", "bad")] if self._has_old_answer else ""
        return joined([marks, stale, super().caption])

    @property
    def subject(self) -> Subject | None:
        """The job on the cursor's row: the item itself, a group's first job, or a lease's job."""
        item = self.view.item
        job = getattr(item, "first", None) or getattr(item, "job", item)
        return job.id if isinstance(job, Job) else None

    @property
    def chosen(self) -> list[Any]:
        """The marked ids, or else those of the row under the cursor."""
        return list(self.table.marks or (self.table.row.members if self.table.row else ()))

    def chosen_jobs(self) -> Sequence[JobId]:
        return self.chosen

    def marked_subjects(self) -> Sequence[Subject]:
        """A marked machine is represented by its first slot."""
        marks = self.table.marks
        machines = self.pool_state.snapshot.machines if self.pool_state else ()
        slots = (it.slots[0].name for it in machines if it.slots and MachineId(it.name) in marks)
        return [*sorted(each for each in marks if isinstance(each, JobId)), *slots]

    def is_recovery(self, pool_state: PoolState) -> bool:
        """Whether a source is back. A query that timed out would otherwise rest for minutes."""
        had_failed = self.pool_state.snapshot.failures if self.pool_state else ()
        return len(pool_state.snapshot.failures) < len(had_failed)

    def forget_answers(self) -> None:
        self.answered_at, self._health, self._evaluated = math.inf, None, ()
        self._columns.forget_answers()
        if self.job_query:
            self.job_query.forget_answers()

    def show_state(self, pool_state: PoolState) -> None:
        if self.job_query and self.is_recovery(pool_state):
            self.job_query.is_outdated = True
        super().show_state(pool_state)
        snapshot, sources = pool_state.snapshot, self.row_sources(pool_state)
        failed = [feed.name for feed in snapshot.failures]
        health = snapshot.factories, failed, pool_state.is_complete, self._has_old_answer
        if not are_same(sources, self._listed) or health != self._health:
            self._listed, self._health = sources, health
            self.view.refresh_rows()
        self._evaluate_columns()
        if self.job_query:
            self.job_query.repeat_if_due(pool_state.pool)

    def show_unreadable(self) -> None:
        empty = f"The pool cannot be read; see above. {key_for('app.pools')} opens another."
        self.table.show(TableData(empty=empty))

    def _evaluate_columns(self) -> None:
        pool_state = self.pool_state
        # A pass before the first rows would find nothing, and put off the one that counts.
        if pool_state is None or (pool_state.is_loading and not self.table.row):
            return
        if self.display and self._columns.seconds_to_next_pass == 0:
            self._evaluated = self.row_sources(pool_state)
            self._columns.evaluate(pool_state, self.view.refresh_rows)

    def _table_work(self, request: TableRequest) -> TableWork | None:
        if self.pool_state is None or (self.job_query and self.job_query.is_unanswered):
            return None
        order = self.FIRST_ORDER if self._columns.is_own(request.order.title) else request.order
        work = self.prepare(self.pool_state, request._replace(order=order))
        return self._columns.adding_to(work, request.order)

    def table_to_export(self, shown: TableData) -> Callable[[], TableData]:
        assert self.pool_state
        return self._columns.completing(shown, self.pool_state)

    def show_table(self, table_data: TableData) -> None:
        pool_state, is_first = self.pool_state, table_data.columns and not self._columns.built_in
        assert pool_state
        self._columns.choose_from(table_data)
        for problem in self._columns.problems() if is_first else ():
            self.warn(f"In the settings, {problem}")
        if not (table_data.rows or self.view.filter or pool_state.is_complete):
            table_data.empty, table_data.caption = _why_unread(pool_state), ""
        if self.job_query and self.table.marks and pool_state.pool.info.is_live:
            self._unmark_unlisted(pool_state)
        super().show_table(table_data)
        # New rows need a pass of their own, since no new snapshot may come: a dump has only one.
        wait = self._columns.seconds_to_next_pass
        if wait < math.inf and not are_same(self.row_sources(pool_state), self._evaluated):
            self.set_timer(wait + 0.05, self._evaluate_columns)

    def _unmark_unlisted(self, pool_state: PoolState) -> None:
        jobs = pool_state.snapshot.job_by_id
        gone = {each for each in self.table.marks if each not in jobs or not self.lists(jobs[each])}
        self.table.marks -= gone.difference(each.id for each in pool_state.snapshot.factories)

    def follow_subject(self) -> None:
        super().follow_subject()
        if isinstance(self.detail, DetailPanel):
            self.detail.follow(self.view.item)

    def _filter_typed(self, text: str) -> None:
        self._parse_task.cancel()
        if self.TAKES_CONSTRAINTS and is_constraint(text):
            self._parse_task.run(lambda: read_filter(text), self.use_filter, self.view.show_problem)
        else:
            self.use_filter(words_of(text))

    def use_filter(self, wanted: Filter) -> None:
        if self.job_query:
            self.job_query.set_filter(wanted)
        if not (self.job_query and wanted.constraint):
            self.view.filter = wanted
            self.view.note_filter_kind()
            self.view.rebuild()

    def go_back(self) -> bool:
        return super().go_back() or self._clear_marks()

    def after_acting(self) -> None:
        super().after_acting()
        self._columns.cancel()
        self._clear_marks()
        if self.job_query:
            self.job_query.is_outdated = True

    def _clear_marks(self) -> bool:
        had_marks = bool(self.table.marks)
        self.table.marks.clear()
        self.table.redraw()
        self.post_message(self.Changed())
        return had_marks

    def text_to_copy(self) -> str:
        if self.chosen and all(isinstance(each, JobId) for each in self.chosen):
            return " ".join(map(str, sorted(self.chosen)))
        return " ".join(sorted(map(str, self.table.marks))) or super().text_to_copy()

    async def action_saved_filters(self) -> None:
        saved = SavedFilters(self.navigator.session, self.title.lower(), self.view.editor.text)
        await saved.open(lambda row: self.view.set_filter_text(row.item[1]))

    async def action_columns(self) -> None:
        def use(_: object) -> None:
            if was_own and not self._columns.is_own(self.view.order.title):
                self.view.order = self.FIRST_ORDER
            self._columns.cancel()
            self._evaluate_columns()
            self.view.rebuild()

        was_own = self._columns.is_own(self.view.order.title)
        if built_in := self._columns.built_in:
            session, has_ads = self.navigator.session, self.column_ads is not None
            await ColumnChoice(session, self.title.lower(), built_in, has_ads=has_ads).open(use)

    def action_mark(self) -> None:
        if row := self.table.row:
            self.table.toggle_marks(row.members)
            self.table.action_move(1)
            self.post_message(self.Changed())

    def action_mark_all(self) -> None:
        self.table.toggle_marks(self.table.table_data.members)
        self.post_message(self.Changed())

    def action_open(self) -> None:
        job = self.view.item
        if isinstance(job, Job) and job.is_dagman and not self.view.is_typing:
            self.navigator.show_page("DAG", job.id)
        else:
            super().action_open()

    def on_double_clicked(self) -> None:
        self.action_open()

    def action_debug(self) -> None:
        if self.subject:
            self.navigator.debug(DebugRequest.about(self.subject))


def _why_unread(pool_state: PoolState) -> str:
    """An empty list proves nothing while a source has never answered."""
    if pool_state.is_loading:
        return "Reading the pool…"
    warnings = key_for("app.warnings")
    return f"Nothing to list in what could be read. {warnings} says what could not, and why."
