"""Reading and editing pool.toml."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from scheduler_core.files.pool_toml import schema
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import parse_toml, read_toml_text, toml_document


def load_pool_config(path: Path) -> PoolConfig:
    """Read and check a pool.toml. Raises TomlFileError."""
    return parse_pool_config(read_toml_text(path), str(path), path.absolute().parent)


def parse_pool_config(
    text: str, source: str = "pool.toml", folder: Path | None = None
) -> PoolConfig:
    """Parse a pool.toml, resolving its paths from `folder` if given. Raises TomlFileError."""
    return parse_toml(text, source, partial(schema.config_of, folder=folder), schema.VERSION)


def edited_pool_config(text: str, changes: Mapping[str, Any], folder: Path | None = None) -> str:
    """The text with keys such as `pool.lease` or `user.alice.priority` set, and checked.

    None removes a key. A user who is not listed is added. A path such as `group.physics` is a whole
    entry, which a table adds or replaces, and so is `record`. Comments and layout are kept.
    """
    from scheduler_core.files.toml.edit import edited_toml

    parse_pool_config(text, folder=folder)
    text = text or f"version = {schema.FORMAT_VERSION}\n"
    document = toml_document(text, "pool.toml")
    written = {*document, *changes}
    for path, value in changes.items():
        if _change_entry(document, path, value):
            continue
        table, key = (document, path) if path == "record" else _place(document, path)
        if value is None:
            table.pop(_spelling(table, key), None)
        else:
            table[_spelling(table, key)] = value
    edited = edited_toml(text, {k: v for k, v in document.items() if v or k in written})
    # A fault is told with no file and line, as nobody has seen this text.
    schema.config_of(toml_document(edited, "pool.toml"), folder)
    return edited


def _spelling(table: Mapping[str, Any], key: str) -> str:
    return next((each for each in table if each.lower() == key.lower()), key)


def _change_entry(document: dict[str, Any], path: str, value: object) -> bool:
    """Add, replace or remove a whole entry. Returns False if `path` does not name one."""
    kind, _, name = path.partition(".")
    if kind not in schema.ENTRY_KINDS or not (value is None or isinstance(value, dict)):
        return False
    entries = document.setdefault(_spelling(document, kind), [])
    names = [schema.name_of(entry) for entry in entries]
    if name not in names and (value is None or name.rpartition(".")[0] in names):
        return False
    at = names.index(name) if name in names else len(entries)
    old = entries[at] if name in names else {}
    new = {_spelling(old, key): each for key, each in {"name": name, **(value or {})}.items()}
    entries[at : at + 1] = [] if value is None else [new]
    return True


def _place(document: dict[str, Any], path: str) -> tuple[dict[str, Any], str]:
    kind, _, rest = path.partition(".")
    if kind in ("pool", "policy", "limits", "ec2", "record") and rest:
        return document.setdefault(_spelling(document, kind), {}), rest
    name, _, key = rest.rpartition(".")
    if kind not in schema.ENTRY_KINDS or not name:
        raise TomlFileError("write such as pool.lease or user.alice.priority", path)
    entries = document.setdefault(_spelling(document, kind), [])
    for entry in entries:
        if schema.name_of(entry) == name:
            return entry, key
    if kind != "user":
        raise TomlFileError(f"there is no {kind} {name!r}", path)
    entries.append({"name": name})
    return entries[-1], key
