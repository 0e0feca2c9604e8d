"""Asking for one line of text."""

from collections.abc import Callable

from condor_tui.tui.dialogs.dialog import Answer, Dialog
from condor_tui.tui.widgets.editor import ExpressionEditor, LineEditor
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText


class Prompt(Dialog[Answer]):
    """`read` makes the answer, or raises ValueError to say what is wrong. It runs off the loop."""

    BINDINGS = key_list(key("enter", "accept", "go on", "prompt.accept", bar="go on"))

    def __init__(
        self,
        title: str,
        hint: str,
        read: Callable[[str], Answer],
        text: str = "",
        *,
        is_expression: bool = True,
    ) -> None:
        super().__init__(title)
        self._read = read
        self._editor = ExpressionEditor(text) if is_expression else LineEditor(text)
        self.body = [PlainText([(hint, "muted")]), self._editor, self.problem_line]
        self.first_focus = self._editor

    def on_text_area_changed(self) -> None:
        self.problem_line.show([])

    def action_accept(self) -> None:
        self._editor.after_typing(self._submit)

    def _submit(self) -> None:
        text = self._editor.text
        self.problem_line.show([[("Working…", "muted")]])
        self.key_task.run(lambda: self._read(text), self.finish, self.complain)

    def action_close(self) -> None:
        self.key_task.cancel()
        super().action_close()

    def complain(self, problem: str) -> None:
        self.problem_line.show([[(line, "bad")] for line in f"✗ {problem}".split("\n")])
