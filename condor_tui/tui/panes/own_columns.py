"""A pane's columns as the user has chosen and defined them."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from textual.widget import Widget

from condor_tui.columns.column import Column
from condor_tui.settings.model import column_title
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table import user_columns
from condor_tui.tui.data.table.filters import read_expression
from condor_tui.tui.data.table.table_data import UNSORTED, SortOrder, TableData, TableWork
from condor_tui.tui.data.table.user_columns import Values, unknown_titles
from condor_tui.tui.runtime.tasks import RepeatedQuery
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Snapshot
from scheduler_core.model.needs import Needs
from scheduler_core.support.throttle import Throttle

#: Runs off the loop, and gives each row's ad, by the row's id, with all that the expressions read.
AdSource: TypeAlias = Callable[[PoolState, Sequence[Expr]], Mapping[Hashable, ClassAd]]


class OwnColumns(RepeatedQuery):
    def __init__(
        self, owner: Widget, session: SessionSettings, pane: str, ads: AdSource | None
    ) -> None:
        # A schedd spends at most about a tenth of its time on the columns.
        super().__init__(owner, Throttle(10, shortest=2), is_unasked=True)
        self._session, self._pane, self._ads = session, pane, ads
        self.built_in: Sequence[Column] = ()
        self._values: Values = {}

    @property
    def _titles(self) -> list[str]:
        return list(map(column_title, self._session.preferences.columns.get(self._pane, ())))

    @property
    def _defined(self) -> Mapping[str, str]:
        return self._session.preferences.expressions.get(self._pane, {})

    def expressions(self) -> dict[str, Expr]:
        """The user's shown columns. The settings check has reported any that do not parse."""
        titles, shown = self._titles, {}
        for title in unknown_titles(self.built_in, self._defined) if self._ads else ():
            if title in titles or not titles:
                with suppress(ValueError):
                    shown[title] = read_expression(self._defined[title])
        return shown

    def is_chosen(self, title: str) -> bool:
        return title in self._titles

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
        table_data.columns = user_columns.chosen_columns(table_data.columns, self._titles)

    def adding_to(self, work: TableWork, order: SortOrder) -> TableWork:
        expressions, values = self.expressions(), self._values
        if not expressions:
            return work
        return lambda: user_columns.with_computed(work(), expressions, values, order)

    def completing(self, table_data: TableData, pool_state: PoolState) -> TableWork:
        """The work that gives this table again, with no value still to come."""
        expressions, built_in, titles = self.expressions(), self.built_in, self._titles

        def work() -> TableData:
            values = self._read_values(pool_state, expressions)
            plain, order = replace(table_data, columns=built_in), table_data.order or UNSORTED
            whole = user_columns.with_computed(plain, expressions, values, order)
            whole.columns = user_columns.chosen_columns(whole.columns, titles)
            return whole

        return work if expressions else lambda: table_data

    @property
    def seconds_to_next_pass(self) -> float:
        """Infinite during a pass, and with nothing to evaluate."""
        return self.throttle.seconds_left if self.expressions() else math.inf

    def forget_answers(self) -> None:
        self._values = {}

    def evaluate(self, pool_state: PoolState, then: Callable[[], None]) -> None:
        def use(values: Values) -> None:
            self._values = values
            then()

        # The banner reports a pool that fails, so the cells need only show as not read.
        work = partial(self._read_values, pool_state, self.expressions())
        self.run(work, use, lambda _: use({}))

    def _read_values(self, pool_state: PoolState, expressions: Mapping[str, Expr]) -> Values:
        ads_of, wanted = self._ads, list(expressions.values())
        assert ads_of

        def values(snapshot: Snapshot) -> Values:
            ads = ads_of(replace(pool_state, snapshot=snapshot), wanted)
            is_past = pool_state.is_past
            return user_columns.values_of(wanted, ads, snapshot.context, is_recorded=is_past)

        return pool_state.answer(values, lambda _: Needs().reading(map(str, wanted)))
