"""A dialog that is only read."""

from collections.abc import Sequence

from textual.containers import VerticalScroll

from condor_tui.common.styled_text import Line
from condor_tui.tui.dialogs.dialog import Dialog
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText

_LINES_OF_FRAME = 6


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
