"""Reading and writing settings.toml. Every fault is a BadRequest that names file, line and key."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from condor_tui.common.paths import config_folder, settings_path
from condor_tui.settings.model import Preferences, Profile, Settings, column_title
from condor_tui.settings.source_spec import SOURCE_FLAGS, SOURCE_TEXTS, source_from
from scheduler_core.files.toml import fields as read
from scheduler_core.files.toml import file as toml_file
from scheduler_core.files.toml.fields import Reader, TomlFileError, any_table
from scheduler_core.pools import BadRequest

FORMAT_VERSION = 1
_PROFILE_FLAGS = ("read_only", "production", "syslog")
_RECORD_OFF = ("record", False)
_VERSION = read.version_up_to(FORMAT_VERSION, read.count)


def load_settings() -> Settings:
    return _load()[1]


def _load() -> tuple[str, Settings]:
    path = settings_path()
    if not os.path.lexists(path):
        return "", Settings()
    try:
        text = toml_file.read_toml_text(path)
        return text, toml_file.parse_toml(text, path, _settings, _VERSION)
    except TomlFileError as error:
        raise BadRequest(str(error)) from None


def in_the_file(key: str, problem: str) -> str:
    """A problem that the TUI found with a dotted key, as FILE:LINE: KEY: PROBLEM."""
    try:
        text = toml_file.read_toml_text(settings_path())
    except TomlFileError:
        text = ""
    return f"{toml_file.place_of(settings_path(), text, key)}: {key}: {problem}"


def change_settings(change: Callable[[Settings], Settings]) -> Settings:
    """Apply `change` to the file as it is now, so that what another session saved is kept."""
    from scheduler_core.files.toml.edit import edited_toml

    path, (text, old) = settings_path(), _load()
    settings, text = change(old), text or f"version = {FORMAT_VERSION}\n"
    try:
        written = toml_file.toml_document(text, path.name)
        text = edited_toml(text, _changed(written, _document(old), _document(settings)))
        # What would not load again must not be saved.
        _settings(toml_file.toml_document(text.encode().decode(), path.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        toml_file.save_toml_text(path, text)
    except (OSError, ValueError) as error:
        raise BadRequest(f"cannot save {path}: {error}") from None
    return settings


def _changed(written: Any, old: Any, new: Any) -> Any:
    """Update the raw value `written`, which was read as `old`, only where `new` differs."""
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
    """Find the key closest to `spelling`: keys may differ only in case, or in - and _."""
    folds = (str, column_title, lambda key: column_title(key).replace("-", "_"))
    keys = (k for table in tables for fold in folds for k in table if fold(k) == fold(spelling))
    return next(keys, spelling)


def _settings(document: dict[str, Any]) -> Settings:
    readers = {"version": read.count, "default": read.text, "profiles": any_table, "keys": _keys}
    values, preferences = _with_preferences(document, "", readers)
    keys = values.get("keys", {})
    settings = Settings(default=values.get("default"), preferences=preferences, keys=keys)
    for name, table in values.get("profiles", {}).items():
        where = f"profiles.{name}"
        if name.lower() in settings.profiles:
            raise TomlFileError("another profile's name differs only in letter case", where)
        try:
            settings = settings.with_profile(_profile(name, table, where))
        except BadRequest as error:
            raise TomlFileError(str(error), where) from None
    if settings.default and settings.default.lower() not in settings.profiles:
        raise TomlFileError(f"there is no profile {settings.default!r}", "default")
    return settings


def _profile(name: str, table: object, where: str) -> Profile:
    readers: dict[str, Reader] = dict.fromkeys(SOURCE_TEXTS, read.text)
    readers |= dict.fromkeys((*SOURCE_FLAGS, *_PROFILE_FLAGS), read.flag)
    values, preferences = _with_preferences(table, where, readers)
    flags = {flag: values.pop(flag, False) for flag in _PROFILE_FLAGS}
    if (source := source_from(values, config_folder())) is None:
        raise BadRequest("it names no pool; give ssh, condor, state, snapshot, recording or sample")
    return Profile(name=name, source=source, options=values, preferences=preferences, **flags)


def _with_preferences(
    table: object, where: str, readers: Mapping[str, Reader]
) -> tuple[dict[str, Any], Preferences]:
    """Read a table and the preferences in it. A key may have hyphens, as its option does."""
    given = read.read_value(table, where, any_table)
    spelled = {key.replace("-", "_"): value for key, value in given.items()}
    if len(spelled) < len(given):
        raise TomlFileError("a key is given twice, with - and with _", where)
    prefix = f"{where}." if where else ""
    own: dict[str, Reader] = {
        "theme": read.text,
        "record": read.flag,
        "columns": partial(_by_pane, f"{prefix}columns", lambda _, value: read.texts(value)),
        "expressions": partial(_by_pane, f"{prefix}expressions", _by_title),
        "filters": partial(_by_pane, f"{prefix}filters", _named),
    }
    values = read.read_table(spelled, where, {**readers, **own})
    return values, Preferences(**{key: values.pop(key) for key in own if key in values})


def _named(where: str, table: object) -> dict[str, str]:
    items = any_table(table).items()
    return {name: read.read_value(value, f"{where}.{name}", read.text) for name, value in items}


def _by_title(where: str, table: object) -> dict[str, str]:
    texts = {}
    for name, text in _named(where, table).items():
        if not column_title(name) or column_title(name) in texts:
            raise TomlFileError("each column needs a title of its own", f"{where}.{name}")
        texts[column_title(name)] = text
    return texts


def _keys(table: object) -> dict[str, tuple[str, ...]]:
    """Read the key bindings. A dotted name without quotes arrives as nested tables."""
    keys = {}
    for spelling, value in toml_file.dotted(any_table(table)):
        name, where = spelling.lower().replace("_", "-"), f"keys.{spelling}"
        if name in keys:
            raise TomlFileError("it is given twice", where)
        if value == []:
            raise TomlFileError("give at least one key", where)
        if not isinstance(value, dict):
            keys[name] = read.read_value("Space" if value == " " else value, where, read.texts)
    return keys


def _by_pane(where: str, reader: Callable[[str, Any], Any], table: object) -> dict[str, Any]:
    readers = {pane.lower(): partial(reader, f"{where}.{pane}") for pane in any_table(table)}
    return read.read_table(table, where, readers)


def _document(settings: Settings) -> dict[str, Any]:
    profiles = {}
    for each in settings.profiles.values():
        flags = {flag: getattr(each, flag) for flag in _PROFILE_FLAGS}
        profiles[each.name] = {**each.options, **flags, **vars(each.preferences)}
    top = {"default": settings.default, **vars(settings.preferences)}
    return _set({**top, "keys": settings.keys, "profiles": profiles})


def _set(table: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the values that are unset or empty, at every depth. Only `record` is on by default."""
    pruned = {key: _set(v) if isinstance(v, Mapping) else v for key, v in table.items()}
    return {key: value for key, value in pruned.items() if value or (key, value) == _RECORD_OFF}
