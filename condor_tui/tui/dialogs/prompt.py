"""Asking for one line of text."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from condor_tui.tui.dialogs.dialog import Answer, Dialog
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.editor import ExpressionEditor, LineEditor
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import PlainText


class Prompt(Dialog[Answer]):
    """`read` makes the answer, or raises ValueError to say what is wrong. It runs off the loop."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "accept", "go on", "prompt.accept", bar="go on"),
    ]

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
        self._hint, self._read = hint, read
        self._editor = ExpressionEditor(text) if is_expression else LineEditor(text)
        self._problem = PlainText(classes="problem")
        self._lane = LatestTask(self)

    def compose_body(self) -> ComposeResult:
        yield PlainText([(self._hint, "muted")])
        yield self._editor
        yield self._problem

    def on_mount(self) -> None:
        self.set_focus(self._editor)

    def on_text_area_changed(self) -> None:
        self._problem.show([])

    def action_accept(self) -> None:
        self._editor.after_typing(self._submit)

    def _submit(self) -> None:
        text = self._editor.text
        self._problem.show([[("Working…", "muted")]])
        self._lane.run(lambda: self._read(text), self.finish, self._complain)

    def action_close(self) -> None:
        self._lane.cancel()
        super().action_close()

    def _complain(self, problem: str) -> None:
        self._problem.show([[(line, "bad")] for line in f"✗ {problem}".split("\n")])
