"""What-if: asking for a change of policy, and listing by user the jobs that it would touch."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from condor_tui.columns.column import Column, by_kind
from condor_tui.columns.impacts import effect_cell, tally
from condor_tui.columns.jobs import status_cell
from condor_tui.common.highlighting import coloured
from condor_tui.common.parse_input import as_new_syntax
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.preview import warning_lines
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import split_assignment
from condor_tui.tui.data.table.table_data import Folds, Row, TableData, TableRequest
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.dialogs.replay import ReplayPrompt
from condor_tui.tui.widgets.key_bar import key, key_list
from scheduler_core.forecast.what_if import Impact, what_if
from scheduler_core.model.units import pluralize
from scheduler_core.operations.analysis import analysed
from scheduler_core.pools.for_diagnosis import with_whole_jobs

if TYPE_CHECKING:
    from condor_tui.sources.look_ahead import LookAhead

_HINT = (
    "START, Requirements, or SYSTEM_PERIODIC_HOLD, _RELEASE or _REMOVE = EXPRESSION. "
    "$(START) stands for the present value. The pool is not changed. "
    "For quotas, priorities, limits and machines, Tab leads to a replay."
)


def _name(item: tuple[str, Line] | Impact, _: float) -> Line:
    return str(item.job.id) if isinstance(item, Impact) else [(item[0], "strong")]


_COLUMNS = (
    Column("USER", _name, 40),
    Column("STATUS", by_kind({Impact: lambda each, _: status_cell(each.job.status)})),
    Column("WOULD BE", by_kind({tuple: lambda user, _: user[1], Impact: effect_cell}), 100, 20),
)


def _impact_table(users: Mapping[str, list[Impact]], request: TableRequest) -> TableData:
    roots: list[Row[Any]] = []
    for user, own in sorted(users.items(), key=lambda user: -len(user[1])):
        if kept := request.filter.keep(own, lambda each: f"{each.job.id} {each.job.owner}".lower()):
            roots.append(Row(user, (user, tally(kept)), [Row(each.job.id, each) for each in kept]))
    empty = "No job is affected. Esc goes back."
    return TableData(_COLUMNS, roots, request.folds, empty=empty, caption="nothing is changed")


class WhatIfPrompt(Prompt[Any]):
    BINDINGS = key_list(
        key("tab", "replay", "replay a past period", "what-if.replay", bar="replay a past period")
    )

    def __init__(
        self, read: Callable[[str], object], text: str, replay: Callable[[str], ReplayPrompt]
    ) -> None:
        super().__init__("What if", _HINT, read, text)
        self._replay = replay

    async def action_replay(self) -> None:
        self.action_close()
        await self.app.push_screen(self._replay(self._editor.text))


async def ask_what_if(
    pool_state: PoolState,
    look_ahead: Callable[[], "LookAhead"],
    text: str,
    then: Callable[[str, Row[Any] | None], None],
) -> None:
    """`then` gets what was typed, and the job's row if one was chosen."""

    def read(typed: str) -> tuple[str, list[Line], dict[str, list[Impact]]]:
        """Make the forecast. The prompt calls this off the loop, and shows any error."""
        name, expression = split_assignment(typed)
        snapshot = with_whole_jobs(pool_state.pool, pool_state.snapshot, exactly=True)
        settings = {name: as_new_syntax(expression)}
        forecast = analysed(pool_state.pool, snapshot, lambda it: what_if(it, settings))
        affected = f"{len(forecast.impacts):,} of {pluralize(len(snapshot.jobs), 'job')}"
        total = joined([f"{affected} would be affected.", tally(forecast.impacts)], "  ")
        lines = [
            coloured(typed[:300]),
            total,
            *warning_lines([*forecast.notes, *snapshot.failure_notes]),
        ]
        users: dict[str, list[Impact]] = {}
        for impact in forecast.impacts:
            users.setdefault(impact.job.owner, []).append(impact)
        return typed, lines, users

    async def show(reply: tuple[str, list[Line], dict[str, list[Impact]]]) -> None:
        typed, lines, users = reply
        make_table = partial(_impact_table, users)
        dialog = ListDialog("What if", make_table, *lines, folds=Folds(open_by_default=False))
        await dialog.app.push_screen(dialog, lambda row: then(typed, row))

    await WhatIfPrompt(read, text, partial(ReplayPrompt, pool_state.pool, look_ahead)).open(show)
