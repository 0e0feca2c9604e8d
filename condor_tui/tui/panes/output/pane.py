"""The Output page: a job's output, error or event log, followed while the cursor is at its end."""

from collections.abc import Callable

from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import TableRequest, TableWork
from condor_tui.tui.data.table.text_lines import Output
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.job_page import JobPage
from condor_tui.tui.panes.lines_view import (
    CONTEXT_KEY,
    LINES_FOCUS_CHAINS,
    LinesView,
    following_sign,
    tab_line,
)
from condor_tui.tui.panes.output.rows import OutputReader
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import width_of
from scheduler_core.model import Job
from scheduler_core.pools.pool import Stream


class OutputPane(JobPage[Output]):
    BINDINGS = key_list(
        job_keys.timeline,
        job_keys.daemon_logs,
        key("tab", "stream(1)", "output, error or event log", "logs.next", bar="next file"),
        key("shift+tab", "stream(-1)", "the previous of those", "logs.previous"),
        CONTEXT_KEY,
    )
    FOCUS_CHAINS = LINES_FOCUS_CHAINS
    PAUSES_WHEN_SCROLLED_BACK = True
    view: LinesView

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.heading.add_class("unwrapped")
        self._stream = Stream.OUTPUT

    def new_view(self) -> LinesView:
        return LinesView(self.prepare, self.show_table)

    def new_reader(self, pool_state: PoolState) -> Callable[[Job], Output]:
        return OutputReader(pool_state.pool, self._stream).read

    def subheading(self) -> Line:
        state = following_sign(is_following=self.is_following)
        line = joined([tab_line(list(Stream), self._stream), state], "  ")
        if self.content is None:
            return line
        is_stuck = bool(self.content.problem and self.content.lines)
        text = f"✗ {self.content.problem}" if is_stuck else self.content.about
        text = _shortened(text, self.size.width - width_of(line) - 4)
        return [*line, ("  ", ""), (text, "bad" if is_stuck else "muted")]

    def prepare(self, request: TableRequest) -> TableWork | None:
        output = self.content or Output(problem="" if self.problem else "Reading…")
        if (work := self.view.work_for(output)) is None:
            self.follow_subject()
        return work

    def text_to_copy(self) -> str:
        return self.view.whole_line

    def action_stream(self, step: int) -> None:
        streams = list(Stream)
        self._stream = streams[(streams.index(self._stream) + step) % len(streams)]
        self.read_again()

    def action_context(self) -> None:
        self.view.show_context()


def _shortened(text: str, room: int) -> str:
    """Cut the middle out of the text, since a path says most at its end."""
    if len(text) <= room:
        return text
    return text[: room // 2] + "…" + text[len(text) - (room - 1) // 2 :] if room > 2 else ""
