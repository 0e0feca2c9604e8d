"""Finding a key's line in a TOML file, which tomllib does not keep."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

_MARK = "_0mark0"
_NAME_KEYS = ("name", f"name{_MARK}")
# Each try parses the whole text, and an error must come quickly.
_MOST_CHARACTERS_TRIED = 1_000_000


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every key by its whole path, those of tables too."""
    for name, value in table.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")


def _paths(document: Mapping[str, Any]) -> Iterator[str]:
    """As `dotted`. An entry of a list of tables goes by its number, and by its name."""
    for path, value in dotted(document):
        yield path
        for number, entry in enumerate(value if isinstance(value, list) else (), 1):
            if isinstance(entry, dict):
                names = (each for key, each in entry.items() if key.lower() in _NAME_KEYS)
                for label in (f"[{number}]", *(f".{each}" for each in (number, *names))):
                    yield from (inner for inner, _ in dotted(entry, f"{path}{label}."))


def _folded(key: str) -> str:
    return key.lower().replace("-", "_")


def line_of(text: str, key: str) -> int | None:
    """Each place that spells the key's last part is changed in turn, to see if that renames it."""
    last = re.escape(key.rpartition(".")[2].replace("-", "_")).replace("_", "[-_]")
    places = re.finditer(rf"(?<![\w-]){last}(?=[\"']?\s*[=.\]])", text, re.IGNORECASE)
    tried = islice(places, _MOST_CHARACTERS_TRIED // (len(text) + 1))
    for place in sorted(tried, key=lambda each: not key.endswith(each[0])):
        with suppress(ValueError, RecursionError):
            marked = tomllib.loads(text[: place.end()] + _MARK + text[place.end() :])
            if any(_folded(path) == _folded(key) + _MARK for path in _paths(marked)):
                return text.count("\n", 0, place.start()) + 1
    return None


def located(file: object, text: str, problem: str) -> str:
    """`problem` starts with the key that is at fault, if one is, and a colon."""
    key, colon, what = problem.partition(": ")
    if what.startswith("it is missing"):
        key = key.rpartition(".")[0] + ".name"
    line = line_of(text, key) if colon else None
    return f"{file}:{line}: {problem}" if line else f"{file}: {problem}"
