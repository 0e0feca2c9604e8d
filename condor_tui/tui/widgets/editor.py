"""Where text is typed."""

import asyncio
from collections.abc import Iterable

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input, TextArea
from textual.widgets.text_area import Selection

from condor_tui.common.highlighting import coloured
from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Span
from condor_tui.tui.widgets.key_bar import types_text
from condor_tui.tui.widgets.plain_text import rich_style

# The editor handles every span of a wrapped line again for each row that it draws.
_LONGEST_COLOURED = 3000


async def edit_in_order(box: Widget, keys: Iterable[BindingType], event: events.Key) -> None:
    """Run a key such as Backspace at once. Textual would run it after the letters that follow."""
    for binding in () if event.is_printable else Binding.make_bindings(keys):
        if binding.key == event.key and await box.app.run_action(binding.action, box):
            event.stop()


async def finish_typing(box: Widget | None) -> None:
    """Wait until a text box has taken in its queued letters, which a binding would overtake."""
    has_all = asyncio.Event()
    if isinstance(box, TextArea | Input) and box.call_later(has_all.set):
        while box.is_running and not has_all.is_set():
            await asyncio.sleep(0)


class LineEditor(TextArea):
    """An editor of a single line, which wraps. The widget that shows it binds Enter."""

    def __init__(self, text: str = "", *, placeholder: str = "") -> None:
        super().__init__(text, compact=True, highlight_cursor_line=False, placeholder=placeholder)
        # A blinking cursor would keep an idle screen sending.
        self.cursor_blink = False

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    async def on_key(self, event: events.Key) -> None:
        await edit_in_order(self, TextArea.BINDINGS, event)

    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        return types_text(key)

    def set_text(self, text: str) -> None:
        """Replace the text and post no Changed message, since nobody typed it."""
        with self.prevent(TextArea.Changed):
            self.load_text(text)
        self.selection = Selection.cursor(self.document.end)

    def spans(self, line: str) -> tuple[Span, ...]:
        return ((line, ""),)

    def get_line(self, line_index: int) -> Text:
        line = self.spans(self.document.get_line(line_index))
        parts = [(escape_controls(text), rich_style(self, role)) for text, role in line]
        return Text.assemble(*parts, end="", no_wrap=True)


class ExpressionEditor(LineEditor):
    def spans(self, line: str) -> tuple[Span, ...]:
        return coloured(line) if len(line) <= _LONGEST_COLOURED else super().spans(line)

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)
