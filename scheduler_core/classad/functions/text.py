"""Builtins over strings and version numbers. Strings count and compare as bytes."""

import os.path
import re
from collections.abc import Callable, Iterable
from functools import partial

from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope
from scheduler_core.classad.functions.conversions import as_string
from scheduler_core.classad.functions.registry import ANY_NUMBER, builtin
from scheduler_core.classad.values import ERROR, UNDEFINED, Special, from_bytes, to_bytes, wrap

_Compare = Callable[[bytes, bytes], int]
_NUMBER = re.compile(rb"(0*)(\d+)")


@builtin("strcat", 0, ANY_NUMBER)
def _strcat(scope: Scope, *values: Datum) -> Datum:
    parts = []
    for value in values:
        text = as_string(scope, value)
        if isinstance(text, Special):
            return text
        parts.append(to_bytes(text))
    scope.run.spend_on_text(sum(map(len, parts)))
    return from_bytes(b"".join(parts))


@builtin("join", 0, ANY_NUMBER)
def _join(scope: Scope, *values: Datum) -> Datum:
    separator: Datum = values[0] if values else ""
    items: Iterable[Datum] = values[1:]
    if len(values) in (1, 2) and isinstance(values[-1], LazyList):
        items = values[-1].values(scope)
        separator = separator if len(values) == 2 else ""
    texts = [as_string(scope, value) for value in (separator, *items)]
    if ERROR in texts:
        return ERROR
    parts = [to_bytes(text) for text in texts[1:] if isinstance(text, str)]
    if not parts and UNDEFINED in texts:
        return UNDEFINED
    first = next((index for index, part in enumerate(parts) if part), len(parts))
    glue = to_bytes(texts[0]) if isinstance(texts[0], str) else b""
    scope.run.spend_on_text(sum(map(len, parts)) + len(glue) * len(parts))
    return from_bytes(glue.join(parts[first:]))


@builtin("substr", 2, 3)
def _substr(_scope: Scope, text: Datum, *bounds: Datum) -> Datum:
    if any(value is UNDEFINED for value in (text, *bounds)):
        return UNDEFINED
    numbers = [wrap(bound, 32) for bound in bounds if type(bound) is int]
    if not isinstance(text, str) or len(numbers) < len(bounds):
        return ERROR
    tail = to_bytes(text)[numbers[0] :]
    return from_bytes(tail[: numbers[1]] if len(numbers) == 2 else tail)


def _recased(recase: Callable[[bytes], bytes], scope: Scope, value: Datum) -> Datum:
    text = as_string(scope, value)
    return text if isinstance(text, Special) else from_bytes(recase(to_bytes(text)))


builtin("toUpper", 1)(partial(_recased, bytes.upper))
builtin("toLower", 1)(partial(_recased, bytes.lower))


def _sign(left: bytes, right: bytes) -> int:
    return (left > right) - (left < right)


def _version_order(left: bytes, right: bytes) -> int:
    """Byte order, except that where the two first differ inside a number, the numbers decide."""
    if left == right:
        return 0
    same = len(os.path.commonprefix([left, right]))  # noqa: RUF071
    number_start = len(left[:same].rstrip(b"0123456789"))
    first, second = _NUMBER.match(left, number_start), _NUMBER.match(right, number_start)
    if first and second:
        # Leading zeros make a fraction, and the more of them, the smaller it is.
        if len(first[1]) != len(second[1]):
            return len(second[1]) - len(first[1])
        if not first[1] and len(first[2]) != len(second[2]):
            return len(first[2]) - len(second[2])
    here, there = (int.from_bytes(text[same : same + 1], signed=True) for text in (left, right))
    return here - there


def _compared(compare: _Compare, scope: Scope, left: Datum, right: Datum) -> Datum:
    if left is UNDEFINED or right is UNDEFINED:
        return UNDEFINED
    first, second = as_string(scope, left), as_string(scope, right)
    if isinstance(first, Special) or isinstance(second, Special):
        return ERROR
    return compare(to_bytes(first), to_bytes(second))


_COMPARISONS: dict[str, _Compare] = {
    "strcmp": _sign,
    "stricmp": lambda left, right: _sign(left.lower(), right.lower()),
    "versioncmp": _version_order,
    "versionLT": lambda left, right: _version_order(left, right) < 0,
    "versionLE": lambda left, right: _version_order(left, right) <= 0,
    "versionEQ": lambda left, right: _version_order(left, right) == 0,
    "versionGE": lambda left, right: _version_order(left, right) >= 0,
    "versionGT": lambda left, right: _version_order(left, right) > 0,
}
for _name, _compare in _COMPARISONS.items():
    builtin(_name, 2, cuts_text=True)(partial(_compared, _compare))


@builtin("version_in_range", 3, cuts_text=True)
def _version_in_range(scope: Scope, version: Datum, lowest: Datum, highest: Datum) -> Datum:
    if lowest is UNDEFINED or highest is UNDEFINED:
        return UNDEFINED
    above = _compared(_COMPARISONS["versionLE"], scope, lowest, version)
    below = _compared(_COMPARISONS["versionLE"], scope, version, highest)
    return ERROR if isinstance(above, Special) or isinstance(below, Special) else above and below


@builtin("split", 1, 2, cuts_text=True)
def _split(scope: Scope, text: Datum, separators: Datum = ", \t") -> Datum:
    if not isinstance(text, str) or not isinstance(separators, str):
        return ERROR
    data, marks = to_bytes(text), to_bytes(separators)
    pieces = re.split(b"([" + re.escape(marks) + b"])", data) if marks else [data]
    scope.run.spend(len(pieces))
    items, last_visible_mark = [], b""
    for piece, mark in zip(pieces[::2], [*pieces[1::2], b""], strict=True):
        # Nothing between two separators is an item only if the same visible one comes again.
        if piece or (mark and mark == last_visible_mark):
            items.append(from_bytes(piece))
        if not mark.isspace():
            last_visible_mark = mark
    return LazyList.of(items, scope)


def _split_at_sign(scope: Scope, name: Datum, *, alone_is_host: bool) -> Datum:
    if not isinstance(name, str):
        return ERROR
    before, sign, after = name.partition("@")
    return LazyList.of(["", name] if alone_is_host and not sign else [before, after], scope)


builtin("splitUserName", 1)(partial(_split_at_sign, alone_is_host=False))
builtin("splitSlotName", 1)(partial(_split_at_sign, alone_is_host=True))
