"""A grid of machines, as roomy as their number allows. It draws only the lines on screen."""

from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.color import Color
from textual.strip import Strip
from textual.widget import Widget

from condor_tui.common.styled_text import plain
from condor_tui.tui.panes.heat_map.tiles import HeatMapData, Mark, Tile
from condor_tui.tui.themes import legible_on
from condor_tui.tui.widgets.key_bar import MOVING, key, key_list
from condor_tui.tui.widgets.plain_text import clipped, rich_style, width_of
from condor_tui.tui.widgets.table import WHEEL_LINES, CursorMoved, DoubleClicked

_LONGEST_LABEL = 14
_ROOM_FOR_A_FIGURE = 11
_LEGEND_LINES = 2
_LEAST_ROOMY_WIDTH = 110


class _TileLayout(NamedTuple):
    tile_width: int
    tile_height: int
    #: Room for a machine's name in front of each line, where the tiles are too small for names.
    margin: int
    columns: int


class HeatMap(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = MOVING
    BINDINGS = key_list(
        key("left,h", "step(-1)", "left", "map.left"),
        key("right,l", "step(1)", "right", "map.right"),
        key("up,k", "move(-1)", "up", "map.up"),
        key("down,j", "move(1)", "down", "map.down"),
        key("pageup", "page(-1)", "a page up", "map.page-up"),
        key("pagedown", "page(1)", "a page down", "map.page-down"),
        key("home,g", "step(-1000000000)", "the first machine", "map.first"),
        key("end,G", "step(1000000000)", "the last machine", "map.last"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.heat = HeatMapData()
        self.empty = "Reading the pool…"
        self._cursor = self._top = 0
        self._grid = _TileLayout(1, 1, 0, 1)
        self._mark_styles: dict[Mark, Style] = {}

    @property
    def tile(self) -> Tile | None:
        return self.heat.tiles[self._cursor] if self.heat.tiles else None

    @property
    def _page(self) -> int:
        return max(1, (self.size.height - _LEGEND_LINES) // self._grid.tile_height)

    def show(self, heat: HeatMapData) -> None:
        """Show new tiles, and keep the cursor on its machine."""
        wanted = self.tile and self.tile.machine.name
        places = (i for i, tile in enumerate(heat.tiles) if tile.machine.name == wanted)
        self.heat, self._cursor = heat, next(places, self._cursor)
        self.on_resize()

    def on_resize(self) -> None:
        count, room = len(self.heat.tiles), self.size.width - 1
        label = min(_LONGEST_LABEL, max(map(len, self.heat.labels), default=0))
        choices = [
            (max(label, _ROOM_FOR_A_FIGURE) + 4, 3, 1),
            (label + 4, 1, 1),
            *((n, 1, label + 2) for n in (3, 2, 1)),
        ]
        grids = [_TileLayout(*each, max(1, (room - each[2]) // each[0])) for each in choices]
        lines = self.size.height - _LEGEND_LINES
        fitting = (grid for grid in grids if grid.columns * (lines // grid.tile_height) >= count)
        self._grid = next(fitting, grids[-1])
        self._go_to(self._cursor)

    def _go_to(self, index: int) -> None:
        count, columns = len(self.heat.tiles), self._grid.columns
        self._cursor = max(0, min(index, count - 1))
        row = self._cursor // columns
        top = max(min(self._top, row), row - self._page + 1)
        self._top = max(0, min(top, -(-count // columns) - self._page))
        self.refresh()
        self.post_message(CursorMoved())

    def action_step(self, tiles: int) -> None:
        self._go_to(self._cursor + tiles)

    def action_move(self, rows: int) -> None:
        columns = self._grid.columns
        row, column = divmod(self._cursor, columns)
        last = (len(self.heat.tiles) - 1) // columns
        self._go_to(max(0, min(row + rows, last)) * columns + column)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._page)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        grid = self._grid
        column, row = (event.x - grid.margin) // grid.tile_width, event.y - _LEGEND_LINES
        index = (self._top + row // grid.tile_height) * grid.columns + column
        if row >= 0 and 0 <= column < grid.columns and index < len(self.heat.tiles):
            self._go_to(index)
            if event.chain == 2:
                self.post_message(DoubleClicked())

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._mark_styles.clear()

    def _style_of(self, mark: Mark) -> Style:
        if self.app.no_color:
            return self.rich_style  # Bright marks would be drawn in reverse, and hide the cursor.
        if mark not in self._mark_styles:
            colours = self.app.theme_variables
            ground = Color.parse(colours["background"])
            tint = ground.blend(Color.parse(colours[mark.role]), mark.heat)
            ink, tint = legible_on(tint, colours)
            self._mark_styles[mark] = Style(color=ink.rich_color, bgcolor=tint.rich_color)
        return self._mark_styles[mark]

    def _plain(self, text: str, role: str = "muted") -> Segment:
        return Segment(text, self.rich_style + rich_style(self, role))

    def render_line(self, y: int) -> Strip:
        row, line = divmod(y - _LEGEND_LINES, self._grid.tile_height)
        if not self.heat.tiles:
            segments = [self._plain(f"  {self.empty}" if y == 1 else "")]
        elif y == 0:
            segments = self._legend()
        elif y == 1 and self._grid.tile_width == 1:
            column = self._grid.margin + self._cursor % self._grid.columns
            segments = [self._plain(" " * column + "▼", "key")]
        else:
            segments = self._row(self._top + row, line) if row >= 0 and line < 2 else []
        return Strip(segments).adjust_cell_length(self.size.width, self.rich_style)

    def _legend(self) -> list[Segment]:
        segments = []
        for marks, count in self.heat.legend:
            signs = [Segment(mark.sign, self._style_of(mark)) for mark in marks]
            if len(signs) > 1 and self.size.width < _LEAST_ROOMY_WIDTH:
                signs[1:-1] = [self._plain("–")]
            segments += [self._plain(" "), *signs]
            segments += [self._plain(f" {marks[0].meaning}: "), self._plain(f"{count:,} ", "")]
        return segments

    def _row(self, row: int, line: int) -> list[Segment]:
        grid, first = self._grid, row * self._grid.columns
        indexes = range(first, min(first + grid.columns, len(self.heat.tiles)))
        if not indexes:
            return []
        has_names = grid.margin == 1
        margin = "" if has_names else self._label(first, grid.margin - 2) + " "
        segments = [self._plain(f" {margin}", "key" if self._cursor in indexes else "muted")]
        for index in indexes:
            mark, is_here = self.heat.tiles[index].mark, index == self._cursor
            style = self._style_of(mark)
            if is_here:
                style = self.rich_style + Style(reverse=True, bold=True)
            lead = "▌" if is_here else " "
            if line:
                text = f"{lead}  {self.heat.figure(index)}".ljust(grid.tile_width)
                segments += [Segment(text[: grid.tile_width - 1], style), self._plain(" ")]
            elif has_names:
                text = f"{lead}{mark.sign} {self._label(index, grid.tile_width - 4)}"
                segments += [Segment(text, style), self._plain(" ")]
            else:
                text = f"{lead * (grid.tile_width > 1)}{mark.sign}".ljust(grid.tile_width)
                segments.append(Segment(text, style))
        return [*segments, *self._more(row)]

    def _more(self, row: int) -> list[Segment]:
        """An arrow, where there are machines above or below."""
        has_below = (row + 1) * self._grid.columns < len(self.heat.tiles)
        if row == self._top + self._page - 1 and has_below:
            return [self._plain("↓")]
        return [self._plain("↑")] if row == self._top > 0 else []

    def _label(self, index: int, width: int) -> str:
        name = self.heat.labels[index]
        # Machines differ by the numbers at the ends of their names.
        name = name if len(name) <= width or "." in name else "…" + name[len(name) - width + 1 :]
        text = plain(clipped(name, width))
        return text + " " * (width - width_of(text))
