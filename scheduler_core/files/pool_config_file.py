"""Reading, editing and saving pool.toml."""

import re
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scheduler_core.files.durable import replace_file
from scheduler_core.files.pool_config import PoolConfig
from scheduler_core.files.pool_config_schema import FORMAT_VERSION, config_of, name_of
from scheduler_core.files.pool_config_values import PoolConfigError

__all__ = [
    "PoolConfigError",
    "edited_pool_config",
    "load_pool_config",
    "parse_pool_config",
    "read_pool_config_text",
    "save_pool_config",
    "toml_document",
]

MAX_FILE_SIZE = 4 * 1024**2
# tomllib's time and memory grow with the square of a key's parts.
_KEY_OF_100_PARTS = re.compile(
    r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){100}"""
)
_NAMED_KINDS = ("machine", "probe", "group", "user", "application", "route")


def load_pool_config(path: Path) -> PoolConfig:
    """Raises PoolConfigError."""
    return parse_pool_config(read_pool_config_text(path), str(path), path.absolute().parent)


def read_pool_config_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise PoolConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text, but perhaps UTF-16 or Latin-1; save it as UTF-8"
        raise PoolConfigError(f"{path}: {problem}") from None
    if len(text) > MAX_FILE_SIZE:
        raise PoolConfigError(f"{path}: it is longer than {MAX_FILE_SIZE:,} characters")
    return text


def parse_pool_config(
    text: str, source: str = "pool.toml", folder: Path | None = None
) -> PoolConfig:
    """With a `folder`, paths are relative to it and are resolved. Raises PoolConfigError."""
    document = toml_document(text, source)
    try:
        return config_of(document, folder)
    except PoolConfigError as error:
        raise PoolConfigError(f"{source}: {error}") from None


def edited_pool_config(text: str, changes: Mapping[str, Any], folder: Path | None = None) -> str:
    """The text with keys such as `pool.lease` or `user.alice.priority` set, and checked.

    None removes a key. A user who is not listed is added. A path such as `group.physics` is a whole
    entry, which a table adds or replaces. Comments do not survive.
    """
    import tomli_w

    parse_pool_config(text, folder=folder)
    document = toml_document(text, "pool.toml")
    for path, value in changes.items():
        if _change_entry(document, path, value):
            continue
        table, key = _place(document, path)
        table.pop(_spelling(table, key), None)
        if value is not None:
            table[key] = value
    document.pop(_spelling(document, "version"), None)
    edited = tomli_w.dumps({"version": FORMAT_VERSION, **document})
    parse_pool_config(edited, folder=folder)
    return edited


def save_pool_config(path: Path, text: str) -> None:
    """Replace the file in one step, keeping the old one as NAME.previous. Raises OSError."""
    path = path.resolve()
    if path.exists():
        shutil.copy2(path, path.with_name(f"{path.name}.previous"))
    replace_file(path, text)


def toml_document(text: str, source: str) -> dict[str, Any]:
    if found := _KEY_OF_100_PARTS.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise PoolConfigError(f"{source}: a key has over 100 dotted parts (at line {line})")
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise PoolConfigError(f"{source}: {error}") from None
    except (RecursionError, ValueError):
        raise PoolConfigError(f"{source}: a value is too long, or nests too deeply") from None


def _spelling(table: Mapping[str, Any], key: str) -> str:
    return next((each for each in table if each.lower() == key.lower()), key)


def _change_entry(document: dict[str, Any], path: str, value: object) -> bool:
    """False if the path is not that of a whole entry."""
    kind, _, name = path.partition(".")
    if kind not in _NAMED_KINDS or not (value is None or isinstance(value, dict)):
        return False
    entries = document.setdefault(_spelling(document, kind), [])
    names = [name_of(entry) for entry in entries]
    if name not in names and (value is None or name.rpartition(".")[0] in names):
        return False
    at = names.index(name) if name in names else len(entries)
    entries[at : at + 1] = [] if value is None else [{"name": name, **value}]
    return True


def _place(document: dict[str, Any], path: str) -> tuple[dict[str, Any], str]:
    kind, _, rest = path.partition(".")
    if kind in ("pool", "policy", "limits", "ec2") and rest:
        return document.setdefault(_spelling(document, kind), {}), rest
    name, _, key = rest.rpartition(".")
    if kind not in _NAMED_KINDS or not name:
        raise PoolConfigError(f"{path}: write such as pool.lease or user.alice.priority")
    entries = document.setdefault(_spelling(document, kind), [])
    for entry in entries:
        if name_of(entry) == name:
            return entry, key
    if kind != "user":
        raise PoolConfigError(f"{path}: there is no {kind} {name!r}")
    entries.append({"name": name})
    return entries[-1], key
