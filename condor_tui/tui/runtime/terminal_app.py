"""The base class of the app: what needs the private parts of Textual's `App`."""

from collections.abc import Sequence
from typing import Any

from textual import events
from textual.app import App
from textual.filter import LineFilter
from textual.screen import Screen

from condor_tui.tui.runtime.ascii_fallback import AsciiOnly, clipboard_request, takes_only_ascii
from condor_tui.tui.runtime.changed_cells import ChangedCellsUpdate, ShownCells, Update
from condor_tui.tui.runtime.key_priority import KeyPriorityDriver


class TerminalApp(App[None]):
    """Puts keys before background work, and writes only the cells that changed."""

    def __init__(self) -> None:
        self._ascii_filters = [AsciiOnly()] if takes_only_ascii() else []
        self._shown = ShownCells()
        super().__init__(driver_class=KeyPriorityDriver)

    @property
    def shows_recording(self) -> bool:
        """If so, an attribute that was not fetched is missing for good, and no fault of ours."""
        return False

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown) and not event.is_forwarded:
            # Textual would let a key overtake the answer of a dialog that has just closed.
            await self._flush_next_callbacks()
        await super().on_event(event)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii_filters]

    def _display(self, screen: Screen[Any], renderable: Any) -> None:
        if isinstance(renderable, Update):
            renderable = ChangedCellsUpdate(
                renderable, self._shown, no_color=self.no_color, is_dark=self.current_theme.dark
            )
        super()._display(screen, renderable)

    def on_resize(self) -> None:
        self.action_redraw()

    def action_redraw(self) -> None:
        self._shown.forget()
        self.refresh()

    def copy_to_clipboard(self, text: str) -> None:
        self._clipboard = text
        if self._driver:
            self._driver.write(clipboard_request(text))
