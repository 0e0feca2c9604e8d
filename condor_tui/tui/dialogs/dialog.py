"""The frame that every dialog shares, and the two basic ones: a text to read, and a prompt."""

from collections.abc import Callable, Sequence
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import AwaitMount, Widget

from condor_tui.common.styled_text import Line
from condor_tui.tui.runtime.tasks import Answer, LatestTask
from condor_tui.tui.widgets.editor import ExpressionEditor, LineEditor
from condor_tui.tui.widgets.key_bar import KeyBar, key, key_list
from condor_tui.tui.widgets.plain_text import PlainText, content

_LINES_OF_FRAME = 6


class Dialog(ModalScreen[Answer]):
    BINDINGS = key_list(key("escape", "close", "close the dialog", "dialog.close", bar="close"))
    #: Set this only where closing loses nothing: people also click to bring a window forward.
    CLOSES_ON_A_CLICK_OUTSIDE = False

    def __init__(self, title: str) -> None:
        super().__init__()
        self.frame = Vertical(classes="frame")
        #: What the frame holds, above the keys.
        self.body: list[Widget] = []
        self.first_focus: Widget | None = None
        #: Shown by the dialogs that can refuse what the user asked for.
        self.problem_line = PlainText(classes="problem")
        self.key_task = LatestTask(self)
        self.set_title(title)

    def show_problem(self, problem: str) -> None:
        self.problem_line.show([[(f"✗ {problem}", "bad")]])

    def set_title(self, title: str) -> None:
        self.frame.border_title = content(title)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (*self.body, KeyBar())

    def on_mount(self) -> None:
        self.set_focus(self.first_focus)

    def open(self, then: Callable[[Answer], Any]) -> AwaitMount:
        """Show the dialog. `then` is called only if the dialog closes with an answer."""
        return self.app.push_screen(self, lambda answer: None if answer is None else then(answer))

    def finish(self, answer: Answer | None = None) -> None:
        """Close with an answer. A second call does nothing: a key and a task may both make one."""
        if self.is_active:
            self.dismiss(answer)

    def on_click(self, event: events.Click) -> None:
        # The second half of a double click that opened the dialog must not close it.
        is_outside = event.chain == 1 and not self.frame.region.contains(*event.screen_offset)
        if is_outside and self.CLOSES_ON_A_CLICK_OUTSIDE:
            self.action_close()

    def action_close(self) -> None:
        self.finish()


class TextDialog(Dialog[None]):
    BINDINGS = key_list(
        key("q,question_mark,enter", "close", "close", "reader.close"),
        key("down,j", "scroll(1)", "down", "reader.down", bar="more"),
        key("up,k", "scroll(-1)", "up", "reader.up"),
        key("space", "scroll(10)", "further down", "reader.further"),
    )
    CLOSES_ON_A_CLICK_OUTSIDE = True

    def __init__(self, title: str, lines: Sequence[Line]) -> None:
        super().__init__(title)
        self._scroller = VerticalScroll(PlainText(*lines))
        self.body = [self._scroller]

    def on_resize(self) -> None:
        self._scroller.styles.max_height = self.size.height - _LINES_OF_FRAME
        self.call_after_refresh(self.refresh_bindings)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "scroll" or self._scroller.max_scroll_y > 0

    def action_scroll(self, lines: int) -> None:
        self._scroller.scroll_relative(y=lines, animate=False)


class Prompt(Dialog[Answer]):
    """Asks for a line. Off the loop, `read` makes the answer or raises ValueError to refuse it."""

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
        text = self._editor.text
        self.problem_line.show([[("Working…", "muted")]])
        self.key_task.run(lambda: self._read(text), self.finish, self.show_problem)

    def action_close(self) -> None:
        self.key_task.cancel()
        super().action_close()

    def show_problem(self, problem: str) -> None:
        self.problem_line.show([[(line, "bad")] for line in f"✗ {problem}".split("\n")])
