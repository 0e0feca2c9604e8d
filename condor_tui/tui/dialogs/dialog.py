"""The frame that every dialog shares."""

from collections.abc import Callable
from typing import Any, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import AwaitMount, Widget

from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.key_bar import KeyBar, key, key_list
from condor_tui.tui.widgets.plain_text import PlainText, content

Answer = TypeVar("Answer")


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

    def complain(self, problem: str) -> None:
        self.problem_line.show([[(f"✗ {problem}", "bad")]])

    def set_title(self, title: str) -> None:
        self.frame.border_title = content(title)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (*self.body, KeyBar())

    def on_mount(self) -> None:
        if self.first_focus:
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
