"""Editing the embedded pool's pool.toml: choose a key, type its value, see the what-if, agree."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from condor_tui.columns.column import Column
from condor_tui.common.styled_text import Line
from condor_tui.previews.pool_toml import PolicySetting, preview_policy
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.dialogs.list_dialog import ListDialog
from scheduler_core.files.pool_toml.dotted_keys import every_key
from scheduler_core.operations.edit_pool_toml import draft_policy
from scheduler_core.pools import PolicyText, Pool

Propose = Callable[[Sequence[ActionOption]], Awaitable[None]]
_HINT = (
    "KEY = VALUE; an empty value unsets the key. machine.*.KEY is for every machine, and "
    'group.NAME = { users = ["ann"] } adds an entry. A what-if follows.'
)


def _key_cell(item: PolicySetting | str, _: float) -> Line:
    if isinstance(item, str):
        return [(item, "strong")]
    name = item.key.rpartition(".")[2] if item.key else "another key, or a new entry…"
    return [(name, "" if item.value else "muted")]


_KEY_COLUMNS = (
    Column("KEY", _key_cell, 40),
    Column("VALUE", lambda item, _: "" if isinstance(item, str) else item.value, 300, 10),
)


def _key_table(policy: PolicyText, request: TableRequest) -> TableData:
    tables: dict[str, list[Row[PolicySetting]]] = {}
    keys = list(every_key(policy.text))
    for table, key, value in request.filter.keep(keys, lambda it: "{}.{} {}".format(*it).lower()):
        setting = PolicySetting(f"{table}.{key}", value)
        tables.setdefault(table, []).append(Row(setting, setting))
    roots: list[Row[Any]] = [Row(table, table, rows) for table, rows in tables.items()]
    other = PolicySetting("", "")
    roots.append(Row(other, other))
    return TableData(_KEY_COLUMNS, roots, request.folds, caption=str(policy.path))


def browse_policy(pool: Pool, policy: PolicyText, propose: Propose) -> None:
    dialog = ListDialog("The pool's policy", partial(_key_table, policy))
    dialog.open(lambda row: ask_setting(pool, row.item, propose))


def ask_setting(pool: Pool, offered: PolicySetting, propose: Propose, hint: str = _HINT) -> None:
    def read(text: str) -> dict[str, str]:
        """Check the value in the prompt, where it can still be corrected."""
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise ValueError("write KEY = VALUE, such as group.physics.quota = 8")
        typed = {key.strip(): value.strip()}
        draft_policy(pool, typed)
        return typed

    async def then(typed: dict[str, str]) -> None:
        await propose([ActionOption(lambda _: preview_policy(pool, typed))])

    text = f"{offered.key} = {offered.value}" if offered.key else ""
    Prompt("Edit pool.toml", hint, read, text, is_expression=False).open(then)
