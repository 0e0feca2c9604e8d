"""The debugger's display: an expression, and its tree of values against a job and a slot."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from textual.app import ComposeResult

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes.debugger.evaluator import DebugEvaluator, DebugResult, partner_job
from condor_tui.tui.panes.debugger.expression_box import ExpressionBox
from condor_tui.tui.panes.debugger.rows import setting_lines, step_detail, step_table
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import LatestTask, RepeatedQuery, announcing_fetch
from condor_tui.tui.widgets.plain_text import PlainText, content
from condor_tui.tui.widgets.table import Table
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.diagnosis.analysis.debug_tree import DebugStep
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.model import Job
from scheduler_core.pools import PoolError
from scheduler_core.support.throttle import Throttle

Answer = TypeVar("Answer")

# If counting slots takes longer than this, the tree is shown first and the counts follow.
_SECONDS_FOR_COUNTS = 0.07


class DebuggerDisplay(Pane):
    """Shows the result of `request`, and keeps it current as the text and the pool change."""

    FOCUS_CHAINS = ((Table,), (ExpressionBox,))

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.request = DebugRequest()
        #: The requests that the user stepped in from, outermost first.
        self.outer: list[DebugRequest] = []
        self.result: DebugResult | None = None
        self.editor = ExpressionBox()
        self.table = self.first_focus = Table()
        self.why: WhyPanel = WhyPanel(self.explainer_of)
        #: The whole ad of the request's job, and why it cannot be had.
        self._job: Job | None = None
        self._job_problem = ""
        self._is_new = False
        self._fetching = ""
        #: The newest tree, while it waits for its counts.
        self._uncounted: TableData | None = None
        self._folds: dict[Hashable, bool] = {}
        self._evaluator = DebugEvaluator()
        self._job_query = RepeatedQuery(self, Throttle(0, shortest=3))
        self._result_task = LatestTask(self)
        self.heading: PlainText = PlainText(classes="heading")
        self._remark = PlainText(classes="remark")
        self.detail: PlainText = PlainText(classes="detail unwrapped")

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.editor, self._remark, self.table, self.detail, self.why)

    @property
    def subject(self) -> Subject | None:
        job, slot = self.request.job, self.request.slot
        return (slot or job) if self.request.is_about_slot else (job or slot)

    @property
    def step(self) -> DebugStep | None:
        return self.table.row.item.step if self.table.row else None

    def ask(self, request: DebugRequest, *, is_new: bool = False) -> None:
        """Evaluate the request. With `is_new` it is another expression, with a fresh tree."""
        has_job = self._job is not None or not (request.job or request.wants_partner)
        is_same_job = request.job == self.request.job and has_job
        self.request = request
        self.follow_subject()
        if is_new:
            self._is_new, self._folds = True, {}
            self.editor.remember()
            self.editor.set_text(request.text or "")
            self.table.show(TableData(empty="Evaluating…"), afresh=True)
        if is_same_job:
            self._evaluate()
        else:
            self._job, self._job_problem = None, ""
            self._result_task.cancel()
            self._fetch(supersede=True)

    def forget_answers(self) -> None:
        self.result, self._uncounted, self._job, self._job_problem = None, None, None, ""
        self.table.keep_place()
        self.table.show(TableData(empty="Evaluating…"))
        self.heading.show([""])
        self._note_fetch("")

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._job_query.is_due:
            self._fetch(supersede=False)

    def _fetch(self, *, supersede: bool) -> None:
        if (pool_state := self.pool_state) is None:
            return
        request, finished = self.request, self.navigator.finished_job(self.request.job)

        def fetch() -> Job | None:
            job_id = partner_job(request, pool_state).job
            return finished or (pool_state.whole_job(job_id) if job_id else None)

        def use(job: Job | None, problem: str = "") -> None:
            self._job, self._job_problem = job or self._job, problem
            if job:
                self.request = replace(self.request, job=job.id)
            self._evaluate(supersede=supersede)

        self._job_query.run(fetch, use, lambda problem: use(None, problem), supersede=supersede)

    def _evaluate(self, *, supersede: bool = True) -> None:
        request, folds = self.request, dict(self._folds)
        if self.pool_state is None or (request.job and self._job is None):
            # An ad that was not fetched must not be read as one with nothing defined.
            self.table.show(TableData(empty=self._job_problem or "Reading the job…"))
            return
        work = self.asking(
            request, lambda it: (it, step_table(it, folds, with_counts=not supersede))
        )

        def use(result: DebugResult, table_data: TableData) -> None:
            if not supersede:
                self._show(result, table_data)
                return
            count = self.asking(result.request, lambda it: (it, step_table(it, folds)))
            self._result_task.run(count, lambda done: self._show(*done), self._fail)
            self._uncounted = table_data
            self.set_timer(_SECONDS_FOR_COUNTS, partial(show_if_waiting, result, table_data))

        def show_if_waiting(result: DebugResult, table_data: TableData) -> None:
            if table_data is self._uncounted and request == self.request:
                self._show(result, table_data)

        self._result_task.run(work, lambda done: use(*done), self._fail, supersede=supersede)

    def asking(
        self, request: DebugRequest, question: Callable[[DebugResult], Answer]
    ) -> Callable[[], Answer]:
        """The work that evaluates a request and asks about it, fetching what the slots lack."""
        pool_state, job, typed = self.pool_state, self._job, [self.editor.text]
        assert pool_state

        def work() -> Answer:
            likely = announcing_fetch(
                self, self._note_fetch, lambda: for_jobs([job.ad] if job else []).reading(typed)
            )
            paired = pool_state.answer(partial(self._evaluator.with_partner, request, job), likely)
            with suppress(PoolError):  # The heading or the banner tells of that.
                pool_state.whole(paired.slot or "")
            evaluate = partial(self._evaluator.evaluate, paired, job)
            return pool_state.answer(lambda snapshot: question(evaluate(snapshot)), likely)

        return work

    def _note_fetch(self, note: str) -> None:
        self._fetching = note
        self._show_remark()

    def _fail(self, problem: str) -> None:
        self._note_fetch("")
        if self.is_past:  # No later try would find what was not recorded.
            self.result, self._uncounted = None, None
            self.table.keep_place()
            self.table.show(TableData(empty=f"✗ {problem}"))
            self.on_cursor_moved()
        else:
            self.warn(problem)

    def _show(self, result: DebugResult, table_data: TableData) -> None:
        self._fetching = self._fetching if table_data is self._uncounted else ""
        self._uncounted = None
        self.result, side = result, result.request.side
        if self.request.wants_partner:
            self.request = replace(self.request, slot=result.request.slot, wants_partner=False)
        if self.request.text is None and self.editor.text != result.text:
            self.editor.set_text(result.text)
        known = {whose: ad and ad.projected(None) for whose, ad in result.ads.items()}
        self.editor.my, self.editor.target = known[side], known[side.other]
        self.editor.border_title = content(self._editor_title())
        lines = setting_lines(result, self.now, is_past=self.is_past)
        if self._job_problem:
            lines.append([(f"✗ {self._job_problem}; this is its last ad", "bad")])
        self.heading.show_or_hide(lines)
        # While the text does not parse, the last tree stays, dimmed.
        is_broken = result.root is None and bool(result.remark)
        self.table.set_class(is_broken, "outdated")
        if not is_broken or self._is_new:
            deciding = (row.id for row in table_data.rows if row.item.step.decides)
            go_to = next(deciding, None) if self._is_new else None
            self.table.show(table_data, go_to=go_to, afresh=self._is_new or self.editor.has_focus)
        self._is_new = False
        self._show_remark()
        self.on_cursor_moved()
        self.refresh_bindings()
        self.post_message(self.Changed())

    def _editor_title(self) -> str:
        path = [each.attribute or "Expression" for each in (*self.outer, self.request)]
        is_edited = self.request.attribute and self.request.text is not None
        return " › ".join(path) + (" (edited)" if is_edited else "")

    def _show_remark(self) -> None:
        fetching: Line = [(self._fetching, "muted")] if self._fetching else ""
        remark = fetching or self.editor.hint or (self.result.remark if self.result else "")
        # Keep the remark's line during typing, so that the tree does not jump as hints change.
        self._remark.show_or_hide([remark or " " * self.editor.has_focus])

    def on_text_area_changed(self) -> None:
        self._folds = {}
        self.ask(replace(self.request, text=self.editor.text))
        self._show_remark()

    def on_descendant_blur(self) -> None:
        self._show_remark()

    def on_cursor_moved(self) -> None:
        self.detail.show([step_detail(self.table.row.item)] if self.table.row else [])
        root = self.result and self.result.root
        if self.screen.focused is not self.editor and root and root.expr.text == self.editor.text:
            self.editor.point_at(self.step.span if self.step and self.table.cursor else None)

    def on_table_fold_wanted(self, event: Table.FoldWanted) -> None:
        self._folds[event.row_id] = event.is_open
        self._evaluate()

    def after_acting(self) -> None:
        """Drop the edited text of an attribute, and show what the job now has."""
        super().after_acting()
        if self.request.attribute:
            self.request = replace(self.request, text=None)
        self._fetch(supersede=True)
