"""The Output page: a job's output, error or event log, followed while the cursor is at its end."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.common.styled_text import Line, Span, joined
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes.job_page import StoryPane
from condor_tui.tui.panes.output.rows import Output, OutputReader, output_table
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.filterable_table import TableRequest
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import width_of
from condor_tui.tui.widgets.table import Table
from scheduler_core.model import Job
from scheduler_core.pools.pool import Stream

#: The table's gutter and scrollbar.
_MARGINS = 3
_SIDEWAYS_STEP = 16


class OutputPane(StoryPane[Output]):
    TITLE = BINDING_GROUP_TITLE = "Output"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "stream(1)", "output, error or event log", "logs.next", bar="next file"),
        key("shift+tab", "stream(-1)", "the previous of those", "logs.previous"),
        key("w", "wrap", "wrap long lines, or cut them", "logs.wrap", bar="wrap"),
        key("right", "sideways(1)", "scroll cut lines to the right", "logs.right"),
        key("left", "sideways(-1)", "scroll them back", "logs.left"),
        key("enter", "context", "show a line that was found among the others", "logs.context"),
    ]
    FILTER_HINT = "words in a line"

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.table = Table(has_titles=False)
        self._stream = Stream.OUTPUT
        self._left: int | None = None
        self._built_from: object = None

    @property
    def wants_news(self) -> bool:
        """Scrolling back pauses, so that what is being read stays where it is."""
        return self.table.cursor >= len(self.table.table_data.rows) - 1

    @property
    def caption(self) -> Line:
        return self.table.table_data.caption

    def looker(self, pool_state: PoolState) -> Callable[[PoolState, Job], Output]:
        reader = OutputReader(pool_state.pool, self._stream)
        return lambda _, job: reader.read(job)

    def subheading(self) -> Line:
        tabs = [[(f"[{s}]", "key") if s is self._stream else (f" {s} ", "muted")] for s in Stream]
        state: Span = (f"‖ paused; {key_for('table.last')} follows", "warning")
        if self.wants_news:
            state = ("● following", "good")
        line = joined([joined(tabs, ""), [state]], "  ")
        if self.seen is None:
            return line
        is_stuck = bool(self.seen.trouble and self.seen.lines)
        text = f"✗ {self.seen.trouble}" if is_stuck else self.seen.about
        return [
            *line,
            ("  ", ""),
            (
                _shortened(text, self.size.width - width_of(line) - 4),
                "bad" if is_stuck else "muted",
            ),
        ]

    def prepare(self, request: TableRequest) -> Callable[[], TableData] | None:
        output = self.seen or Output(trouble="" if self.problem else "Reading…")
        width, left = max(10, self.screen.size.width - _MARGINS), self._left
        inputs = (output.lines, output.trouble, request.filter, width, left)
        if inputs == self._built_from and self.table.table_data.rows:
            self.show_heading()
            return None
        self._built_from = inputs
        return lambda: output_table(output, request.filter, width=width, left=left)

    def show_table(self, table_data: TableData) -> None:
        follows = self.wants_news and self._wanted_row is None
        super().show_table(table_data)
        if follows:
            self.table.action_last()
            self.show_heading()

    def on_table_moved(self) -> None:
        self.show_heading()

    def on_resize(self) -> None:
        self.rebuild()

    def text_to_copy(self) -> str:
        """The whole line, even if it is wrapped."""
        place = (
            self.table.row.id[0]
            if self.table.row and isinstance(self.table.row.id, tuple)
            else None
        )
        return dict(self.seen.lines).get(place, "") if self.seen and place is not None else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "output" or (action == "sideways" and (self._left is None or self.is_typing)):
            return False
        return super().check_action(action, parameters)

    def action_stream(self, step: int) -> None:
        streams = list(Stream)
        self._stream = streams[(streams.index(self._stream) + step) % len(streams)]
        self.begin_again()
        if self.pool_state:
            self.show_reading(self.pool_state)

    def action_wrap(self) -> None:
        self._left = 0 if self._left is None else None
        self._stay_on_line()

    def action_sideways(self, step: int) -> None:
        self._left = max(0, (self._left or 0) + step * _SIDEWAYS_STEP)
        self.rebuild()

    def action_context(self) -> None:
        if not self.handle_enter() and (row := self.table.row) and self.clear_filter():
            self._built_from = None
            self.go_to(row.id)

    def _stay_on_line(self) -> None:
        row = None if self.wants_news else self.table.row
        self.go_to((row.id[0], 0) if row and isinstance(row.id, tuple) else None)


def _shortened(text: str, room: int) -> str:
    """In its middle, since a path says most at its end."""
    if len(text) <= room:
        return text
    return text[: room // 2] + "…" + text[len(text) - (room - 1) // 2 :] if room > 2 else ""
