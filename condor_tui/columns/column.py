"""The one definition of a column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from condor_tui.common.styled_text import Line, plain

Cells: TypeAlias = Mapping[type, Callable[[Any, float], Line]]


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[Any, float], Line]
    widest: int = 24
    narrowest: int | None = None
    is_numeric: bool = False
    expendable: int = 0
    sort_key: Callable[[Any], Any] | None = None
    has_tree: bool = False
    is_passing: bool = False

    def text(self, item: Any, now: float) -> str:
        return plain(self.cell(item, now))


def by_kind(cells: Cells) -> Callable[[Any, float], Line]:
    """A cell for a table whose rows are of several kinds. It is blank for the others."""
    return lambda item, now: cell(item, now) if (cell := cells.get(type(item))) else ""
