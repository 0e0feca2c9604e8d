"""The user's columns: those defined by ClassAd expressions, and the choice of which to show."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, TypeAlias

from condor_tui.columns.column import Column, ExactValue
from condor_tui.common.styled_text import Line, plain
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData
from scheduler_core import classad
from scheduler_core.classad import ERROR, UNDEFINED, ClassAd, Context, Expr, to_text
from scheduler_core.classad.ad import NotFetched
from scheduler_core.model import Factory, Job, Slot, units
from scheduler_core.model.accounting import Account, accounts_of
from scheduler_core.support.cancel import cancellable

#: Values by the expression's text, then by the id of a job, a slot or an account.
Values: TypeAlias = Mapping[str, Mapping[Hashable, object]]
_LONGEST_CELL = 200
#: A pass ends once this many ads have taken an expression past its budget.
_MOST_STOPPED = 3


@dataclass(frozen=True)
class NoValue:
    """A value that could not be had, which is not the same as `undefined`."""

    sign: str
    words: str


NOT_READ = NoValue("…", "(not read)")
NOT_RECORDED = NoValue("(not recorded)", "(not recorded)")
STOPPED = NoValue("(too costly)", "(too costly)")


def job_ads(pool_state: PoolState, expressions: Sequence[Expr]) -> dict[Hashable, ClassAd]:
    """The jobs' ads, with all that the expressions read. May ask the schedds."""
    jobs = pool_state.snapshot.jobs
    if not all(job.is_whole for job in jobs):
        jobs = pool_state.pool.jobs_for(expressions).jobs
    return {job.id: job.ad for job in jobs}


def slot_ads(pool_state: PoolState, _: Sequence[Expr]) -> dict[Hashable, ClassAd]:
    return {slot.name: slot.ad for slot in pool_state.snapshot.slots}


def account_ads(pool_state: PoolState, _: Sequence[Expr]) -> dict[Hashable, ClassAd]:
    return {account.name: account.ad for account in accounts_of(pool_state.snapshot)}


def values_of(
    expressions: Iterable[Expr],
    ads: Mapping[Hashable, ClassAd],
    context: Context,
    *,
    is_recorded: bool = False,
) -> Values:
    def column(expr: Expr) -> dict[Hashable, object]:
        values: dict[Hashable, object] = dict.fromkeys(ads, STOPPED)
        stops = 0
        for subject, ad in cancellable(list(ads.items()), 200):
            try:
                value = classad.evaluate(expr, ad, None, context)
                values[subject] = to_text(value) if isinstance(value, tuple | ClassAd) else value
            except NotFetched:
                if not is_recorded:
                    raise
                values[subject] = NOT_RECORDED
            except classad.BudgetExceeded:
                if (stops := stops + 1) == _MOST_STOPPED:
                    break
        return values

    return {expr.text: column(expr) for expr in expressions}


def subject_of(item: object) -> Hashable | None:
    """The id of the item's job, slot or account; None for an item with no ad, such as a group."""
    own = getattr(item, "job", item)
    if isinstance(own, Job):
        return own.id
    return own.name if isinstance(own, Slot | Account) else None


def _is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and not math.isnan(value))


def _sort_key(value: Any) -> tuple[int, Any] | None:
    """A value's sort key, or None if the value goes last in either direction."""
    if isinstance(value, NoValue) or value is UNDEFINED or value is ERROR:
        return None
    if _is_number(value):
        return 0, value
    return 1, value.lower() if isinstance(value, str) else to_text(value)


