"""What-if: the jobs that a change of policy would touch, by user."""

from functools import cached_property
from typing import Any

from condor_tui.columns.column import Column, by_kind
from condor_tui.columns.jobs import status_cell
from condor_tui.common.parse_input import as_new_syntax
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.impact_text import effect_cell, tally
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.forecast.what_if import Forecast, Impact, what_if
from scheduler_core.model.units import pluralize
from scheduler_core.pools.whole_ads import with_whole_jobs

_COLUMNS = (
    Column(
        "USER",
        by_kind(
            {tuple: lambda user, _: [(user[0], "strong")], Impact: lambda each, _: str(each.job.id)}
        ),
        40,
    ),
    Column("STATUS", by_kind({Impact: lambda each, _: status_cell(each.job.status)})),
    Column("WOULD BE", by_kind({tuple: lambda user, _: user[1], Impact: effect_cell}), 100, 20),
)


class WhatIf:
    """Made off the loop: it reads every job. Raises ValueError and PoolError."""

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
            if impacts := wanted.keep(
                every, lambda each: f"{each.job.id} {each.job.owner}".lower()
            ):
                roots.append(
                    Row(user, (user, tally(impacts)), [Row(each.job.id, each) for each in impacts])
                )
        return TableData(
            _COLUMNS,
            roots,
            folds,
            empty="No job is affected. Esc goes back.",
            caption="nothing is changed",
        )
