"""The debugger's editor, with completion and history."""

from functools import partial

from textual.widgets.text_area import Selection

from condor_tui.common.highlighting import completions
from condor_tui.common.styled_text import Line, joined
from condor_tui.settings.debugger_history import load_expressions, save_expression
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.editor import ExpressionEditor
from condor_tui.tui.widgets.key_bar import key, key_list
from scheduler_core.classad import ClassAd

_MOST_COMPLETIONS_SHOWN = 20


class ExpressionBox(ExpressionEditor):
    BINDINGS = key_list(
        key("enter", "finish", "stop typing", "expression.finish", bar="done"),
        key("tab", "complete", "complete the name", "expression.complete", bar="complete"),
        key("ctrl+p", "recall(-1)", "an earlier expression", "expression.earlier", bar="earlier"),
        key("ctrl+n", "recall(1)", "a later expression", "expression.later", bar="later"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.match_cursor_bracket = False
        self.my: ClassAd | None = None
        self.target: ClassAd | None = None
        self._past: list[str] = []
        self._place: int | None = None
        self._file_task = LatestTask(self, reads_pool=False)
        #: The text that the last Tab left, and the completions that further Tabs cycle through.
        self._cycle: tuple[str, list[str]] | None = None

    def on_mount(self) -> None:
        self._file_task.run(load_expressions, self._add_earlier, supersede=False)

    def _add_earlier(self, texts: list[str]) -> None:
        self._past = [*(text for text in texts if text not in self._past), *self._past]
        self._place = None

    def _choices(self) -> tuple[str, list[str]]:
        """The text to replace, and what may replace it, the next one first."""
        if self._cycle and self._cycle[0] == self.before_cursor:
            names = self._cycle[1]
            return names[0], [*names[1:], names[0]]
        stem, names = completions(self.before_cursor, self.my, self.target)
        return stem, sorted(names, key=lambda name: name == stem)

    @property
    def hint(self) -> Line:
        stem, names = self._choices() if self.has_focus else ("", [])
        if names in ([], [stem]):
            return ""
        others = [[(name, "muted")] for name in names[1:_MOST_COMPLETIONS_SHOWN]]
        return joined([[("Tab", "key")], names[0], *others], "  ")

    def action_complete(self) -> None:
        stem, names = self._choices()
        if names:
            row, column = self.cursor_location
            start = (row, column - len(stem))
            self.replace(names[0], start, (row, column), maintain_selection_offset=False)
            self._cycle = None if names[0].endswith(".") else (self.before_cursor, names)

    def remember(self) -> None:
        if self.text.strip():
            self._past = [*(text for text in self._past if text != self.text), self.text]
        self._place = None

    def action_recall(self, step: int) -> None:
        if self._place is None or self._past[self._place] != self.text:
            self.remember()
            self._place = len(self._past) - bool(self.text.strip())
        if self._past:
            self._place = max(0, min(self._place + step, len(self._past) - 1))
            self.load_text(self._past[self._place])
            self.move_cursor(self.document.end)
        else:
            self._place = None

    def action_finish(self) -> None:
        self.screen.focus_next("Table")

    def point_at(self, span: tuple[int, int] | None) -> None:
        """Show where a step stands in the text. Editing then begins at its end."""
        if span and self.document.line_count == 1:
            self.selection = Selection((0, span[0]), (0, span[1]))
        else:
            self.selection = Selection.cursor(self.document.end)
            self.scroll_home(animate=False)

    def on_focus(self) -> None:
        self.match_cursor_bracket = True

    def on_blur(self) -> None:
        self.match_cursor_bracket = False
        self.remember()
        if self.text.strip():
            save = partial(save_expression, self.text)
            self._file_task.run(save, lambda _: None, supersede=False)
