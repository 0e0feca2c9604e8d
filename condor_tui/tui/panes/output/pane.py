"""The Output page: a job's output, error or event log, followed while the cursor is at its end."""

from collections.abc import Callable
from typing import Any

from condor_tui.common.styled_text import Line, Span, joined
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import TableRequest, TableWork
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.job_page import JobPage
from condor_tui.tui.panes.output.rows import Output, OutputReader, output_table
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import width_of
from scheduler_core.model import Job
from scheduler_core.pools.pool import Stream

#: The table's gutter and scrollbar.
_MARGINS = 3
_SIDEWAYS_STEP = 16


class OutputPane(JobPage[Output]):
    BINDINGS = key_list(
        job_keys.timeline,
        key("tab", "stream(1)", "output, error or event log", "logs.next", bar="next file"),
        key("shift+tab", "stream(-1)", "the previous of those", "logs.previous"),
        key("w", "wrap", "wrap long lines, or cut them", "logs.wrap", bar="wrap"),
        key("right", "sideways(1)", "scroll cut lines to the right", "logs.right"),
        key("left", "sideways(-1)", "scroll them back", "logs.left"),
        key("enter", "context", "show a line that was found among the others", "logs.context"),
    )
    FILTER_HINT = "words in a line"
    HAS_TITLES = False
    PAUSES_WHEN_SCROLLED_BACK = True

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.heading.add_class("unwrapped")
        self._stream = Stream.OUTPUT
        self._left: int | None = None
        self._built_from: object = None

    @property
    def _place(self) -> Any:
        """Where in the file the cursor's line is, or None."""
        row = self.table.row
        return row.id[0] if row and isinstance(row.id, tuple) else None

    def new_reader(self, pool_state: PoolState) -> Callable[[Job], Output]:
        return OutputReader(pool_state.pool, self._stream).read

    def subheading(self) -> Line:
        tabs = [[(f"[{s}]", "key") if s is self._stream else (f" {s} ", "muted")] for s in Stream]
        state: Span = (f"‖ paused; {key_for('table.last')} follows", "warning")
        if self.is_following:
            state = ("● following", "good")
        line = joined([joined(tabs, ""), [state]], "  ")
        if self.content is None:
            return line
        is_stuck = bool(self.content.problem and self.content.lines)
        text = f"✗ {self.content.problem}" if is_stuck else self.content.about
        text = _shortened(text, self.size.width - width_of(line) - 4)
        return [*line, ("  ", ""), (text, "bad" if is_stuck else "muted")]

    def prepare(self, request: TableRequest) -> TableWork | None:
        output = self.content or Output(problem="" if self.problem else "Reading…")
        width, left = max(10, self.screen.size.width - _MARGINS), self._left
        inputs = (output.lines, output.problem, request.filter, width, left)
        if inputs == self._built_from and self.table.table_data.rows:
            self.follow_subject()
            return None
        self._built_from = inputs
        return lambda: output_table(output, request.filter, width=width, left=left)

    def on_resize(self) -> None:
        self.view.rebuild()

    def text_to_copy(self) -> str:
        """The cursor's whole line, even if it is wrapped."""
        place = self._place
        return dict(self.content.lines).get(place, "") if self.content and place is not None else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "sideways":
            return self._left is not None and not self.view.is_typing
        return super().check_action(action, parameters)

    def action_stream(self, step: int) -> None:
        streams = list(Stream)
        self._stream = streams[(streams.index(self._stream) + step) % len(streams)]
        self.restart()
        if self.pool_state:
            self.show_state(self.pool_state)

    def action_wrap(self) -> None:
        self._left = 0 if self._left is None else None
        self.view.go_to(None if self.is_following or self._place is None else (self._place, 0))

    def action_sideways(self, step: int) -> None:
        self._left = max(0, (self._left or 0) + step * _SIDEWAYS_STEP)
        self.view.rebuild()

    def action_context(self) -> None:
        if not self.view.handle_enter() and (row := self.table.row) and self.view.clear_filter():
            self._built_from = None
            self.view.go_to(row.id)


def _shortened(text: str, room: int) -> str:
    """Cut the middle out of the text, since a path says most at its end."""
    if len(text) <= room:
        return text
    return text[: room // 2] + "…" + text[len(text) - (room - 1) // 2 :] if room > 2 else ""
