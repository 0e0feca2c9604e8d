"""Asking what a policy would do."""

from collections.abc import Callable
from typing import Any

from condor_tui.common.highlighting import coloured
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import split_assignment
from condor_tui.tui.data.table.table_data import Folds, Row
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.panes.what_if.rows import WhatIf

_HINT = (
    "START, Requirements, or SYSTEM_PERIODIC_HOLD, _RELEASE or _REMOVE = EXPRESSION. "
    "$(START) stands for the present value. The pool is not changed."
)


async def ask_what_if(
    pool_state: PoolState, text: str, then: Callable[[str, Row[Any] | None], None]
) -> None:
    """`then` gets what was typed, and the job's row if one was chosen."""

    async def show(reply: tuple[str, WhatIf]) -> None:
        typed, forecast = reply
        lines, folds = [coloured(typed[:300]), *forecast.lines], Folds(open_by_default=False)
        dialog = ListDialog("What if", forecast.table_data, *lines, folds=folds)
        await dialog.app.push_screen(dialog, lambda row: then(typed, row))

    def read(typed: str) -> tuple[str, WhatIf]:
        return typed, WhatIf(pool_state, *split_assignment(typed))

    await Prompt("What if", _HINT, read, text).open(show)