class _ExpressionCells:
    """An expression's values for the rows of a table. A group sums up the rows under it."""

    def __init__(self, expr: Expr, values: Values, roots: Sequence[Row[Any]]) -> None:
        self._expr, self._values = expr, values.get(expr.text, {})
        #: The values under each group, by the `id()` of its item, which may be unhashable.
        self._groups: dict[int, list[Any]] = {}
        self._group_cells: dict[int, Line] = {}
        for row in cancellable([row for row in roots if row.children], 100):
            if subject_of(row.item) is None:
                found = self._groups[id(row.item)] = self._under(row)
                self._group_cells[id(row.item)] = self._summary(found)

    def _under(self, row: Row[Any]) -> list[Any]:
        own = [each.id for each in row.children if not isinstance(each.item, Factory)]
        deeper = (self._under(each) for each in row.children if each.children)
        return [*map(self._values.get, own, repeat(NOT_READ)), *chain.from_iterable(deeper)]

    def column(self, title: str) -> Column:
        return Column(
            title,
            self.cell,
            widest=40,
            narrowest=12,
            is_numeric=any(map(_is_number, self._values.values())),
            sort_key=self.value,
            # The user's titles are in capitals, so no built-in field has the same name.
            fields={title: self.exact},
            exact=self.exact,
            is_user_defined=True,
        )

    def value(self, item: object) -> object:
        return self._values.get(subject_of(item), NOT_READ)

    def exact(self, item: object, _: float = 0) -> ExactValue:
        if subject_of(item) is None:
            return plain(self.cell(item, 0)) or None
        value: Any = self.value(item)
        if isinstance(value, NoValue):
            return value.words
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return None if value is UNDEFINED else to_text(value)

    def cell(self, item: object, _: float) -> Line:
        if subject_of(item) is None:
            return self._group_cells.get(id(item), "")
        return self._line(self.value(item))

    def _line(self, value: object) -> Line:
        if isinstance(value, NoValue):
            return [(value.sign, "muted")]
        if value is UNDEFINED or value is ERROR:
            return [(self._text(value), "muted" if value is UNDEFINED else "bad")]
        return self._text(value)

    def _text(self, value: Any) -> str:
        if not _is_number(value):
            return (value if isinstance(value, str) else to_text(value))[:_LONGEST_CELL]
        if self._expr.text.isidentifier() and (unit := units.bytes_per_unit(self._expr.text)):
            return units.size(value * unit) if abs(value) < 2**63 else f"{value:g}"
        if isinstance(value, int):
            return str(value)
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"

    def _summary(self, values: list[Any]) -> Line:
        distinct = [value for _, value in set(zip(map(type, values), values, strict=True))]
        if unknown := [value for value in distinct if isinstance(value, NoValue)]:
            return self._line(unknown[0])
        if len(distinct) < 2:
            return self._line(distinct[0]) if distinct else ""
        defined = [value for value in distinct if value is not UNDEFINED]
        if len(defined) == 1:
            return [(f"some {self._text(defined[0])}", "muted")]
        if all(map(_is_number, defined)):
            return [(f"{self._text(min(defined))} to {self._text(max(defined))}", "muted")]
        return [(f"{len(distinct):,} values", "muted")]

    def in_order(self, rows: Sequence[Row[Any]], *, is_descending: bool) -> list[Row[Any]]:
        """Sort the rows. A group goes where the first of its rows would."""
        first = max if is_descending else min
        keyed, last = [], []
        for row in cancellable(rows):
            values = self._groups.get(id(row.item)) or [self.value(row.item)]
            key = first(filter(None, map(_sort_key, set(values))), default=None)
            if row.children:
                children = self.in_order(row.children, is_descending=is_descending)
                row = Row(row.id, row.item, children, row.members)
            if key is None:
                last.append(row)
            else:
                keyed.append((key, row))
        keyed.sort(key=lambda pair: pair[0], reverse=is_descending)
        return [row for _, row in keyed] + last


def _by_title(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """A column with no title, such as a bar, goes with the one before it."""
    groups: dict[str, list[Column]] = {}
    title = ""
    for column in columns:
        title = column.title.upper() or title
        groups.setdefault(title, []).append(column)
    return groups


def optional_titles(columns: Sequence[Column]) -> list[str]:
    return [
        title for title, group in list(_by_title(columns).items())[1:] if not group[0].is_transient
    ]


def unknown_titles(columns: Sequence[Column], titles: Iterable[str]) -> list[str]:
    return [title for title in titles if title.upper() not in _by_title(columns)]


def chosen_columns(columns: Sequence[Column], titles: Sequence[str]) -> Sequence[Column]:
    """The columns with these titles, in that order. The first, which names the row, stays."""
    groups = _by_title(columns)
    wanted = [title for title in map(str.upper, titles) if title in groups]
    if not wanted:
        return [column for column in columns if column.is_usual]
    fixed = [title for title in groups if title not in optional_titles(columns)]
    built_in = [title for title in wanted if not groups[title][0].is_user_defined]
    is_in_usual_order = built_in == [title for title in groups if title in built_in]
    return [
        column if is_in_usual_order else replace(column, expendable=0 if title in fixed else place)
        for place, title in enumerate(dict.fromkeys([*fixed, *wanted]))
        for column in groups[title]
    ]


def with_computed(
    table_data: TableData, expressions: Mapping[str, Expr], values: Values, order: SortOrder
) -> TableData:
    """Add a column for each expression, and sort by the one that `order` names, if any."""
    titles, roots = unknown_titles(table_data.columns, expressions), table_data.roots
    added = {title: _ExpressionCells(expressions[title], values, roots) for title in titles}
    columns = [*table_data.columns, *(cells.column(title) for title, cells in added.items())]
    if order.title not in added:
        return replace(table_data, columns=columns)
    roots = added[order.title].in_order(roots, is_descending=order.is_descending)
    return replace(table_data, columns=columns, roots=roots, order=order)
