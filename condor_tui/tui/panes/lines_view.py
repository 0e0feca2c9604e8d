"""What the Output and Log pages share: a file's lines, wrapped or cut, and searched."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from condor_tui.common.styled_text import Span
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.table.table_data import TableData, TableRequest, TableWork
from condor_tui.tui.data.table.text_lines import Output, output_table
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.table import Table

#: The table's gutter and scrollbar.
_MARGINS = 3
_SIDEWAYS_STEP = 16
CONTEXT_KEY = key("enter", "context", "show a line that was found among the others", "logs.context")


class LinesView(FilterableTable):
    BINDINGS = key_list(
        key("w", "wrap", "wrap long lines, or cut them", "logs.wrap", bar="wrap"),
        key("right", "sideways(1)", "scroll cut lines to the right", "logs.right"),
        key("left", "sideways(-1)", "scroll them back", "logs.left"),
    )

    def __init__(
        self, prepare: Callable[[TableRequest], TableWork | None], show: Callable[[TableData], None]
    ) -> None:
        super().__init__(prepare, show, hint="words in a line", has_titles=False)
        self._output = Output()
        self._left: int | None = None
        self._built_from: object = None

    @property
    def place(self) -> Hashable | None:
        """Where in the file the cursor's line is."""
        row = self.table.row
        return row.id[0] if row and isinstance(row.id, tuple) else None

    @property
    def whole_line(self) -> str:
        """The cursor's line, even if it is wrapped."""
        return dict(self._output.lines).get(self.place, "")

    def work_for(self, output: Output) -> TableWork | None:
        """None if the table would be the one that is shown."""
        width, self._output = max(10, self.screen.size.width - _MARGINS), output
        inputs = (output.lines, output.problem, self.filter, width, self._left)
        if inputs == self._built_from and self.table.table_data.rows:
            return None
        self._built_from = inputs
        return partial(output_table, output, self.filter, width=width, left=self._left)

    def show_context(self) -> None:
        if not self.handle_enter() and (row := self.table.row) and self.clear_filter():
            self._built_from = None
            self.go_to(row.id)

    def on_resize(self) -> None:
        self.rebuild()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "sideways":
            return self._left is not None and not self.is_typing
        return super().check_action(action, parameters)

    def action_wrap(self) -> None:
        self._left = 0 if self._left is None else None
        is_at_end = self.table.cursor >= len(self.table.table_data.rows) - 1
        self.go_to(None if is_at_end else (self.place, 0))

    def action_sideways(self, step: int) -> None:
        self._left = max(0, (self._left or 0) + step * _SIDEWAYS_STEP)
        self.rebuild()


LINES_FOCUS_CHAINS = [(FilterableTable, LinesView, Table)]


def tab_line(names: Sequence[str], chosen: str) -> list[Span]:
    """The files that Tab leads to."""
    return [(f"[{each}]", "key") if each == chosen else (f" {each} ", "muted") for each in names]


def following_sign(*, is_following: bool) -> list[Span]:
    paused = (f"‖ paused; {key_for('table.last')} follows", "warning")
    return [("● following", "good") if is_following else paused]
