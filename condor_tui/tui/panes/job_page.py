"""What the Output and Timeline pages share: one job, looked at again and again."""

import time
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.widget import Widget

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.subjects import heading
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes.job_page_keys import StoryKeys
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.classad import ClassAd
from scheduler_core.job_log.job_tracker import Rests, is_over, latest
from scheduler_core.model import Job, JobId

Seen = TypeVar("Seen")
_LEAST_SECONDS_BETWEEN_LOOKS = 0.5
_STAGE = ("JobStatus", "EnteredCurrentStatus", "JobCurrentStartDate")


def _current(pool_state: PoolState, job_id: JobId, last: Job | None) -> Job:
    """The schedd is asked only when the job has moved on."""
    listed, known = (
        pool_state.snapshot.job_by_id.get(job_id),
        last or pool_state.finished.get(job_id),
    )
    if listed and listed.is_whole:
        return listed
    if known is None:
        return latest(pool_state.pool, listed or Job(job_id, ClassAd(), is_whole=False))
    if listed is None:
        is_same = is_over(known)
    else:
        is_same = all(listed.ad.value(name) == known.ad.value(name) for name in _STAGE)
        is_same = is_same and not known.ad.flag("TransferringInput")
    return (
        known if is_same or pool_state.is_silent(job_id.schedd) else latest(pool_state.pool, known)
    )


class StoryPane(StoryKeys, FilterableTable, Generic[Seen]):
    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.job: Job | None = None
        self.seen: Seen | None = None
        #: Why the last look failed.
        self.problem = ""
        self._job_id: JobId | None = None
        self._look: Callable[[PoolState, Job], Seen] | None = None
        self._next_look_at = 0.0
        self._rests = Rests(_LEAST_SECONDS_BETWEEN_LOOKS)
        self._look_lane = LatestTask(self)
        self._heading = PlainText(classes="heading")

    def compose(self) -> ComposeResult:
        yield self._heading
        yield from super().compose()

    @property
    def first_focus(self) -> Widget:
        return self.table

    @property
    def subject(self) -> Subject | None:
        return self._job_id

    @property
    def wants_news(self) -> bool:
        return True

    def looker(self, pool_state: PoolState) -> Callable[[PoolState, Job], Seen]:
        """The work that is done again and again, off the loop. It may remember what it has read."""
        raise NotImplementedError

    def subheading(self) -> Line:
        return ""

    def open(self, job_id: JobId) -> None:
        self._job_id, self.job = job_id, None
        self.set_filter_text("")
        self.begin_again()

    def begin_again(self) -> None:
        # A new lane, so that a file which hangs does not hold up the next.
        self._look_lane.cancel()
        self._look_lane = LatestTask(self)
        self._look, self._next_look_at, self.seen, self.problem = None, 0, None, ""
        self.table.show(TableData(empty="Reading…"), afresh=True)
        self.rebuild()
        self.show_heading()

    def show_reading(self, pool_state: PoolState) -> None:
        super().show_reading(pool_state)
        self.table.set_time(pool_state.snapshot.now)
        began, job_id, last = time.monotonic(), self._job_id, self.job
        if job_id is None or began < self._next_look_at or not self.wants_news:
            return
        self._look = look = self._look or self.looker(pool_state)

        def work() -> tuple[Job, Seen]:
            job = _current(pool_state, job_id, last)
            return job, look(pool_state, job)

        self._next_look_at = float("inf")
        self._look_lane.run(work, partial(self._use, began), partial(self._show, began))

    def _use(self, began: float, answer: tuple[Job, Seen]) -> None:
        self.job, seen = answer
        if self.pool_state and self.job.status.is_finished:
            self.pool_state.finished[self.job.id] = self.job
        if self.wants_news:
            self.seen = seen
        self._show(began, "")

    def _show(self, began: float, problem: str) -> None:
        now = time.monotonic()
        self._next_look_at = now + self._rests.after(now - began)
        self.problem = problem
        self.rebuild(supersede=False)

    def show_table(self, table_data: TableData) -> None:
        super().show_table(table_data)
        self.show_heading()

    def show_heading(self) -> None:
        title = heading(self.job) if self.job else [(f"Job {self._job_id}", "key")]
        trouble = [(f"✗ {self.problem}", "bad")] if self.problem else ""
        self._heading.show_or_hide([title, self.subheading(), trouble])
        self.post_message(self.Changed())

    def go_back(self) -> bool:
        return self.clear_filter()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "fold_all" and super().check_action(action, parameters)
