"""Reading and writing settings.toml. Every fault is a BadRequest that names file, line and key."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from condor_tui.common.paths import config_folder, settings_path
from condor_tui.settings.model import Preferences, Profile, Settings, column_title
from condor_tui.settings.source_spec import SOURCE_FLAGS, SOURCE_TEXTS, source_from
from scheduler_core.files.toml import fields as read
from scheduler_core.files.toml.fields import Reader, TomlFileError
from scheduler_core.files.toml.file import (
    dotted,
    located,
    read_toml_text,
    save_toml_text,
    toml_document,
)
from scheduler_core.pools import BadRequest

FORMAT_VERSION = 1


def load_settings() -> Settings:
    return _load()[1]


def _load() -> tuple[str, Settings]:
    path = settings_path()
    if not os.path.lexists(path):
        return "", Settings()
    try:
        text = read_toml_text(path)
        document = toml_document(text, str(path))
    except TomlFileError as error:
        raise BadRequest(str(error)) from None
    try:
        return text, _settings(document)
    except (ValueError, RecursionError) as error:
        raise BadRequest(located(path, text, str(error))) from None


def in_the_file(problem: str) -> str:
    """Adds the file and the line to a problem that starts with its key."""
    try:
        text = read_toml_text(settings_path())
    except TomlFileError:
        text = ""
    return located(settings_path(), text, problem)


def change_settings(change: Callable[[Settings], Settings]) -> Settings:
    """The file is read afresh, so that what another session has saved is kept."""
    from scheduler_core.files.toml.edit import edited_toml

    path, (text, old) = settings_path(), _load()
    settings, text = change(old), text or f"version = {FORMAT_VERSION}\n"
    try:
        written = toml_document(text, path.name)
        text = edited_toml(text, _changed(written, _document(old), _document(settings)))
        # What would not load again must not be saved.
        _settings(toml_document(text.encode().decode(), path.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        save_toml_text(path, text)
    except (OSError, ValueError) as error:
        raise BadRequest(f"cannot save {path}: {error}") from None
    return settings


def _changed(written: Any, old: Any, new: Any) -> Any:
    """What was `written` and read as `old`, changed only where `new` differs."""
    if old == new:
        return written
    if not (isinstance(written, dict) and isinstance(new, dict)):
        return new
    old = old or {}
    spellings = {_key_meant(spelling, old, new): spelling for spelling in written}
    table = dict(written)
    for key in {**old, **new}:
        spelling = spellings.get(key, key)
        table[spelling] = _changed(written.get(spelling), old.get(key), new.get(key))
    return {key: value for key, value in table.items() if value is not None}


def _key_meant(spelling: str, *tables: Mapping[str, Any]) -> str:
    """The closest, since names of filters may differ only in case, and titles only in - and _."""
    folds = (str, column_title, lambda key: column_title(key).replace("-", "_"))
    keys = (k for table in tables for fold in folds for k in table if fold(k) == fold(spelling))
    return next(keys, spelling)


def _settings(document: dict[str, Any]) -> Settings:
    # First, since a newer file has keys that would be reported as unknown.
    given = next((value for key, value in document.items() if key.lower() == "version"), 1)
    if (version := read.read_value(given, "version", read.count)) > FORMAT_VERSION:
        raise ValueError(
            f"version: the file has format {version}, and this release reads up to {FORMAT_VERSION}"
        )
    readers = {"version": read.count, "default": read.text, "profiles": _table, "keys": _keys}
    values, preferences = _with_preferences(document, "", readers)
    settings = Settings(
        default=values.get("default"), preferences=preferences, keys=values.get("keys", {})
    )
    for name, table in values.get("profiles", {}).items():
        where = f"profiles.{name}"
        if name.lower() in settings.profiles:
            raise ValueError(f"{where}: another profile's name differs only in letter case")
        try:
            settings = settings.with_profile(_profile(name, table, where))
        except BadRequest as error:
            raise ValueError(f"{where}: {error}") from None
    if settings.default and settings.default.lower() not in settings.profiles:
        raise ValueError(f"default: there is no profile {settings.default!r}")
    return settings


def _profile(name: str, table: object, where: str) -> Profile:
    marks = ("read_only", "production", "syslog")
    readers: dict[str, Reader] = dict.fromkeys(SOURCE_TEXTS, read.text)
    readers |= dict.fromkeys((*SOURCE_FLAGS, *marks), read.flag)
    values, preferences = _with_preferences(table, where, readers)
    read_only, production, syslog = (values.pop(mark, False) for mark in marks)
    if (source := source_from(values, config_folder())) is None:
        raise BadRequest("it names no pool; give ssh, condor, state, snapshot or sample")
    return Profile(
        name=name,
        source=source,
        options=values,
        read_only=read_only,
        production=production,
        syslog=syslog,
        preferences=preferences,
    )


def _with_preferences(
    table: object, where: str, readers: Mapping[str, Reader]
) -> tuple[dict[str, Any], Preferences]:
    """A key may be spelled as its option is, with hyphens."""
    given = read.read_value(table, where, _table)
    spelled = {key.replace("-", "_"): value for key, value in given.items()}
    if len(spelled) < len(given):
        raise ValueError(f"{where}: a key is given twice, with - and with _")
    prefix = f"{where}." if where else ""
    own: dict[str, Reader] = {
        "theme": read.text,
        "columns": partial(_by_pane, f"{prefix}columns", lambda _, value: read.texts(value)),
        "expressions": partial(_by_pane, f"{prefix}expressions", _by_title),
        "filters": partial(_by_pane, f"{prefix}filters", _named),
    }
    values = read.read_table(spelled, where, {**readers, **own})
    return values, Preferences(**{key: values.pop(key) for key in own if key in values})


def _table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("expected a table of names and values")
    return value


def _named(where: str, table: object) -> dict[str, str]:
    items = _table(table).items()
    return {name: read.read_value(value, f"{where}.{name}", read.text) for name, value in items}


def _by_title(where: str, table: object) -> dict[str, str]:
    texts = {}
    for name, text in _named(where, table).items():
        if not column_title(name) or column_title(name) in texts:
            raise TomlFileError(f"{where}.{name}: each column needs a title of its own")
        texts[column_title(name)] = text
    return texts


def _keys(table: object) -> dict[str, tuple[str, ...]]:
    """A name may be in quotes or not, which makes a table of its first part."""
    keys = {}
    for spelling, value in dotted(_table(table)):
        name, where = spelling.lower().replace("_", "-"), f"keys.{spelling}"
        if name in keys:
            raise TomlFileError(f"{where}: it is given twice")
        if value == []:
            raise TomlFileError(f"{where}: give at least one key")
        if not isinstance(value, dict):
            keys[name] = read.read_value("Space" if value == " " else value, where, read.texts)
    return keys


def _by_pane(where: str, reader: Callable[[str, Any], Any], table: object) -> dict[str, Any]:
    readers = {pane.lower(): partial(reader, f"{where}.{pane}") for pane in _table(table)}
    return read.read_table(table, where, readers)


def _document(settings: Settings) -> dict[str, Any]:
    profiles = {
        each.name: _set(
            {**each.options, "read_only": each.read_only, "production": each.production}
            | {"syslog": each.syslog}
            | vars(each.preferences)
        )
        for each in settings.profiles.values()
    }
    top = {"default": settings.default, **vars(settings.preferences)}
    return _set({**top, "keys": settings.keys, "profiles": profiles})


def _set(table: Mapping[str, Any]) -> dict[str, Any]:
    """Without what is unset or empty."""
    pruned = {key: _set(v) if isinstance(v, Mapping) else v for key, v in table.items()}
    return {key: value for key, value in pruned.items() if value}
