"""What-if: the jobs that a change of policy would touch, by user."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from condor_tui.common.parse_input import as_new_syntax
from condor_tui.tui.data.job_rows import by_kind, status_cell
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableColumn, TableData
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.forecast.what_if import Change, Forecast, Impact, what_if
from scheduler_core.model.units import pluralize
from scheduler_core.pools.whole_ads import with_whole_jobs

_LOOKS = {
    Change.STRANDED: ("✗", "left with no slot", "bad"),
    Change.LOSES: ("−", "fewer slots", "warning"),
    Change.GAINS: ("+", "new slots", "good"),
    Change.HELD: ("■", "held", "warning"),
    Change.RELEASED: ("○", "released", "good"),
    Change.REMOVED: ("✗", "removed", "bad"),
}


def _changes(impact: Impact) -> list[Change]:
    """To be left with no slot says more than to lose some."""
    is_stranded = Change.STRANDED in impact.changes
    return [each for each in impact.changes if not (is_stranded and each is Change.LOSES)]


def tally(impacts: Sequence[Impact]) -> Line:
    counts = {change: sum(change in _changes(each) for each in impacts) for change in Change}
    parts = [
        [(f"{sign} {counts[change]:,} {words}", role)]
        for change, (sign, words, role) in _LOOKS.items()
        if counts[change]
    ]
    return joined(parts, "  ")


def _effect(impact: Impact, _: float) -> Line:
    parts: list[Line] = [
        [(" ".join(_LOOKS[each][:2]), _LOOKS[each][2])] for each in _changes(impact)
    ]
    if impact.slots_before is not None:
        parts.append([(f"{impact.slots_before:,} → {impact.slots_after:,} slots", "muted")])
    return joined(parts, "  ")


_COLUMNS = (
    TableColumn(
        "USER",
        by_kind(
            {tuple: lambda user, _: [(user[0], "strong")], Impact: lambda each, _: str(each.job.id)}
        ),
        40,
    ),
    TableColumn("STATUS", by_kind({Impact: lambda each, _: status_cell(each.job.status)})),
    TableColumn("WOULD BE", by_kind({tuple: lambda user, _: user[1], Impact: _effect}), 100, 20),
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
