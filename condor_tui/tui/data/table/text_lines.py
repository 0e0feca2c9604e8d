"""The lines of a file as a table, wrapped or cut, with the words of a search marked."""

import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import chop_cells

from condor_tui.columns.column import Column
from condor_tui.common.styled_text import Line, Span
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.model import units
from scheduler_core.support.cancel import cancellable

MOST_LINES = 10_000
_UNLIMITED = 10**6


@dataclass(frozen=True)
class Output:
    #: The lines, each with its place in the file, which stays the same as the file grows.
    lines: Sequence[tuple[Hashable, str]] = ()
    #: Where the file comes from, and notes on it, such as its size.
    about: str = ""
    #: Why there is nothing, or nothing new.
    problem: str = ""
    #: The places of the lines that tell of an error.
    errors: Collection[Hashable] = ()


def _highlighted(text: str, words: Sequence[str], role: str) -> Line:
    if not words:
        return [(text, role)]
    parts = re.split(f"({'|'.join(map(re.escape, words))})", text, flags=re.IGNORECASE)
    return [(part, "key" if i % 2 else role) for i, part in enumerate(parts)]


def _wrapped(text: str, width: int) -> Iterator[str]:
    """Wrap a line, in blocks that can be cancelled, since one line may be the whole file."""
    if len(text) * (1 if text.isascii() else 2) <= width:
        yield text
        return
    for start in cancellable(range(0, len(text), 100 * width), 1):
        yield from chop_cells(text[start : start + 100 * width], width)


def output_table(output: Output, wanted: Filter, *, width: int, left: int | None) -> TableData:
    """`left` is how far the table is scrolled sideways; None wraps the lines."""
    lines = wanted.keep(output.lines, lambda line: line[1].lower())
    rows = [
        Row((place, part), (piece, "bad" * (place in output.errors)))
        for place, text in cancellable(lines)
        for part, piece in enumerate(_wrapped(text, width) if left is None else [text])
    ]
    shown = slice(left or 0, (left or 0) + width + 1)
    total = units.pluralize(len(output.lines), "line")

    def cell(piece: Span, _: float) -> Line:
        return _highlighted(piece[0][shown], wanted.words, piece[1])

    return TableData(
        [Column("LINE", cell, _UNLIMITED, 1)],
        rows,
        empty="No line has that text. Esc clears the search." if output.lines else output.problem,
        caption=f"{len(lines):,} of {total}" if wanted else total,
    )
