"""Boxes of text at fixed places, with a cursor that moves among those that lead somewhere."""

from collections.abc import Callable
from contextlib import suppress

from textual import events
from textual.content import Content
from textual.widget import Widget

from condor_tui.common.styled_text import Span
from condor_tui.tui.panes.overview.boxes import MARGIN, Box, RowsLink
from condor_tui.tui.widgets.key_bar import MOVING, key, key_list
from condor_tui.tui.widgets.plain_text import clipped, content, merged, width_of
from condor_tui.tui.widgets.table import DoubleClicked


class Dashboard(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = MOVING
    BINDINGS = key_list(
        key("up,k", "move(0, -1)", "up", "overview.up"),
        key("down,j", "move(0, 1)", "down", "overview.down"),
        key("left,h", "move(-1, 0)", "left", "overview.left"),
        key("right,l", "move(1, 0)", "right", "overview.right"),
    )

    def __init__(
        self, lay_out: Callable[[int, int], list[Box]], go_to: Callable[[int], object]
    ) -> None:
        """`lay_out` is given the width and the height, and `go_to` the time of a clicked point."""
        super().__init__()
        self._lay_out, self._go_to = lay_out, go_to
        self._boxes: list[Box] = []
        #: Where the user has put the cursor. Until then it is on the first box.
        self._chosen: RowsLink | None = None

    @property
    def _stops(self) -> list[Box]:
        return [box for box in self._boxes if box.link and box.y < self.size.height]

    @property
    def cursor(self) -> Box | None:
        chosen = [box for box in self._stops if box.link == self._chosen]
        return next(iter(chosen or self._stops), None)

    @property
    def chart(self) -> Box | None:
        """The chart that the cursor is on, or else the first."""
        return next((box for box in (self.cursor, *self._stops) if box and box.times), None)

    def lay_out(self) -> None:
        if self.size.width and (boxes := self._lay_out(*self.size)) != self._boxes:
            self._boxes = boxes
            self.refresh()

    def on_resize(self) -> None:
        self.lay_out()

    def _choose(self, box: Box) -> None:
        self._chosen = box.link
        self.refresh()

    def action_move(self, right: int, down: int) -> None:
        if (here := self.cursor) is None:
            return

        def is_that_way(box: Box) -> bool:
            shares_columns = box.x < here.x + here.width and here.x < box.x + box.width
            return (box.y - here.y) * down > 0 if shares_columns else (box.x - here.x) * right > 0

        def distance(box: Box) -> tuple[int, int]:
            across, along = abs(box.x - here.x), abs(box.y - here.y)
            return (along, across) if down else (across, along)

        with suppress(ValueError):
            self._choose(min(filter(is_that_way, self._stops), key=distance))

    def on_click(self, event: events.Click) -> None:
        for box in self._stops:
            if 0 <= event.x - box.x < box.width and 0 <= event.y - box.y < len(box.lines):
                self._choose(box)
                column = event.x - box.x - MARGIN
                if event.y > box.y and 0 <= column < len(box.times):
                    if time := box.times[column]:
                        self._go_to(time)
                elif event.chain == 2:
                    self.post_message(DoubleClicked())

    def render(self) -> Content:
        lines: list[list[Span]] = [[] for _ in range(self.size.height)]
        cursor = self.cursor
        for box in sorted(self._boxes, key=lambda box: box.x):
            mark = ("▌" if box is cursor else "").ljust(MARGIN)
            for line, text in zip(lines[box.y :], box.lines, strict=False):
                line += [(" " * (box.x - width_of(line)), ""), (mark, "accent")]
                line += clipped(text, box.width - MARGIN)
        return Content("\n").join(content(merged(line)) for line in lines)
