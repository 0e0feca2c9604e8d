"""Where a table's columns stand, and how a row's cells are set in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Line, Span
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.widgets.plain_text import clipped, width_of

GUTTER = 2
_LEAST_ROOMY_WIDTH = 100


class MeasuredCell(NamedTuple):
    """A cell, escaped and measured once, since measuring is most of the cost of a line."""

    spans: Sequence[Span]
    width: int

    @classmethod
    def of(cls, line: Line) -> "MeasuredCell":
        if not line:
            return _BLANK
        if isinstance(line, str):
            return cls([(escape_controls(line), "")], width_of(line))
        return cls([(escape_controls(text), role) for text, role in line], width_of(line))


_BLANK = MeasuredCell((), 0)


@dataclass(frozen=True)
class ColumnLayout:
    #: The width of each column that there is room for, by its index.
    widths: dict[int, int] = field(default_factory=dict)
    gap: int = 1
    flush_right: frozenset[int] = frozenset()
    #: The table's width, less its scrollbar.
    line_width: int = 0

    @classmethod
    def fitted(cls, table_data: TableData, needed: Sequence[int], width: int) -> "ColumnLayout":
        wide, tight = (_fit_widths(table_data, needed, width - GUTTER, gap) for gap in (2, 1))
        is_roomy = len(wide) == len(tight) or width >= _LEAST_ROOMY_WIDTH
        numeric = frozenset(i for i, column in enumerate(table_data.columns) if column.is_numeric)
        return cls(wide if is_roomy else tight, 2 if is_roomy else 1, numeric, max(0, width - 1))

    def column_at(self, x: int) -> tuple[int | None, int]:
        """The column's index, and how far into it `x` is."""
        x -= GUTTER
        for index, width in self.widths.items():
            if x < width + self.gap:
                return index, x
            x -= width + self.gap
        return None, x

    def line(self, gutter: Sequence[Span], cells: Sequence[MeasuredCell]) -> list[Span]:
        """Set the cells in their columns, on a line that is exactly `line_width` wide."""
        line, padding, left = list(gutter), 0, self.line_width - GUTTER
        for index, width in self.widths.items():
            spans, used = cells[index]
            if used > width:
                spans, used = MeasuredCell.of(clipped(spans, width))
            if used:
                padding += width - used if index in self.flush_right else 0
                line += [(" " * padding, ""), *spans]
                left, padding = left - padding - used, 0
            padding += self.gap + (0 if used and index in self.flush_right else width - used)
        if left < 0:
            line = clipped(line, self.line_width)
            left = self.line_width - width_of(line)
        return [*line, (" " * left, "")]


def _fit_widths(table: TableData, needed: Sequence[int], room: int, gap: int) -> dict[int, int]:
    columns, sorted_by = table.columns, table.order and table.order.title
    wanted = {i: min(needed[i], column.widest) for i, column in enumerate(columns) if needed[i]}
    widths = {i: min(width, columns[i].narrowest or width) for i, width in wanted.items()}

    def spare() -> int:
        return room - 1 - sum(widths.values()) - gap * (len(widths) - 1)

    for i in sorted(widths, key=lambda i: -columns[i].expendable):
        if spare() < 0 and columns[i].expendable and columns[i].title != sorted_by:
            del widths[i]
    while spare() < 0 and max(widths.values(), default=0) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1
    while spare() > 0 and (short := [i for i in widths if widths[i] < wanted[i]]):
        for i in short[: spare()]:
            widths[i] += 1
    return widths
