"""Builtins over lists."""

from collections.abc import Callable
from functools import partial, reduce

from scheduler_core.classad.evaluation.operators import BINARY, identical
from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope
from scheduler_core.classad.functions.registry import builtin, wrong_type
from scheduler_core.classad.values import ERROR, UNDEFINED, to_bytes

_COMPARISONS = {name: BINARY[name] for name in ("<", "<=", "==", "!=", ">=", ">")} | {
    "is": BINARY["=?="],
    "isnt": BINARY["=!="],
}


@builtin("size", 1)
def _size(scope: Scope, value: Datum) -> Datum:
    match value:
        case str():
            return len(to_bytes(value))
        case LazyList():
            return len(value.items)
        case Scope():
            size = len(value.ad.whole())
            scope.run.spend(size >> 4)
            return size
    return wrong_type(value)


def _summary(
    combine: Callable[[list[Datum]], Datum], if_empty: Datum, scope: Scope, items: Datum
) -> Datum:
    if not isinstance(items, LazyList):
        return wrong_type(items)
    numbers: list[Datum] = [item for item in items.values(scope) if item is not UNDEFINED]
    if not all(isinstance(item, int | float) for item in numbers):
        return ERROR
    return combine(numbers) if numbers else if_empty


def _average(numbers: list[Datum]) -> Datum:
    return BINARY["/"](reduce(BINARY["+"], numbers), float(len(numbers)))


def _better(beats: str, best: Datum, item: Datum) -> Datum:
    winner = item if BINARY[beats](item, best) else best
    assert isinstance(winner, int | float)
    return float(winner) if float in (type(best), type(item)) else int(winner)


builtin("sum", 1)(partial(_summary, partial(reduce, BINARY["+"]), 0))
builtin("avg", 1)(partial(_summary, _average, 0))
builtin("min", 1)(partial(_summary, partial(reduce, partial(_better, "<")), UNDEFINED))
builtin("max", 1)(partial(_summary, partial(reduce, partial(_better, ">")), UNDEFINED))


def _spend_on_comparing(scope: Scope, value: Datum, items: LazyList) -> None:
    if isinstance(value, str):
        scope.run.spend((len(value) >> 10) * len(items.items))


@builtin("member", 2)
def _member(scope: Scope, wanted: Datum, items: Datum) -> Datum:
    if wanted is UNDEFINED or items is UNDEFINED:
        return UNDEFINED
    if wanted is ERROR or isinstance(wanted, LazyList | Scope) or not isinstance(items, LazyList):
        return ERROR
    _spend_on_comparing(scope, wanted, items)
    return any(BINARY["=="](item, wanted) is True for item in items.values(scope))


@builtin("identicalMember", 2)
def _identical_member(scope: Scope, wanted: Datum, items: Datum) -> Datum:
    if not isinstance(items, LazyList):
        return wrong_type(items)
    if isinstance(wanted, LazyList | Scope):
        return ERROR
    return any(identical(item, wanted) is True for item in items.values(scope))


def _compare(scope: Scope, name: Datum, items: Datum, other: Datum, *, stop_at: bool) -> Datum:
    if not isinstance(name, str) or name not in _COMPARISONS:
        return wrong_type(name)
    if not isinstance(items, LazyList):
        return wrong_type(items)
    _spend_on_comparing(scope, other, items)
    for item in items.values(scope):
        result = _COMPARISONS[name](item, other)
        if result is UNDEFINED:
            return False
        if result is ERROR or result is stop_at:
            return result
    return not stop_at


builtin("anyCompare", 3)(partial(_compare, stop_at=True))
builtin("allCompare", 3)(partial(_compare, stop_at=False))
