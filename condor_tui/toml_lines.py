"""Finding a key's line in a TOML file, which tomllib does not keep."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

_MARK = "_0mark0"
_MOST_TRIES = 40


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every key by its whole path, those of tables too."""
    for name, value in table.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")


def _folded(key: str) -> str:
    return key.lower().replace("-", "_")


def line_of(text: str, key: str) -> int | None:
    """Each place that spells the key's last part is changed in turn, to see if that renames it."""
    last = re.escape(key.rpartition(".")[2].replace("-", "_")).replace("_", "[-_]")
    places = re.finditer(rf"(?<![\w-]){last}(?=[\"']?\s*[=.\]])", text, re.IGNORECASE)
    for place in sorted(islice(places, _MOST_TRIES), key=lambda each: not key.endswith(each[0])):
        with suppress(ValueError, RecursionError):
            marked = tomllib.loads(text[: place.end()] + _MARK + text[place.end() :])
            if any(_folded(path) == _folded(key) + _MARK for path, _ in dotted(marked)):
                return text.count("\n", 0, place.start()) + 1
    return None


def located(file: object, text: str, problem: str) -> str:
    """`problem` starts with the key that is at fault, if one is, and a colon."""
    line = line_of(text, problem.partition(": ")[0]) if ": " in problem else None
    return f"{file}:{line}: {problem}" if line else f"{file}: {problem}"
