"""Loading and saving any of our TOML files: pool.toml, watchdog.toml, settings and themes."""

import re
import shutil
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from scheduler_core.files.toml.fields import Read, Reader, TomlFileError, read_value
from scheduler_core.support.safe_files import regular_only, replace_file

MAX_FILE_SIZE = 4 * 1024**2
# tomllib's time and memory grow with the square of a key's parts.
_KEY_OF_100_PARTS = re.compile(
    r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){100}"""
)
_MARK = "_0mark0"
_NAME_KEYS = ("name", f"name{_MARK}")
# The search for a key's line parses the whole text at each try, and an error must come quickly.
_MOST_CHARACTERS_TRIED = 1_000_000


def parse_toml(
    text: str, source: object, build: Callable[[Any], Read], version: Reader | None = None
) -> Read:
    """What `build` makes of the text. Raises TomlFileError, which names file, line and key.

    `version` checks the file's version first, since a newer file has keys that are unknown here.
    """
    document = toml_document(text, str(source))
    try:
        if version:
            given = next((value for key, value in document.items() if key.lower() == "version"), 1)
            read_value(given, "version", version)
        return build(document)
    except (ValueError, RecursionError) as error:
        key = error.line_key if isinstance(error, TomlFileError) else ""
        raise TomlFileError(f"{place_of(source, text, key)}: {error}") from None


def read_toml_text(path: Path) -> str:
    try:
        with open(path, encoding="utf-8-sig", opener=partial(regular_only, or_device=True)) as file:
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise TomlFileError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text, but perhaps UTF-16 or Latin-1; save it as UTF-8"
        raise TomlFileError(f"{path}: {problem}") from None
    if len(text) > MAX_FILE_SIZE:
        raise TomlFileError(f"{path}: it is longer than {MAX_FILE_SIZE:,} characters")
    return text


def toml_document(text: str, source: str) -> dict[str, Any]:
    if found := _KEY_OF_100_PARTS.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise TomlFileError(f"{source}: a key has over 100 dotted parts (at line {line})")
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise TomlFileError(f"{source}: {error}") from None
    except (RecursionError, ValueError):
        raise TomlFileError(f"{source}: a value is too long, or nests too deeply") from None


def save_toml_text(path: Path, text: str) -> None:
    """Replace the file in one step, keeping the old one as NAME.previous. Raises OSError."""
    path = path.resolve()
    if path.exists():
        with open(path, "rb", opener=regular_only) as old:
            text = saved_like(old.read().decode(errors="replace"), text)
        shutil.copy2(path, path.with_name(f"{path.name}.previous"))
    replace_file(path, text)


def saved_like(old: str, text: str) -> str:
    """`text` with the BOM and the CRLF line ends of `old`, which reading drops."""
    if old.partition("\n")[0].endswith("\r"):
        text = re.sub(r"\r?\n", "\r\n", text)
    return "\ufeff" + text.removeprefix("\ufeff") if old.startswith("\ufeff") else text


def inline_toml(value: Any) -> str:
    """Spell a value on one line. tomlkit would use escapes of TOML 1.1, which tomllib refuses."""
    import tomli_w

    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline_toml, value))}]"
    if isinstance(value, dict):
        pairs = (
            tomli_w.dumps({key: 0}).removesuffix("0\n") + inline_toml(item)
            for key, item in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").rstrip("\n")


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every key by its whole path, those of tables too."""
    for name, value in table.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")


def _paths(document: Mapping[str, Any]) -> Iterator[str]:
    """The paths of `dotted`, and those in lists of tables, by an entry's number and by its name."""
    for path, value in dotted(document):
        yield path
        for number, entry in enumerate(value if isinstance(value, list) else (), 1):
            if isinstance(entry, dict):
                names = (each for key, each in entry.items() if key.lower() in _NAME_KEYS)
                for label in (f"[{number}]", *(f".{each}" for each in (number, *names))):
                    yield from (inner for inner, _ in dotted(entry, f"{path}{label}."))


def _folded(key: str) -> str:
    return key.lower().replace("-", "_")


def place_of(file: object, text: str, key: str) -> str:
    """FILE:LINE of a dotted key, or FILE alone if the key is not found.

    tomllib keeps no lines. So each place that spells the key's last part is changed in turn, to
    see whether that renames the key.
    """
    last = re.escape(key.rpartition(".")[2].replace("-", "_")).replace("_", "[-_]")
    places = re.finditer(rf"(?<![\w-]){last}(?=[\"']?\s*[=.\]])", text, re.IGNORECASE)
    tried = islice(places, _MOST_CHARACTERS_TRIED // (len(text) + 1) if key else 0)
    for place in sorted(tried, key=lambda each: not key.endswith(each[0])):
        with suppress(ValueError, RecursionError):
            marked = tomllib.loads(text[: place.end()] + _MARK + text[place.end() :])
            if any(_folded(path) == _folded(key) + _MARK for path in _paths(marked)):
                line = text.count("\n", 0, place.start()) + 1
                return f"{file}:{line}"
    return str(file)
