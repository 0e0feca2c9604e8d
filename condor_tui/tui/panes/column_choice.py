"""A pane's columns as the user has chosen and defined them."""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from condor_tui.columns.column import Column
from condor_tui.settings.model import column_title
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.chosen_columns import chosen_columns, unknown_titles
from condor_tui.tui.data.table.expression_columns import Values, values_of, with_computed
from condor_tui.tui.data.table.filters import read_expression
from condor_tui.tui.data.table.table_data import SortOrder, TableData
from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.classad import ClassAd, Expr

#: Gives, by their rows' ids, ads that have all that the expressions read. It runs off the loop.
AdSource: TypeAlias = Callable[[PoolState, Sequence[Expr]], Mapping[Hashable, ClassAd]]
_LEAST_SECONDS_BETWEEN_PASSES = 2
# A schedd spends at most about a tenth of its time on the columns.
_REST_PER_SECOND_OF_WORK = 10


class OwnColumns:
    def __init__(self, in_use: SessionSettings, pane: str, lane: LatestTask) -> None:
        self._in_use, self._pane, self._lane = in_use, pane, lane
        self.built_in: Sequence[Column] = ()
        self._values: Values = {}
        self._next_pass_at = 0.0

    @property
    def _titles(self) -> list[str]:
        return list(map(column_title, self._in_use.preferences.columns.get(self._pane, ())))

    @property
    def _defined(self) -> Mapping[str, str]:
        return self._in_use.preferences.expressions.get(self._pane, {})

    def expressions(self) -> dict[str, Expr]:
        """Those that are shown. One that does not parse was reported with the settings."""
        titles, shown = self._titles, {}
        for title in unknown_titles(self.built_in, self._defined):
            if title in titles or not titles:
                with suppress(ValueError):
                    shown[title] = read_expression(self._defined[title])
        return shown

    def is_own(self, title: str) -> bool:
        return title in self.expressions()

    def problems(self) -> Iterator[str]:
        for title in unknown_titles(self.built_in, self._titles):
            if title not in self._defined:
                yield f"columns.{self._pane}: there is no column {title}"
        for title in self._defined.keys() - set(unknown_titles(self.built_in, self._defined)):
            yield f"expressions.{self._pane}: there is a column {title} already"

    def choose_from(self, table_data: TableData) -> None:
        built_in = [each for each in table_data.columns if not each.is_user_defined]
        self.built_in = built_in or self.built_in
        table_data.columns = chosen_columns(table_data.columns, self._titles)

    def adding_to(self, work: Callable[[], TableData], order: SortOrder) -> Callable[[], TableData]:
        expressions, values = self.expressions(), self._values
        return (lambda: with_computed(work(), expressions, values, order)) if expressions else work

    def afresh(
        self, table_data: TableData, source: AdSource, pool_state: PoolState
    ) -> Callable[[], TableData]:
        """The work that gives this table again, with no value still to come."""
        expressions, built_in, titles = self.expressions(), self.built_in, self._titles

        def work() -> TableData:
            values = _values(source, pool_state, expressions)
            plain = replace(table_data, columns=built_in)
            whole = with_computed(plain, expressions, values, table_data.order or SortOrder(""))
            whole.columns = chosen_columns(whole.columns, titles)
            return whole

        return work if expressions else lambda: table_data

    def evaluate_soon(self) -> None:
        self._lane.cancel()
        self._next_pass_at = 0

    @property
    def seconds_to_next_pass(self) -> float:
        """Infinite during a pass, and with nothing to evaluate."""
        return max(0, self._next_pass_at - time.monotonic()) if self.expressions() else math.inf

    def evaluate(self, source: AdSource, pool_state: PoolState, then: Callable[[], None]) -> None:
        began, expressions = time.monotonic(), self.expressions()
        self._next_pass_at = math.inf

        def use(values: Values) -> None:
            rest = (time.monotonic() - began) * _REST_PER_SECOND_OF_WORK
            self._next_pass_at = time.monotonic() + max(_LEAST_SECONDS_BETWEEN_PASSES, rest)
            self._values = values
            then()

        # A pool that fails says so under the header. Its values are then shown as not read.
        self._lane.run(lambda: _values(source, pool_state, expressions), use, lambda _: use({}))


def _values(source: AdSource, pool_state: PoolState, expressions: Mapping[str, Expr]) -> Values:
    wanted = list(expressions.values())
    return values_of(wanted, source(pool_state, wanted), pool_state.snapshot.context)
