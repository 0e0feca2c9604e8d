"""The frame that every dialog shares."""

from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from condor_tui.tui.widgets.key_bar import KeyBar, key
from condor_tui.tui.widgets.plain_text import content

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "close", "close the dialog", "dialog.close", bar="close"),
    ]
    #: Only where nothing is lost by it, since people also click to bring a window forward.
    CLOSES_ON_A_CLICK_OUTSIDE = False

    def __init__(self, title: str) -> None:
        super().__init__()
        self.frame = Vertical(classes="frame")
        self.set_title(title)

    def set_title(self, title: str) -> None:
        self.frame.border_title = content(title)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.compose_body()
            yield KeyBar()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def finish(self, answer: Answer | None = None) -> None:
        """Safe to call twice, as a key and a background answer may both do."""
        if self.is_active:
            self.dismiss(answer)

    def on_click(self, event: events.Click) -> None:
        # The second half of a double click that opened the dialog must not close it.
        is_outside = event.chain == 1 and not self.frame.region.contains(*event.screen_offset)
        if is_outside and self.CLOSES_ON_A_CLICK_OUTSIDE:
            self.action_close()

    def action_close(self) -> None:
        self.finish()
