"""Type tests and conversions."""

import re

from scheduler_core.classad import times, values
from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope, condor_text
from scheduler_core.classad.functions.registry import builtin
from scheduler_core.classad.syntax.errors import ClassAdSyntaxError
from scheduler_core.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, Special, truncate

_TYPE_TESTS = {
    "isBoolean": bool, "isInteger": int, "isReal": float, "isString": str, "isList": LazyList,
    "isClassAd": Scope, "isAbsTime": AbsTime, "isRelTime": RelTime,
}  # fmt: skip
_C_NUMBER = re.compile(
    r"\s*([-+]?(?:(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[-+]?\d+)?)"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan))",
    re.ASCII | re.IGNORECASE,
)

for _name, _type in _TYPE_TESTS.items():
    builtin(_name, 1)(lambda _scope, value, wanted=_type: type(value) is wanted)
builtin("isUndefined", 1)(lambda _scope, value: value is UNDEFINED)
builtin("isError", 1)(lambda _scope, value: value is ERROR)


def leading_number(text: str) -> float | None:
    """The number that `text` starts with, as C's strtod reads it."""
    match = _C_NUMBER.match(text)
    if match is None:
        return None
    try:
        return float.fromhex(match[1]) if match[2] else float(match[1])
    except OverflowError:
        return float("-inf" if match[1][0] == "-" else "inf")


def as_real(value: Datum) -> float | Special:
    match value:
        case int() | float():
            return float(value)
        case AbsTime():
            return float(value.seconds)
        case RelTime(seconds):
            return float(truncate(seconds, 32))
        case str():
            number = leading_number(value)
            return ERROR if number is None else number
    return UNDEFINED if value is UNDEFINED else ERROR


def as_integer(value: Datum) -> int | Special:
    if isinstance(value, int):
        return int(value)
    real = as_real(value)
    return real if isinstance(real, Special) else truncate(real)


def as_string(scope: Scope, value: Datum) -> str | Special:
    if isinstance(value, str | Special):
        return value
    try:
        if isinstance(value, AbsTime):
            return times.format_absolute(value)
        text = times.format_relative(value) if isinstance(value, RelTime) else condor_text(value)
    except (ClassAdSyntaxError, OverflowError, OSError):  # a spoiled ad, or a year out of range
        return ERROR
    scope.run.spend(len(text) >> 3)
    return text


builtin("int", 1)(lambda _scope, value: as_integer(value))
builtin("real", 1)(lambda _scope, value: as_real(value))
builtin("string", 1)(as_string)


@builtin("bool", 1)
def _bool(_scope: Scope, value: Datum) -> Datum:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(values.fold(value), UNDEFINED)
    return truncate(value.seconds) != 0 if isinstance(value, RelTime) else values.truth(value)
