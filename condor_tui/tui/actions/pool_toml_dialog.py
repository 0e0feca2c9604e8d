"""Editing the embedded pool's pool.toml: choose a key, type its value, see the what-if, agree."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from textual.app import App

from condor_tui.previews.pool_toml import (
    PolicySetting,
    key_table,
    preview_policy,
    read_setting,
)
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.table.table_data import Row
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.dialogs.prompt import Prompt
from scheduler_core.operations.edit_pool_toml import draft_policy
from scheduler_core.pools import PolicyText, Pool

Propose = Callable[[Sequence[ActionOption]], Awaitable[None]]
_HINT = (
    "KEY = VALUE; an empty value unsets the key. machine.*.KEY is for every machine, and "
    'group.NAME = { users = ["ann"] } adds an entry. A what-if follows.'
)


def browse_policy(app: App[Any], pool: Pool, policy: PolicyText, propose: Propose) -> None:
    def edit(row: Row[PolicySetting] | None) -> None:
        if row:
            ask_setting(app, pool, row.item, propose)

    app.push_screen(ListDialog("The pool's policy", partial(key_table, policy)), edit)


def ask_setting(
    app: App[Any], pool: Pool, offered: PolicySetting, propose: Propose, hint: str = _HINT
) -> None:
    def read(text: str) -> dict[str, str]:
        """A bad value is named here, where it can still be mended."""
        typed = dict([read_setting(text)])
        draft_policy(pool, typed)
        return typed

    async def then(typed: dict[str, str] | None) -> None:
        if typed:
            await propose([ActionOption(lambda _: preview_policy(pool, typed))])

    text = f"{offered.key} = {offered.value}" if offered.key else ""
    app.push_screen(Prompt("Edit pool.toml", hint, read, text, is_expression=False), then)
