"""What a table shows: rows with stable ids, and columns that format a row when it is seen."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter, indexOf
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from condor_tui.columns.column import Column
from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.filters import Filter
from scheduler_core.support.cancel import cancellable

Item = TypeVar("Item")
_NEARBY = 300
_ID = attrgetter("id")


@dataclass(slots=True, eq=False)
class Row(Generic[Item]):
    id: Hashable
    item: Item
    children: Sequence["Row[Any]"] = ()
    #: The ids that marking this row marks, and that an action on it acts on.
    members: Sequence[Any] = ()


class Leaves(list[Row[Any]]):
    """Rows that are known to have no children, which spares a table from looking at each."""


class SortOrder(NamedTuple):
    title: str
    is_descending: bool = False

    def sorted(self, rows: Iterable[Row[Any]], columns: Sequence[Column]) -> list[Row[Any]]:
        """An order with no title leaves the rows as they are."""
        if not self.title:
            return list(rows)
        key = {column.title: column.sort_key for column in columns}.get(self.title)
        assert key is not None, f"no column {self.title} has a sort_key"
        return sorted(rows, key=lambda row: key(row.item), reverse=self.is_descending)


UNSORTED = SortOrder("")


@dataclass(frozen=True)
class Folds:
    """Which rows show their children."""

    open_by_default: bool = True
    exceptions: frozenset[Hashable] = frozenset()

    def is_open(self, row_id: Hashable) -> bool:
        return self.open_by_default != (row_id in self.exceptions)

    def setting(self, row_ids: Iterable[Hashable], *, is_open: bool) -> "Folds":
        change = frozenset.difference if is_open == self.open_by_default else frozenset.union
        return Folds(self.open_by_default, change(self.exceptions, row_ids))


class TableRequest(NamedTuple):
    """How the user wants a table's rows."""

    filter: Filter = Filter()
    folds: Folds = Folds()
    order: SortOrder = UNSORTED


class _SiblingLines(NamedTuple):
    """Lines of sibling rows that follow one another."""

    start: int
    parent: int | None
    indent: str
    last_sibling: Row[Any]


@dataclass
class TableData:
    """A tree of rows, laid out as lines. Making one reads every row; using one reads only a few."""

    columns: Sequence[Column] = ()
    roots: Sequence[Row[Any]] = ()
    folds: Folds = field(default_factory=Folds)
    order: SortOrder | None = None
    #: What to say when there are no rows.
    empty: str = ""
    #: A few words on the whole, such as "12 of 300 jobs".
    caption: Line = ""
    #: Gives the row for the id of any that has no children, which spares a search by id.
    leaf_by_id: Callable[[Hashable], Row[Any] | None] | None = None
    #: Picks the items to export, where the roots are groups, which would make totals count twice.
    exported: Callable[[Sequence[Row[Any]]], Iterable[Any]] | None = None

    def __post_init__(self) -> None:
        self.rows: list[Row[Any]] = []
        self._runs: list[_SiblingLines] = []
        #: The lines of the rows that have children.
        self._parents: list[int] = []
        if isinstance(self.roots, Leaves) and self.roots:
            # Copying a long list, and freeing the copy, each visit every row without a pause.
            self.rows, self._runs = self.roots, [_SiblingLines(0, None, "", self.roots[-1])]
        else:
            self._lay_out(self.roots, None, "")

    def _lay_out(self, rows: Sequence[Row[Any]], parent: int | None, indent: str) -> None:
        if not rows:
            return
        self._runs.append(_SiblingLines(len(self.rows), parent, indent, rows[-1]))
        if isinstance(rows, Leaves) or not any(map(attrgetter("children"), rows)):
            self.rows += rows
            return
        for row in cancellable(rows):
            self.rows.append(row)
            if not row.children:
                continue
            self._parents.append(index := len(self.rows) - 1)
            if not self.folds.is_open(row.id):
                continue
            trunk = "" if parent is None else "  " if row is rows[-1] else "│ "
            self._lay_out(row.children, index, indent + trunk)
            self._runs.append(_SiblingLines(len(self.rows), parent, indent, rows[-1]))

    @property
    def shape(self) -> object:
        """A value that is equal for two tables if the columns should keep their widths."""
        return [column.title for column in self.columns], self.folds.open_by_default

    @property
    def is_exportable(self) -> bool:
        return bool(self.rows and self.columns[0].fields)

    @property
    def members(self) -> list[Any]:
        return [member for row in self.rows for member in row.members]

    def position(self, row_id: Hashable, near: int = 0) -> int | None:
        """The line of this row, or of the folded one that holds it.

        A refresh seldom moves a row far, so a search from `near` costs less than an index would.
        """
        start, rows = max(0, near - _NEARBY), self.rows
        with suppress(ValueError):
            return start + indexOf(map(_ID, rows[start : near + _NEARBY]), row_id)
        with suppress(ValueError):
            return self._parents[indexOf((rows[index].id for index in self._parents), row_id)]
        with suppress(ValueError):
            if self.leaf_by_id is None:
                return indexOf(map(_ID, rows), row_id)
            if (leaf := self.leaf_by_id(row_id)) is None:
                return None
            return rows.index(leaf)
        folded = (index for index in self._parents if not self.folds.is_open(rows[index].id))
        return next((index for index in folded if row_id in rows[index].members), None)

    def _run_at(self, index: int) -> _SiblingLines:
        return self._runs[bisect_right(self._runs, index, key=attrgetter("start")) - 1]

    def parent(self, index: int) -> int | None:
        return self._run_at(index).parent

    def guide(self, index: int) -> str:
        """The tree's lines to the left of a row."""
        row, run = self.rows[index], self._run_at(index)
        branch = "└ " if row is run.last_sibling else "├ "
        guide = "" if run.parent is None else run.indent + branch
        if not row.children:
            return guide or "  " * bool(self._parents)
        if self.folds.is_open(row.id):
            return guide or "▾ "
        return guide + "▸ "


#: Makes a table off the loop, and so must not read a widget.
TableWork: TypeAlias = Callable[[], TableData]
