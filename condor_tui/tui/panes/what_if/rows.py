"""What-if: the jobs that a change of policy would touch, by user."""

from functools import cached_property
from typing import Any

from condor_tui.columns.column import Column, by_kind
from condor_tui.columns.impacts import effect_cell, tally
from condor_tui.columns.jobs import status_cell
from condor_tui.common.parse_input import as_new_syntax
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.forecast.what_if import Forecast, Impact, what_if
from scheduler_core.model.units import pluralize
from scheduler_core.pools.whole_ads import with_whole_jobs


def _name(item: tuple[str, Line] | Impact, _: float) -> Line:
    return str(item.job.id) if isinstance(item, Impact) else [(item[0], "strong")]


_COLUMNS = (
    Column("USER", _name, 40),
    Column("STATUS", by_kind({Impact: lambda each, _: status_cell(each.job.status)})),
    Column("WOULD BE", by_kind({tuple: lambda user, _: user[1], Impact: effect_cell}), 100, 20),
)


class WhatIf:
    """A forecast. Make it off the loop, as it reads every job. Raises ValueError and PoolError."""

    def __init__(self, pool_state: PoolState, name: str, text: str) -> None:
        snapshot = with_whole_jobs(pool_state.pool, pool_state.snapshot, exactly=True)
        self._forecast: Forecast = what_if(PoolAnalysis(snapshot), {name: as_new_syntax(text)})
        affected = f"{len(self._forecast.impacts):,} of {pluralize(len(snapshot.jobs), 'job')}"
        notes = [
            *self._forecast.notes,
            *(f"{f.name} is left out: {f.problem}" for f in snapshot.failures),
        ]
        self.lines: list[Line] = [
            joined([f"{affected} would be affected.", tally(self._forecast.impacts)], "  "),
            *([(f"! {note}", "warning")] for note in notes),
        ]

    @cached_property
    def _by_user(self) -> dict[str, list[Impact]]:
        users: dict[str, list[Impact]] = {}
        for impact in self._forecast.impacts:
            users.setdefault(impact.job.owner, []).append(impact)
        return dict(sorted(users.items(), key=lambda user: -len(user[1])))

    def table_data(self, wanted: Filter, folds: Folds) -> TableData:
        roots: list[Row[Any]] = []
        for user, every in self._by_user.items():
            impacts = wanted.keep(every, lambda each: f"{each.job.id} {each.job.owner}".lower())
            if rows := [Row(each.job.id, each) for each in impacts]:
                roots.append(Row(user, (user, tally(impacts)), rows))
        empty = "No job is affected. Esc goes back."
        return TableData(_COLUMNS, roots, folds, empty=empty, caption="nothing is changed")
