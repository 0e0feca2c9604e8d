"""The one table. It formats only the lines on screen, so its cost does not depend on its length."""

import textwrap
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from condor_tui.common.styled_text import Span, spans
from condor_tui.tui.data.table.table_data import Row, TableData
from condor_tui.tui.widgets.column_layout import GUTTER, ColumnLayout, MeasuredCell
from condor_tui.tui.widgets.key_bar import MOVING, key, key_list
from condor_tui.tui.widgets.plain_text import clipped, merged, rich_style

WHEEL_LINES = 3
_MOST_CACHED_LINES = 500


class CursorMoved(Message):
    """The cursor of a table or a map is on another item."""


class DoubleClicked(Message):
    pass


class Table(Widget, can_focus=True):
    """The cursor and the marks belong to ids, so they stay with their rows as tables change."""

    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = MOVING
    BINDINGS = key_list(
        key("up,k", "move(-1)", "up", "table.up"),
        key("down,j", "move(1)", "down", "table.down"),
        key("pageup", "page(-1)", "a page up", "table.page-up"),
        key("pagedown", "page(1)", "a page down", "table.page-down"),
        key("home,g", "first", "the first row", "table.first"),
        key("end,G", "last", "the last row", "table.last"),
        key("left", "fold", "fold, or go to the parent", "table.fold"),
        key("right", "unfold", "unfold", "table.unfold"),
    )

    @dataclass
    class FoldWanted(Message):
        row_id: Hashable
        is_open: bool

    @dataclass
    class SortWanted(Message):
        title: str

    def __init__(self, *, has_titles: bool = True, fits_rows: bool = False) -> None:
        super().__init__(classes="fitted" if fits_rows else None)
        self._fits_rows = fits_rows
        self.table_data = TableData(empty="Reading the pool…")
        self.marks: set[Any] = set()
        self.cursor = 0
        #: The row that the cursor goes back to once a table has it again, and its line on screen.
        self.awaited: tuple[Row[Any], int] | None = None
        self._now = 0.0
        self._top = 0
        self._title_lines = int(has_titles)
        # Columns only grow while the table keeps its shape, so that they do not shift in scrolling.
        self._needed: list[int] = []
        self._column_layout = ColumnLayout()
        #: The size that the columns were fitted to. Textual works out `size` afresh at each use.
        self._fitted_size = Size()
        self._cells: dict[int, list[MeasuredCell]] = {}
        #: The drawn rows, by a row's index and whether it has the cursor.
        self._lines: dict[tuple[int, bool], list[Segment]] = {}
        #: What Textual was last given for each line of the widget.
        self._painted: dict[int, list[Segment]] = {}
        self._role_styles: dict[tuple[str, bool], Style] = {}

    @property
    def row(self) -> Row[Any] | None:
        return self.table_data.rows[self.cursor] if self.table_data.rows else None

    @property
    def sortable_titles(self) -> list[str]:
        """The sortable columns that have anything to show, even if there is no room for them."""
        columns = zip(self.table_data.columns, self._needed, strict=True)
        return [column.title for column, width in columns if width and column.sort_key]

    @property
    def _page(self) -> int:
        return max(1, self.size.height - self._title_lines)

    def show(
        self, table_data: TableData, *, go_to: Hashable | None = None, afresh: bool = False
    ) -> None:
        """Show new rows. With `afresh` they are unrelated to the last, and the cursor resets."""
        before, line = self.row, self.cursor - self._top
        if afresh or go_to is not None:
            self.awaited = None
        awaited, line = self.awaited or (None, line)
        if afresh or table_data.shape != self.table_data.shape:
            self._needed = [0] * len(table_data.columns)
        widths = zip(table_data.columns, self._needed, strict=True)
        self._needed = [0 if column.is_transient else width for column, width in widths]
        self.table_data = table_data
        rows = () if afresh else filter(None, (awaited, before))
        wanted = [go_to, *(each for row in rows for each in (row.id, *row.members[:1]))]
        ids = dict.fromkeys(each for each in wanted if each is not None)
        places = (table_data.position(each, self.cursor) for each in ids)
        found = (index for index in places if index is not None)
        nearest = 0 if afresh else max(0, min(self.cursor, len(table_data.rows) - 1))
        self.cursor = next(found, nearest)
        self._top = 0 if afresh else self.cursor - line
        if awaited and self.row and self.row.id == awaited.id:
            self.awaited = None
        self._cells.clear()
        if self._fits_rows:
            self.styles.height = max(2, len(table_data.rows) + self._title_lines)
        self.redraw()
        if afresh or (before and before.id) != (self.row and self.row.id):
            self._post_moved()

    def keep_place(self) -> None:
        """Keep the cursor for its row, even through tables that lack it, until it is moved."""
        if self.row and not self.awaited:
            self.awaited = self.row, self.cursor - self._top

    def width_of_column(self, index: int) -> int:
        return self._column_layout.widths.get(index, 0)

    def set_time(self, now: float) -> None:
        if now != self._now:
            self._now = now
            self._cells.clear()
            self.redraw()

    def _refresh_lines(self, lines: Iterable[int]) -> None:
        for y in lines:
            self.refresh(Region(0, y, self.size.width, 1))

    def redraw(self) -> None:
        self._lines.clear()
        self._settle()
        # A refresh of the pool changes few lines, and painting one costs more than comparing it.
        height = self._fitted_size.height
        changed = [y for y in range(height) if self._segments_at(y) != self._painted.get(y)]
        if len(changed) * 2 >= height:
            self.refresh()
        else:
            self._refresh_lines(changed)

    def move_to(self, index: int) -> None:
        before, top, self.awaited = self.cursor, self._top, None
        self.cursor = max(0, min(index, len(self.table_data.rows) - 1))
        if self.cursor == before:
            return
        self._scroll_to_cursor()
        if self._top == top:
            self._refresh_lines(row - top + self._title_lines for row in (before, self.cursor))
        else:
            self._settle()
            self.refresh()
        self._post_moved()

    def _post_moved(self) -> None:
        # Textual stops a message at its sender, which would be the parent that called `show`.
        self.post_message(CursorMoved().set_sender(self))

    def toggle_marks(self, members: Sequence[Any]) -> None:
        if self.marks.issuperset(members):
            self.marks.difference_update(members)
        else:
            self.marks.update(members)
        self.redraw()

    def action_move(self, lines: int) -> None:
        self.move_to(self.cursor + lines)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._page)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(len(self.table_data.rows))

    def action_fold(self) -> None:
        if (row := self.row) is None:
            return
        if row.children and self.table_data.folds.is_open(row.id):
            self.post_message(self.FoldWanted(row.id, is_open=False))
        elif (parent := self.table_data.parent(self.cursor)) is not None:
            self.move_to(parent)

    def action_unfold(self) -> None:
        if self.row and self.row.children:
            self.post_message(self.FoldWanted(self.row.id, is_open=True))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        column, x = self._column_layout.column_at(offset.x)
        if offset.y < self._title_lines:
            if column is not None and self.table_data.columns[column].sort_key:
                self.post_message(self.SortWanted(self.table_data.columns[column].title))
            return
        index = self._top + offset.y - self._title_lines
        if index >= len(self.table_data.rows):
            return
        self.move_to(index)
        row = self.table_data.rows[index]
        if row.children and column == 0 and 0 <= x < len(self.table_data.guide(index)):
            self.post_message(self.FoldWanted(row.id, not self.table_data.folds.is_open(row.id)))
        elif event.chain == 2:
            self.post_message(DoubleClicked())

    def on_resize(self) -> None:
        if self.size != self._fitted_size:
            self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._role_styles.clear()
        self._lines.clear()

    def _scroll_to_cursor(self) -> None:
        top = max(min(self._top, self.cursor), self.cursor - self._page + 1)
        self._top = max(0, min(top, len(self.table_data.rows) - self._page))

    def _settle(self) -> None:
        """Bring the cursor into view, and fit the columns to the rows that are then seen."""
        self._fitted_size = self.size
        if not self._fitted_size.height:
            return
        self._scroll_to_cursor()
        if len(self._cells) > _MOST_CACHED_LINES:
            self._cells.clear()
            self._lines.clear()
        for index in range(self._top, min(self._top + self._page, len(self.table_data.rows))):
            self._cells_of(index)
        # A column that has had nothing to show takes no room.
        needed = [
            width and max(width, len(title) * self._title_lines)
            for width, title in zip(self._needed, self._titles(), strict=True)
        ]
        layout = ColumnLayout.fitted(self.table_data, needed, self.size.width)
        if layout != self._column_layout:
            self._column_layout = layout
            self._lines.clear()

    def _titles(self) -> list[str]:
        order = self.table_data.order
        arrow = {order.title: "▼" if order.is_descending else "▲"} if order else {}
        return [column.title + arrow.get(column.title, "") for column in self.table_data.columns]

    def _cells_of(self, index: int) -> list[MeasuredCell]:
        if index not in self._cells:
            item = self.table_data.rows[index].item
            lines = [column.cell(item, self._now) for column in self.table_data.columns]
            lines[0] = [(self.table_data.guide(index), "muted"), *spans(lines[0])]
            self._cells[index] = cells = list(map(MeasuredCell.of, lines))
            self._needed = list(map(max, self._needed, [cell.width for cell in cells]))
        return self._cells[index]

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual paints a resized widget before it tells it.
        if self.size != self._fitted_size:
            self._settle()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        self._painted[y] = segments = self._segments_at(y)
        return Strip(segments, self._fitted_size.width)

    def _segments_at(self, y: int) -> list[Segment]:
        width, index = self._fitted_size.width, self._top + y - self._title_lines
        if not self.table_data.rows:
            line = [(" " * GUTTER + text, "muted") for text in self._empty_lines()[y : y + 1]]
            return self._padded(self._segments(clipped(line, width)))
        if y < self._title_lines:
            return self._padded(self._title_segments())
        if index >= len(self.table_data.rows):
            return self._padded([])
        look = index, index == self.cursor
        if look not in self._lines:
            self._lines[look] = self._row_segments(*look)
        return [*self._lines[look], self._scrollbar(y - self._title_lines)]

    def _empty_lines(self) -> list[str]:
        width = max(1, self._fitted_size.width - 2 * GUTTER)
        wrapped = (textwrap.wrap(each, width) or [""] for each in self.table_data.empty.split("\n"))
        return ["", *(line for lines in wrapped for line in lines)]

    def _title_segments(self) -> list[Segment]:
        titles = [[(title, "key" if title[-1:] in "▲▼" else "muted")] for title in self._titles()]
        line = self._column_layout.line([(" " * GUTTER, "")], list(map(MeasuredCell.of, titles)))
        return list(Segment.apply_style(self._segments(line), post_style=Style(bold=True)))

    def _row_segments(self, index: int, has_cursor: bool) -> list[Segment]:
        members, mark = self.table_data.rows[index].members, " "
        if self.marks and not self.marks.isdisjoint(members):
            mark = "◆" if self.marks.issuperset(members) else "◇"
        gutter = [("▌" if has_cursor else " ", "accent"), (mark, "warning")]
        return self._segments(self._column_layout.line(gutter, self._cells_of(index)), has_cursor)

    def _scrollbar(self, line: int) -> Segment:
        count = len(self.table_data.rows)
        page = max(1, self._fitted_size.height - self._title_lines)
        length = max(1, page * page // count)
        start = round((page - length) * self._top / (count - page)) if count > page else page
        return Segment("▐" if start <= line < start + length else " ", self._style_of("muted"))

    def _style_of(self, role: str, has_cursor: bool = False) -> Style:
        if (role, has_cursor) not in self._role_styles:
            cursor = Style(bgcolor=self.app.theme_variables["cursor"]) if has_cursor else None
            self._role_styles[role, has_cursor] = self.rich_style + rich_style(self, role) + cursor
        return self._role_styles[role, has_cursor]

    def _segments(self, line: Iterable[Span], has_cursor: bool = False) -> list[Segment]:
        return [Segment(text, self._style_of(role, has_cursor)) for text, role in merged(line)]

    def _padded(self, segments: list[Segment]) -> list[Segment]:
        return Segment.adjust_line_length(segments, self._fitted_size.width, self._style_of(""))
