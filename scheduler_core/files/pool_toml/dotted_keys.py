"""pool.toml as single keys, such as `group.physics.quota`, with values as one types them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from scheduler_core.files.pool_toml.schema import KEYS
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import inline_toml, toml_document

_LISTS_OF_NAMES = (".users", ".admins", ".unix_groups", ".machines")


class KeyChange(NamedTuple):
    """A key with its old and new value. An empty value is one that is not set."""

    key: str
    old: str
    new: str


def typed_value(key: str, text: str) -> Any:
    """Read a typed value as TOML, else as text, so that expressions need no quotes. None unsets."""
    if not (text := text.strip()):
        return None
    try:
        (value,) = toml_document(f"value = {text}", key).values()
    except ValueError:
        if text.startswith(("[", "{")):
            advice = 'write a list as ["a", "b"], and a table as { a = 1, b = "text" }'
            raise TomlFileError(advice, key) from None
        is_list = key.lower().endswith(_LISTS_OF_NAMES)
        return re.split(r"[\s,]+", text.strip(",")) if is_list else text
    return value


def spelled(key: str, value: Any) -> str:
    """Spell a value as one line that `typed_value` reads back."""
    if value is None:
        return ""
    is_line = isinstance(value, str) and value.isprintable()
    is_bare = is_line and not value.strip().startswith(("[", "{"))
    return value if is_bare and typed_value(key, value) == value else inline_toml(value)


def tables_of(text: str) -> dict[str, dict[str, Any]]:
    """The tables, such as `group.physics`, with their keys in lower case. Empty for a bad file."""
    try:
        document = toml_document(text, "pool.toml")
    except TomlFileError:
        return {}
    tables = {}
    for kind, content in document.items():
        for table in content if isinstance(content, list) else [content]:
            if isinstance(table, dict):
                keys = {key.lower(): value for key, value in table.items()}
                name = f".{keys.get('name')}" if isinstance(content, list) else ""
                tables[kind.lower() + name] = keys
    return tables


def every_key(text: str) -> Iterator[tuple[str, str, str]]:
    """The table, the key and the value, for what is set and for what could be."""
    tables: dict[str, dict[str, Any]] = {"pool": {}, "policy": {}} | tables_of(text)
    tables.setdefault("record", {})
    for table, values in tables.items():
        for key in dict.fromkeys([*values, *KEYS.get(table.partition(".")[0], ())]):
            if key != "name" or "." not in table:
                yield table, key, spelled(f"{table}.{key}", values.get(key))


def value_at(text: str, path: str) -> str:
    tables = tables_of(text)
    table, _, key = path.rpartition(".")
    if path.startswith("limits."):
        table, _, key = path.partition(".")
    return spelled(path, tables[path] if path in tables else tables.get(table, {}).get(key.lower()))


def differences(old_text: str, new_text: str) -> list[KeyChange]:
    """The keys that differ. An entry that comes or goes, such as a group, is one difference."""
    old_tables, new_tables = tables_of(old_text), tables_of(new_text)
    found = []
    for table in {**old_tables, **new_tables}:
        old, new = old_tables.get(table, {}), new_tables.get(table, {})
        values = {f"{table}.{key}": (old.get(key), new.get(key)) for key in {**old, **new}}
        if "." in table and not (old and new):
            values = {table: (old or None, new or None)}
        elif table == "record" and (table in old_tables) != (table in new_tables):
            # Even with no key in it, this table turns recording on.
            values = {table: (old_tables.get(table), new_tables.get(table))}
        found += [KeyChange(key, *(spelled(key, v) for v in pair)) for key, pair in values.items()]
    return [each for each in found if each.old != each.new]
