"""Regular expressions, on PCRE2 as in HTCondor, but under a limit of time."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import pcre2

from scheduler_core.classad.functions.registry import builtin, not_strings
from scheduler_core.classad.limits import MAX_PATTERN_SECONDS, BudgetExceeded
from scheduler_core.classad.runtime import Datum, LazyList, Scope
from scheduler_core.classad.values import ERROR, UNDEFINED, Special, from_bytes, to_bytes

_FLAGS = {"i": pcre2.IGNORECASE, "m": pcre2.MULTILINE, "s": pcre2.DOTALL, "x": pcre2.VERBOSE}
_LEADING_OPTIONS = re.compile(
    rb"(?:\(\*(?:UTF|UCP|NO[A-Z_]+|CR|LF|CRLF|ANY|ANYCRLF|NUL|BSR_[A-Z]+|LIMIT_[A-Z]+=\d+)\))*"
)
_ESCAPE = re.compile(
    rb"\\Q.*?(?:\\E|\Z)|\\x(?:\{0*([0-9A-Fa-f]{1,2})\}|([0-9A-Fa-f]{1,2}))|\\.", re.S
)
_GROUP_REFERENCE = re.compile(rb"\\([0-9])")
_clock = threading.local()


def _check_deadline(_block: object) -> int:
    is_late = time.thread_time() > _clock.deadline
    return int(pcre2.CalloutReturn.ABORT if is_late else pcre2.CalloutReturn.PASS)


def _two_digit_hex(escape: re.Match[bytes]) -> bytes:
    """The binding turns on JavaScript's reading of `\\x`, which knows only two digits."""
    digits = escape[1] or escape[2]
    return b"\\x" + digits.zfill(2) if digits else escape[0]


@lru_cache(maxsize=1024)
def _compiled(pattern: str, options: str, backtracks: int) -> Any:
    """The compiled pattern, or None if it is not valid.

    PCRE2 counts backtracking afresh at each starting position, so a callout there reads the clock.
    """
    source = _ESCAPE.sub(_two_digit_hex, to_bytes(pattern))
    head = _LEADING_OPTIONS.match(source)
    split = head.end() if head else 0
    guarded = source[:split] + b"(*LIMIT_MATCH=%d)(*LIMIT_HEAP=65536)(?C)" % backtracks
    flags = sum(flag for letter, flag in _FLAGS.items() if letter in options)
    try:
        return pcre2.compile(guarded + source[split:], flags, jit=False, callout=_check_deadline)
    except pcre2.PatternError:
        return None


def _pattern_for(subject: bytes, pattern: str, options: str) -> Any:
    # One backtrack may scan the whole subject, so a longer one is allowed fewer.
    return _compiled(pattern, options, min(1 << 21, 1 << 30 >> len(subject).bit_length()))


@contextmanager
def _timed(scope: Scope) -> Iterator[None]:
    scope.run.spend(10)
    started = time.thread_time()
    _clock.deadline = started + MAX_PATTERN_SECONDS - scope.run.pattern_seconds
    try:
        yield
    except pcre2.LibraryError:
        raise BudgetExceeded("a regular expression in it takes too long to match") from None
    scope.run.pattern_seconds += time.thread_time() - started


def search(scope: Scope, pattern: str, text: str, options: str) -> bool | Special:
    subject = to_bytes(text)
    with _timed(scope):
        compiled = _pattern_for(subject, pattern, options)
        return ERROR if compiled is None else compiled.search(subject) is not None


@builtin("regexp", 2, 3)
def _regexp(scope: Scope, pattern: Datum, text: Datum, options: Datum = "") -> Datum:
    if isinstance(pattern, str) and isinstance(text, str) and isinstance(options, str):
        return search(scope, pattern, text, options)
    return not_strings(pattern, text, options)


@builtin("regexpMember", 2, 3)
def _regexp_member(scope: Scope, pattern: Datum, items: Datum, options: Datum = "") -> Datum:
    if not (isinstance(pattern, str) and isinstance(items, LazyList) and isinstance(options, str)):
        return not_strings(pattern, items, options)
    result: Datum = False
    for item in items.values(scope):
        if item is UNDEFINED:
            result = UNDEFINED
        elif not isinstance(item, str):
            return ERROR
        elif search(scope, pattern, item, options) is True:
            return True
    return result


def _expanded(template: list[bytes], match: Any) -> list[bytes] | None:
    """None if the template names a group beyond the last one that took part."""
    groups = [match[0], *match.groups()]
    while groups[-1] is None:
        groups.pop()
    numbers = [int(digit) for digit in template[1::2]]
    if any(number >= len(groups) for number in numbers):
        return None
    return [groups[int(part)] or b"" if odd % 2 else part for odd, part in enumerate(template)]


def _substitute(
    implied: str, scope: Scope, pattern: Datum, text: Datum, new: Datum, options: Datum = ""
) -> Datum:
    """Option f keeps the text around the matches, and g goes on after the first."""
    if not (isinstance(pattern, str) and isinstance(text, str)):
        return not_strings(pattern, text, new, options)
    if not (isinstance(new, str) and isinstance(options, str)):
        return not_strings(new, options)
    options += implied
    subject, template = to_bytes(text), _GROUP_REFERENCE.split(to_bytes(new))
    result, position, past_empty_match = bytearray(), 0, False
    with _timed(scope):
        compiled = _pattern_for(subject, pattern, options)
        if compiled is None:
            return ERROR
        for match in compiled.finditer(subject):
            start, end = match.span()
            parts = _expanded(template, match)
            if parts is None or ("g" in options and start == end == len(subject)):
                return ERROR
            if "f" in options:
                result += subject[position:start]
            elif past_empty_match and start > position:
                result += subject[position : position + 1]
            scope.run.spend_on_text(len(result) + sum(map(len, parts)))
            result += b"".join(parts)
            position, past_empty_match = end, start == end
            if "g" not in options:
                break
    return from_bytes(bytes(result + subject[position:] if "f" in options else result))


builtin("regexps", 3, 4)(partial(_substitute, ""))
builtin("replace", 3, 4)(partial(_substitute, "f"))
builtin("replaceAll", 3, 4)(partial(_substitute, "fg"))
