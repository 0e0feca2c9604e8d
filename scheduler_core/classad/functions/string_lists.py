"""Builtins over lists that are written as one string, such as "a, b"."""

import re
from collections.abc import Callable

from scheduler_core.classad.evaluation.runtime import Datum, Scope
from scheduler_core.classad.functions.conversions import leading_number
from scheduler_core.classad.functions.regex import search
from scheduler_core.classad.functions.registry import builtin, wrong_type
from scheduler_core.classad.values import ERROR, UNDEFINED, fold, from_bytes, to_bytes, truncate
from scheduler_core.support.caching import cached_by_text

#: What a comparison does to letter case: `str` keeps it, and `fold` ignores it.
_Case = Callable[[str], str]
_SPACE = " \t\r\n\f\v"
# HTCondor starts from C's FLT_MIN and FLT_MAX, so the maximum of negative numbers is about zero.
_FLT_MIN, _FLT_MAX = 1.1754943508222875e-38, 3.4028234663852886e38


def _pieces(text: str, delimiters: str) -> list[str]:
    if not delimiters:
        return [text] if text else []
    pattern = b"[^" + re.escape(to_bytes(delimiters)) + b"]+"
    return [from_bytes(piece) for piece in re.findall(pattern, to_bytes(text))]


@cached_by_text
def _items(text: str, delimiters: str) -> tuple[str, ...]:
    return tuple(filter(None, (piece.strip(_SPACE) for piece in _pieces(text, delimiters))))


@builtin("stringListSize", 1, 2, cuts_text=True)
def _size(_scope: Scope, text: Datum, delimiters: Datum = ", ") -> Datum:
    if not isinstance(text, str) or not isinstance(delimiters, str):
        return ERROR
    return len(_items(text, delimiters))


def _declare_summary(name: str, combine: Callable[[list[float]], float], if_empty: Datum) -> None:
    @builtin(name, 1, 2, cuts_text=True)
    def summary(scope: Scope, text: Datum, delimiters: Datum = ", ") -> Datum:
        if not isinstance(text, str) or not isinstance(delimiters, str):
            return ERROR
        items = _items(text, delimiters)
        if not items:
            return if_empty
        scope.run.spend(len(items))
        numbers = [number for number in map(leading_number, items) if number is not None]
        if len(numbers) < len(items):
            return ERROR
        is_real = any(item.strip("+-0123456789") for item in items)
        return combine(numbers) if is_real else truncate(combine(numbers))


_declare_summary("stringListSum", sum, 0.0)
_declare_summary("stringListAvg", lambda numbers: sum(numbers) / len(numbers), 0.0)
_declare_summary("stringListMin", lambda numbers: min(_FLT_MAX, *numbers), UNDEFINED)
_declare_summary("stringListMax", lambda numbers: max(_FLT_MIN, *numbers), UNDEFINED)


def _is_member(item: str, text: str, delimiters: str, case: _Case) -> bool:
    return case(item) in map(case, _items(text, delimiters))


def _is_subset(subset: str, text: str, delimiters: str, case: _Case) -> bool:
    wanted = set(map(case, _items(subset, delimiters)))
    return not subset or (bool(wanted) and wanted <= set(map(case, _items(text, delimiters))))


def _declare_test(name: str, test: Callable[[str, str, str, _Case], bool], case: _Case) -> None:
    @builtin(name, 2, 3, cuts_text=True)
    def contains(_scope: Scope, wanted: Datum, text: Datum, delimiters: Datum = UNDEFINED) -> Datum:
        is_unknown = wanted is UNDEFINED and text is UNDEFINED
        wanted = "" if wanted is UNDEFINED else wanted
        text = "" if text is UNDEFINED else text
        delimiters = ", \t\r\n" if delimiters is UNDEFINED else delimiters
        if isinstance(wanted, str) and isinstance(text, str) and isinstance(delimiters, str):
            return UNDEFINED if is_unknown else test(wanted, text, delimiters, case)
        return ERROR


_declare_test("stringListMember", _is_member, str)
_declare_test("stringListIMember", _is_member, fold)
_declare_test("stringListSubsetMatch", _is_subset, str)
_declare_test("stringListISubsetMatch", _is_subset, fold)


@builtin("stringListsIntersect", 2, 3, cuts_text=True)
def _intersect(_scope: Scope, left: Datum, right: Datum, delimiters: Datum = "") -> Datum:
    if not (isinstance(left, str) and isinstance(right, str) and isinstance(delimiters, str)):
        return wrong_type(left, right, delimiters)
    marks = delimiters or " ,"
    return not set(_pieces(left, marks)).isdisjoint(_pieces(right, marks))


@builtin("stringList_regexpMember", 2, 4, cuts_text=True)
def _pattern_member(
    scope: Scope, pattern: Datum, text: Datum, delimiters: Datum = ", ", options: Datum = ""
) -> Datum:
    if not (isinstance(pattern, str) and isinstance(text, str)):
        return ERROR
    if not (isinstance(delimiters, str) and isinstance(options, str)):
        return ERROR
    if search(scope, pattern, "", fold(options)) is ERROR:
        return ERROR
    items = _items(text, delimiters)
    if not items:
        return UNDEFINED
    return any(search(scope, pattern, item, fold(options)) is True for item in items)
