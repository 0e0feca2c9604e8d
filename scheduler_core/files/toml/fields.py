"""Reading typed values out of a TOML file's tables, with errors that name the key."""

import difflib
import math
import re
import shlex
from collections.abc import Callable, Mapping
from datetime import UTC, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from scheduler_core.classad import ClassAdSyntaxError, Expr, parse, to_expr

Read = TypeVar("Read")
Reader = Callable[[Any], Any]

_AMOUNT = re.compile(r"([0-9]+(?:\.[0-9]*)?)\s*([a-z]*)")
_KB_PER_UNIT = {
    letter + ending: 1024**power
    for power, letter in enumerate("kmgt")
    for ending in ("", "b", "ib")
}
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_LARGEST = 10**12


class TomlFileError(ValueError):
    """A fault in one of our TOML files. `key` is the dotted key at fault, if there is one."""

    def __init__(self, problem: str, key: str = "", *, line_key: str = "") -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        #: The key whose line is reported. A missing key has none, so it names a neighbour.
        self.line_key = line_key or key


def read_table(table: object, where: str, readers: Mapping[str, Reader]) -> dict[str, Any]:
    """Read a table's values, by lower-case key. `where` is its own key, and empty at the top."""
    if not isinstance(table, dict):
        raise TomlFileError("expected a table of keys and values", where)
    values = {}
    for spelling, value in table.items():
        key, path = spelling.lower(), f"{where}.{spelling}".lstrip(".")
        if key not in readers:
            close = difflib.get_close_matches(key, readers, n=1)
            known = ", ".join(readers)
            hint = f"did you mean {close[0]}?" if close else f"the keys here are {known}"
            raise TomlFileError(f"unknown key; {hint}", path)
        if key in values:
            raise TomlFileError("it is given twice", path)
        values[key] = read_value(value, path, readers[key])
    return values


def read_value(value: object, path: str, reader: Callable[[Any], Read]) -> Read:
    try:
        return reader(value)
    except TomlFileError:
        raise
    except (ValueError, ClassAdSyntaxError) as error:
        raise TomlFileError(str(error), path) from None


def version_up_to(newest: int, number: Reader) -> Reader:
    def read(value: object) -> None:
        if (given := number(value)) > newest:
            raise ValueError(f"the file has format {given}, and this release reads up to {newest}")

    return read


def any_table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("expected a table of names and values")
    return value


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, without quotes, not {value!r}")
    return value


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError(f"expected text in quotes, not {value!r}")
    return value


def texts(value: object) -> tuple[str, ...]:
    return tuple(text(item) for item in (value if isinstance(value, list) else [value]))


def number(value: object) -> float:
    if isinstance(value, str):
        raise ValueError(f"expected a number, without quotes, not {value!r}")
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _LARGEST:
        raise ValueError(f"expected a number from 0 to {_LARGEST:,}, not {value!r}")
    return value


def count(value: object) -> int:
    amount = number(value)
    if amount != int(amount):
        raise ValueError(f"expected a whole number, not {value!r}")
    return int(amount)


def within(reader: Reader, least: float, most: float = math.inf) -> Reader:
    def read(value: object) -> object:
        amount = reader(value)
        if not least <= amount <= most:
            bound = f"at least {least:,g}" if amount < least else f"at most {most:,.0f}"
            raise ValueError(f"it must be {bound}, not {value!r}")
        return amount

    return read


def _amount(value: object, units: Mapping[str, int], bare: int, example: str) -> float:
    if not isinstance(value, str):
        return number(value) * bare
    match = _AMOUNT.fullmatch(value.strip().lower())
    if match is None or (match[2] and match[2] not in units):
        raise ValueError(f"expected such as {example}, not {value!r}")
    return number(float(match[1])) * units.get(match[2], bare)


def seconds(value: object) -> float:
    return _amount(value, _SECONDS_PER_UNIT, 1, '30, "90 s", "5 min" or "2 h"')


def megabytes(value: object) -> int:
    return int(_amount(value, _KB_PER_UNIT, 1024, '"8 GB" or "512 MB"') // 1024)


def kilobytes(value: object) -> int:
    return int(_amount(value, _KB_PER_UNIT, 1, '"100 GB" or "512 MB"'))


def expression(value: object) -> Expr:
    if isinstance(value, bool | int | float):
        return to_expr(value)
    return parse(text(value).strip())


def zone(value: object) -> tzinfo:
    if text(value).upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(text(value))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'{value!r} is not a time zone; write such as "Europe/Berlin"') from None


def command(value: object) -> tuple[str, ...]:
    words = texts(value) if isinstance(value, list) else tuple(shlex.split(text(value)))
    if not words:
        raise ValueError("it names no program")
    return words


def choice(*options: str) -> Reader:
    def read(value: object) -> str:
        if text(value).lower() not in options:
            raise ValueError(f"expected {' or '.join(map(repr, options))}, not {value!r}")
        return text(value).lower()

    return read
