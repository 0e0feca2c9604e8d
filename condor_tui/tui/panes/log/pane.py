"""The Log page: a daemon's log, or a job's lines in the logs of the daemons that handled it."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import TableRequest, TableWork
from condor_tui.tui.data.table.text_lines import Output
from condor_tui.tui.panes.job_page import JobPage
from condor_tui.tui.panes.lines_view import (
    CONTEXT_KEY,
    LINES_FOCUS_CHAINS,
    LinesView,
    following_sign,
    tab_line,
)
from condor_tui.tui.panes.log.rows import LogReader, related_logs
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.job_log.log_search import LogSearch
from scheduler_core.job_log.log_tail import LogFollower, log_throttle
from scheduler_core.model import Job, JobId
from scheduler_core.model.daemon import DaemonId
from scheduler_core.model.daemon_log import LogId
from scheduler_core.support.throttle import Throttle

_FIRST_LINES = 2000
_MOST_TABS = 4
_SECONDS_FOR_LAST_LINES = 60
_TEN_SECONDS = re.compile(r"\d\d/\d\d/\d\d \d\d:\d\d:\d")


class LogPane(JobPage[Output]):
    BINDINGS = key_list(
        key("tab", "log(1)", "the next related log", "log.next", bar="next log"),
        key("shift+tab", "log(-1)", "the previous of those", "log.previous"),
        key("e", "errors", "only the errors, or all lines", "log.errors", bar="errors"),
        CONTEXT_KEY,
    )
    FOCUS_CHAINS = LINES_FOCUS_CHAINS
    PAUSES_WHEN_SCROLLED_BACK = True
    view: LinesView

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.heading.add_class("unwrapped")
        self.detail: PlainText = PlainText(classes="detail")
        self._about: DaemonId | JobId | None = None
        self._tabs: dict[str, Sequence[LogId]] = {}
        self._tab = 0
        #: What the head node looks for. The filter narrows only the lines that have come.
        self._search = LogSearch()
        self._reader: LogReader | None = None
        self._wanted_place: Hashable | None = None

    def new_view(self) -> LinesView:
        return LinesView(self.prepare, self.show_table)

    def new_throttle(self) -> Throttle:
        return log_throttle()

    def open(self, subject: DaemonId | JobId | None) -> None:
        job_id = subject if isinstance(subject, JobId) else None
        self._about, self._tabs, self._tab, self._search = subject, {}, 0, LogSearch(job=job_id)
        super().open(job_id)

    def restart(self) -> None:
        self._reader = None
        super().restart()

    def forget_answers(self) -> None:
        self._reader = None
        super().forget_answers()

    @property
    def _is_done(self) -> bool:
        """Whether nothing more can come: the logs are refused, or the job ended a while ago."""
        if not (self._reader and self.content):
            return False
        job, follower = self._job, self._reader.follower
        has_ended = job and job.status.is_finished and not follower.problems
        age = self.now - job.ad.integer("EnteredCurrentStatus") if job and has_ended else 0
        return follower.has_given_up or age > _SECONDS_FOR_LAST_LINES

    def next_poll(self, pool_state: PoolState) -> Callable[[], tuple[Job | None, Output]] | None:
        if self._about is None or self._is_done:
            return None
        # The schedd is not asked for the job, since its log matters most when it does not answer.
        job = self._job
        if isinstance(self._about, JobId):
            job = pool_state.snapshot.job_by_id.get(self._about, job)
        if self._reader is None:
            self._tabs = self._tabs or related_logs(pool_state, self._about)
            logs = list(self._tabs.values())[self._tab]
            follower = LogFollower(pool_state.pool, logs, self._search, _FIRST_LINES, job)
            self._reader = LogReader(follower, names_kinds=len(logs) > 1)
            self.follow_subject()
        read = self._reader.read
        return lambda: (job, read())

    def title_line(self) -> Line:
        if isinstance(self._about, DaemonId):
            return [(f"Log of {self._about}", "key")]
        return super().title_line()

    def subheading(self) -> Line:
        if not (names := list(self._tabs)):
            return ""
        first = self._tab - self._tab % _MOST_TABS
        shown = names[first : first + _MOST_TABS] + ["…"] * (len(names) > first + _MOST_TABS)
        about = self.content.about if self.content else ""
        words = self.view.filter.words
        if words and words == self._search.words:
            about = "found in the whole log" + " (the last ones)" * bool(about)
        elif words and (about or self._search.words):
            about = f"{key_for('logs.context')} searches all of the log"
        about = about or (self._reader.follower.caveat if self._reader else "")
        notes = joined(["only errors" * self._search.only_errors, [(about, "muted")]])
        state = "" if self._is_done else following_sign(is_following=self.is_following)
        return joined([tab_line(shown, names[self._tab]), state, notes], "  ")

    def follow_subject(self) -> None:
        super().follow_subject()
        problem = self.content.problem if self.content and self.content.lines else ""
        self.detail.show_or_hide([[(problem, "bad")]])

    def prepare(self, request: TableRequest) -> TableWork | None:
        if self._search.words and not request.filter:
            self._search_for(replace(self._search, words=()))
        if self.content and self._wanted_place:
            self.view.wanted_row, self._wanted_place = (self._wanted_place, 0), None
        output = self.content or Output(problem="" if self.problem else "Reading…")
        if (work := self.view.work_for(output)) is None:
            self.follow_subject()
        return work

    def text_to_copy(self) -> str:
        return self.view.whole_line

    def _search_for(self, search: LogSearch) -> None:
        self._search = search
        self.read_again()

    def action_log(self, step: int) -> None:
        self._tab = (self._tab + step) % max(1, len(self._tabs))
        self._search_for(replace(self._search, words=self.view.filter.words))

    def action_errors(self) -> None:
        self._wanted_place = None if self.is_at_end else self.view.place
        self._search_for(replace(self._search, only_errors=not self._search.only_errors))

    def action_context(self) -> None:
        """After typing, search the whole log. On a line found so, show those of the same time."""
        has_all = bool(self.content and not (self.content.about or self._search.words))
        if not self.view.is_typing and (self._search.words or self._search.only_errors):
            if not (found := _TEN_SECONDS.search(self.view.whole_line)):
                return
            self._wanted_place = self.view.place
            self.view.set_filter_text(f'"{found[0]}"')
            self._search_for(replace(self._search, words=self.view.filter.words, only_errors=False))
        elif self.view.is_typing and self.view.handle_enter():
            if not has_all and self.view.filter.words != self._search.words:
                self._search_for(replace(self._search, words=self.view.filter.words))
        else:
            self.view.show_context()
