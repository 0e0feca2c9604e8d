"""The operators that need both operands. `&&`, `||` and `?:` are in the compiler."""

import math
import operator
from collections.abc import Callable
from typing import Any

from scheduler_core.classad import values
from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope
from scheduler_core.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, Special, truth, wrap

Binary = Callable[[Datum, Datum], Datum]


def wrong_operands(left: Datum, right: Datum) -> Special:
    """The result for operands of the wrong type: error beats undefined, which beats the types."""
    if left is ERROR or right is ERROR:
        return ERROR
    return UNDEFINED if left is UNDEFINED or right is UNDEFINED else ERROR


def _comparison(compare: Callable[[Any, Any], bool]) -> Binary:
    def apply(left: Datum, right: Datum) -> Datum:
        if isinstance(left, int) and isinstance(right, int):
            return compare(left, right)
        if isinstance(left, str) and isinstance(right, str):
            if left.isascii() and right.isascii():
                return compare(left.lower(), right.lower())
            return compare(values.to_bytes(left).lower(), values.to_bytes(right).lower())
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            return compare(float(left), float(right))
        if isinstance(left, (AbsTime, RelTime)) and type(right) is type(left):
            return compare(left.seconds, right.seconds)
        return wrong_operands(left, right)

    return apply


def identical(left: Datum, right: Datum) -> Datum:
    if type(left) is not type(right):
        return False
    return ERROR if isinstance(left, (LazyList, Scope)) else left == right


def _not_identical(left: Datum, right: Datum) -> Datum:
    same = identical(left, right)
    return same if same is ERROR else not same


def divide_reals(left: float, right: float) -> float:
    if right:
        return left / right
    return math.nan if left == 0 else left * math.copysign(math.inf, right)


def divide_integers(left: int, right: int) -> int | Special:
    if right == 0:
        return ERROR
    quotient = abs(left) // abs(right)
    return min(quotient, values.INT_MAX) if (left < 0) == (right < 0) else -quotient


def remainder(left: int, right: int) -> int | Special:
    if right == 0:
        return ERROR
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _add_times(left: Datum, right: Datum) -> Datum:
    match left, right:
        case (AbsTime() as moment, RelTime() as span) | (RelTime() as span, AbsTime() as moment):
            return AbsTime(moment.seconds + values.truncate(span.seconds, 32), moment.offset)
        case RelTime(first), RelTime(second):
            return RelTime(first + second)
    return wrong_operands(left, right)


def _subtract_times(left: Datum, right: Datum) -> Datum:
    match left, right:
        case (AbsTime(first), AbsTime(second)) | (RelTime(first), RelTime(second)):
            return RelTime(float(first - second))
        case AbsTime(), RelTime(seconds):
            return _add_times(left, RelTime(-seconds))
    return wrong_operands(left, right)


def _multiply_times(left: Datum, right: Datum) -> Datum:
    span, factor = (left, right) if isinstance(left, RelTime) else (right, left)
    if isinstance(span, RelTime) and (type(factor) is int or type(factor) is float):
        return RelTime(span.seconds * factor)
    return wrong_operands(left, right)


def _divide_times(left: Datum, right: Datum) -> Datum:
    if isinstance(left, RelTime) and (type(right) is int or type(right) is float):
        return RelTime(divide_reals(left.seconds, right))
    return wrong_operands(left, right)


def _arithmetic(
    on_integers: Callable[[int, int], int | Special],
    on_reals: Callable[[float, float], float] | None,
    on_others: Binary,
) -> Binary:
    def apply(left: Datum, right: Datum) -> Datum:
        if isinstance(left, int) and isinstance(right, int):
            whole = on_integers(left, right)
            if whole is ERROR or whole is UNDEFINED or values.INT_MIN <= whole <= values.INT_MAX:
                return whole
            return wrap(whole)
        if on_reals and isinstance(left, (int, float)) and isinstance(right, (int, float)):
            real = on_reals(float(left), float(right))
            return ERROR if real == math.inf else real
        return on_others(left, right)

    return apply


def _bitwise(combine: Callable[[int, int], int]) -> Binary:
    def apply(left: Datum, right: Datum) -> Datum:
        if type(left) is int and type(right) is int:
            return wrap(combine(left, right))
        return wrong_operands(left, right)

    return apply


# Counts outside 0..63 behave as they do in HTCondor's x86 builds.
def _shift_right(number: int, count: int) -> int:
    return number >> (count & 63) if number >= 0 else number >> min(max(count, 0), 64)


def _shift_right_unsigned(number: int, count: int) -> int:
    if number >= 0:
        return number >> (count & 63)
    return (number >> 1 & values.INT_MAX) >> (count - 1 & 63)


BINARY: dict[str, Binary] = {
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "=?=": identical,
    "=!=": _not_identical,
    "+": _arithmetic(operator.add, operator.add, _add_times),
    "-": _arithmetic(operator.sub, operator.sub, _subtract_times),
    "*": _arithmetic(operator.mul, operator.mul, _multiply_times),
    "/": _arithmetic(divide_integers, divide_reals, _divide_times),
    "%": _arithmetic(remainder, None, wrong_operands),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda number, count: number << (count & 63)),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}


def _not(value: Datum) -> Datum:
    condition = truth(value)
    return not condition if isinstance(condition, bool) else condition


def _plus(value: Datum) -> Datum:
    return value if type(value) in (int, float, RelTime, Special) else ERROR


def _minus(value: Datum) -> Datum:
    if type(value) is int:
        return wrap(-value)
    if type(value) is float:
        return -value
    return RelTime(-value.seconds) if isinstance(value, RelTime) else wrong_operands(value, value)


def _complement(value: Datum) -> Datum:
    return ~value if type(value) is int else wrong_operands(value, value)


UNARY: dict[str, Callable[[Datum], Datum]] = {"!": _not, "+": _plus, "-": _minus, "~": _complement}
