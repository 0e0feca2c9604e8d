"""The base of the pages that follow one job, or a daemon, and poll what it writes."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.pool_state import PoolState, Subject, heading
from condor_tui.tui.data.table.table_data import TableData, TableRequest, TableWork
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.classad import ClassAd
from scheduler_core.job_log.tail import is_over, job_throttle, latest
from scheduler_core.model import Job, JobId
from scheduler_core.operations.lookup import queued_or_finished
from scheduler_core.support.throttle import Throttle

Content = TypeVar("Content")
_LEAST_SECONDS_BETWEEN_POLLS = 0.5
_STAGE = ("JobStatus", "EnteredCurrentStatus", "JobCurrentStartDate")


def _current(pool_state: PoolState, job_id: JobId, known: Job | None) -> Job:
    """The job's whole ad. The schedd is asked only when the job has moved on from `known`."""
    listed = pool_state.snapshot.job_by_id.get(job_id)
    if listed and listed.is_whole:
        return listed
    if pool_state.is_past:  # The job may be yet to come.
        if found := queued_or_finished(pool_state.pool, job_id).jobs:
            return found[0]
        return pool_state.whole_job(job_id)
    if known is None:
        return latest(pool_state.pool, listed or Job(job_id, ClassAd(), is_whole=False))
    if listed is None:
        is_same = is_over(known)
    else:
        is_same = all(listed.ad.value(name) == known.ad.value(name) for name in _STAGE)
        is_same = is_same and not known.ad.flag("TransferringInput")
    if is_same or pool_state.is_silent(job_id.schedd):
        return known
    return latest(pool_state.pool, known)


class JobPage(Pane, Generic[Content]):
    FILTER_HINT: ClassVar[str]
    #: Set where new content would move the text that the user is reading.
    PAUSES_WHEN_SCROLLED_BACK = False

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.view: FilterableTable = self.new_view()
        self.table = self.first_focus = self.view.table
        self.content: Content | None = None
        #: Why the last poll failed.
        self.problem = ""
        self._job_id: JobId | None = None
        self._job: Job | None = None
        self._read: Callable[[Job], Content] | None = None
        self._poll = RepeatedQuery(self, self.new_throttle())
        self.heading: PlainText = PlainText(classes="heading")

    @property
    def subject(self) -> Subject | None:
        return self._job_id

    @property
    def is_at_end(self) -> bool:
        return self.table.cursor >= len(self.table.table_data.rows) - 1

    @property
    def is_following(self) -> bool:
        return self.is_at_end or self.content is None or not self.PAUSES_WHEN_SCROLLED_BACK

    def new_view(self) -> FilterableTable:
        return FilterableTable(self.prepare, self.show_table, hint=self.FILTER_HINT)

    def new_throttle(self) -> Throttle:
        return job_throttle(_LEAST_SECONDS_BETWEEN_POLLS)

    def new_reader(self, pool_state: PoolState) -> Callable[[Job], Content]:
        """The work that each poll does, off the loop. It may remember what it has read."""
        raise NotImplementedError

    def prepare(self, request: TableRequest) -> TableWork | None:
        raise NotImplementedError

    def title_line(self) -> Line:
        return heading(self._job) if self._job else [(f"Job {self._job_id}", "key")]

    def subheading(self) -> Line:
        return ""

    def finished_job(self, job_id: JobId) -> Job | None:
        job = self._job
        return job if job and job.id == job_id and job.status.is_finished else None

    def open(self, subject: JobId | None) -> None:
        self._job_id, self._job = subject, self.navigator.finished_job(subject)
        self.view.set_filter_text("")
        self.restart()

    def restart(self) -> None:
        # A new query has a new thread, so that a file which hangs does not hold up the next.
        self._poll.cancel()
        self._poll = RepeatedQuery(self, self.new_throttle())
        self._read, self.content, self.problem = None, None, ""
        self.table.show(TableData(empty="Reading…"), afresh=True)
        self.view.rebuild()
        self.follow_subject()

    def forget_answers(self) -> None:
        self._job, self._read, self.content, self.problem = None, None, None, ""
        if self.is_at_end and self.table.row:
            self.table.awaited = None
        self.follow_subject()

    def read_again(self) -> None:
        """Start afresh on the page that is shown, without waiting for the next snapshot."""
        self.restart()
        if self.pool_state:
            self.show_state(self.pool_state)

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._poll.is_due and self.is_following and (work := self.next_poll(pool_state)):
            self._poll.run(work, self._use, self._show)

    def next_poll(self, pool_state: PoolState) -> Callable[[], tuple[Job | None, Content]] | None:
        """The work that reads the job and then the content, or None if there is nothing to read."""
        job_id, known = self._job_id, self._job
        if job_id is None:
            return None
        self._read = read = self._read or self.new_reader(pool_state)

        def work() -> tuple[Job, Content]:
            job = _current(pool_state, job_id, known)
            return job, read(job)

        return work

    def _use(self, answer: tuple[Job | None, Content]) -> None:
        self._job, content = answer
        if self.is_following:
            self.content = content
        self._show("")

    def _show(self, problem: str) -> None:
        self.problem = problem
        self.view.refresh_rows()

    def show_table(self, table_data: TableData) -> None:
        """Keep a cursor that was on the last row there."""
        stays_at_end = self.is_at_end and self.view.wanted_row is None and not self.table.awaited
        self.view.show(table_data)
        if stays_at_end:
            self.table.action_last()
        self.follow_subject()

    def follow_subject(self) -> None:
        problem = [(f"✗ {self.problem}", "bad")] if self.problem else ""
        self.heading.show_or_hide([self.title_line(), self.subheading(), problem])
        self.post_message(self.Changed())
