"""The DAG page."""

from collections.abc import Callable, Sequence
from functools import partial

from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.table_data import Folds, TableData, TableRequest, TableWork
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.dag import rows
from condor_tui.tui.panes.list_pane import MARK_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.diagnosis.past.dag_run import RunNode
from scheduler_core.model import Job, JobId, Slot
from scheduler_core.operations.dags.report import DagReport, DagReporter, any_job, dag_of
from scheduler_core.support.throttle import Throttle


class DagPane(ListPane):
    BINDINGS = key_list(
        *why_keys.ALL,
        *(each for each in job_keys.ALL if each.id != "job.dag"),
        key("enter", "open", "open the node's job, or its sub-DAG", "dag.open", bar="open"),
        *MARK_KEYS,
    )
    FILTER_HINT = "words in a node's name or state, such as failed"
    FIRST_FOLDS = Folds()

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.heading: PlainText = PlainText(classes="heading")
        self.why: WhyPanel = WhyPanel(self.explainer_of)
        self.detail: PlainText = PlainText(classes="detail")
        self._query = RepeatedQuery(self, Throttle(10, shortest=3))
        #: The job that the page was opened on, which may be a node's.
        self._job_id: JobId | None = None
        #: The DAGs that Esc leads back to from a sub-DAG.
        self._outer: list[JobId] = []
        self._reporter: DagReporter | None = None
        self._report: DagReport | None = None
        self._is_settled = False
        self._problem = ""
        self._finished: dict[JobId, Job] = {}

    def open(self, job_id: JobId) -> None:
        self._outer = []
        self._begin(job_id)

    def _begin(self, job_id: JobId) -> None:
        self._query.cancel()
        self._job_id, self._report = job_id, None
        self.forget_answers()
        self.table.marks.clear()
        self.view.folds = Folds()
        self.table.show(TableData(empty="Reading the DAG…"), afresh=True)
        self.view.set_filter_text("")
        if self.display and self.pool_state:
            self.show_state(self.pool_state)

    def forget_answers(self) -> None:
        super().forget_answers()
        if self._report:  # The node that the page was opened on may not exist at this moment.
            self._job_id = self._report.run.job.id
        self._reporter, self._report = None, None
        self._is_settled, self._problem, self._finished = False, "", {}

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if has_outer := bool(self._outer):
            self._begin(self._outer.pop())
        return has_outer

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._report]

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if not (self._job_id and self._query.is_due) or self._is_settled:
            return
        pool = pool_state.pool
        job_id = self._report.run.job.id if self._report else self._job_id
        self._reporter = reporter = self._reporter or DagReporter(pool)
        ask = partial(self.navigator.diagnosis_cache.answer, pool_state)

        def use(report: DagReport) -> None:
            job = report.run.job
            has_left = job.status.is_finished and job.id not in pool_state.snapshot.job_by_id
            self._is_settled = has_left or not pool.info.is_live
            self._report = report
            self._finished |= {job.id: job} if has_left else {}
            self._show("")

        queue = pool_state.snapshot if pool_state.is_complete else None
        self._query.run(lambda: reporter.report(dag_of(pool, job_id), ask, queue), use, self._show)

    def _show(self, problem: str) -> None:
        self._problem = problem
        self.view.refresh_rows()

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        if self._report is None:
            return partial(TableData, empty="" if self._problem else "Reading the DAG…")
        return partial(rows.node_table, self._report, request)

    def show_table(self, table_data: TableData) -> None:
        if (
            self._report
            and self._job_id
            and not (self.table.table_data.columns or self.table.awaited)
        ):
            self.view.wanted_row = rows.first_to_see(self._report, self._job_id)
        super().show_table(table_data)

    @property
    def _node(self) -> RunNode | None:
        return self.table.row.item if self.table.row else None

    @property
    def subject(self) -> Subject | None:
        return self._node.job if self._node else None

    @property
    def is_about_jobs(self) -> bool:
        return bool(self.chosen_jobs())

    def chosen_jobs(self) -> Sequence[JobId]:
        return self.chosen or [job.id for job in (self._node.queued if self._node else ())]

    def finished_job(self, job_id: JobId) -> Job | None:
        return self._finished.get(job_id)

    def reader_of(self, subject: Subject) -> Callable[[], Job | Slot]:
        """A node's job may be anywhere in the history."""
        assert self.pool_state
        is_known = subject in self.pool_state.snapshot.job_by_id or subject in self._finished
        if is_known or not isinstance(subject, JobId):
            return super().reader_of(subject)
        return partial(any_job, self.pool_state.pool, subject)

    def follow_subject(self) -> None:
        report, node = self._report, self._node
        problem = [(f"✗ {self._problem}", "bad")] if self._problem else ""
        self.heading.show_or_hide([problem, *(rows.heading_lines(report) if report else ())])
        self.detail.show_or_hide(rows.failure_lines(report, node) if report and node else ())
        is_queued = bool(node and node.queued and node.name != rows.DAGMAN_ROW)
        self.why.display = is_queued and not self.detail.display
        if self.display:
            self.why.follow(self.pool_state, self.subject if self.why.display else None)

    def after_acting(self) -> None:
        super().after_acting()
        self._query.is_outdated = True

    def action_open(self) -> None:
        def go_on(job: Job | Slot) -> None:
            assert isinstance(job, Job)
            self._finished |= {job.id: job} if job.status.is_finished else {}
            if job.is_dagman and self._report and job.id != self._report.run.job.id:
                self._outer.append(self._report.run.job.id)
                self._begin(job.id)
            elif self.display:
                self.navigator.open_page(job.id)

        node = self.view.item
        if self.view.is_typing or not (node and node.job):
            self.view.handle_enter()
        else:
            self.key_task.run(self.reader_of(node.job), go_on, self.warn)
