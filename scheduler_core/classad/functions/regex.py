"""Regular expressions, on PCRE2 as in HTCondor, but under a limit of time."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import pcre2

from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope
from scheduler_core.classad.functions.registry import builtin, wrong_type
from scheduler_core.classad.limits import MAX_PATTERN_SECONDS, BudgetExceeded
from scheduler_core.classad.values import ERROR, UNDEFINED, Special, from_bytes, to_bytes
from scheduler_core.support.caching import bounded_cache, cached_by_text

_FLAGS = {"i": pcre2.IGNORECASE, "m": pcre2.MULTILINE, "s": pcre2.DOTALL, "x": pcre2.VERBOSE}
_LEADING_OPTIONS = re.compile(
    rb"(?:\(\*(?:UTF|UCP|NO[A-Z_]+|CR|LF|CRLF|ANY|ANYCRLF|NUL|BSR_[A-Z]+|LIMIT_[A-Z]+=\d+)\))*"
)
_DIALECT = re.compile(
    rb"\\Q.*?(?:\\E|\Z)|\\x(?:\{0*(?P<braced>[0-9A-Fa-f]+)\}|(?!\{)(?P<hex>[0-9A-Fa-f]{0,2}))"
    rb"|\\[gkopPN]\{|\\.|(?P<braces>\{(?!\d+(?:,\d*)?\})(?=[\d\s,]+\}))",
    re.DOTALL,
)
_RESPELLED = {b"\\C": b"(?s:.)", b"\\U": b"\\L", b"\\u": b"\\L", b"\\x": b"\\L"}
_GROUP_REFERENCE = re.compile(rb"\\([0-9])")
_TOO_SLOW = "a regular expression in it takes too long to match"
_clock = threading.local()
# A pool asks the same few patterns about the same few strings, over and over.
_answers: dict[tuple[str, str, str], bool | Special] = {}
_ANSWERS_KEPT = 20_000
_SHORT_QUESTION = 500
_MOST_UNTIMED_SEARCHES = 10
# To PCRE2, `[.a.]` is a collating element, which it refuses.
_CLASS = r"\[(?!\.[^]]*\.\])\^?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|[\w.@])+-?\]"
_ONE_CHARACTER = rf"[\w .,:;=/@-]|\\[dw.+*?()|$^/-]|{_CLASS}"
# A simple pattern repeats nothing but a single character, so the work has a bound.
_SIMPLE_PIECE = re.compile(rf"(?:{_ONE_CHARACTER})[*+?]?|[()|^$]", re.ASCII)
_LONGEST_SIMPLE_PATTERN = 200
_MOST_COMPARISONS = 4_000_000


class SimplePattern(NamedTuple):
    compiled: re.Pattern[str]
    #: The pattern is sure to be quick on ASCII text up to this length.
    longest_text: int


@bounded_cache(1024)
def simple_pattern(pattern: str, ignores_case: bool) -> SimplePattern | None:
    """The pattern for Python's `re`, if it means the same there and is sure to be quick.

    A guarded PCRE2 search takes 40 µs, which is too long to ask of every slot at each keystroke.
    Pass only short patterns, since they are cached.
    """
    if _SIMPLE_PIECE.sub("", pattern):
        return None
    try:
        compiled = re.compile(pattern, re.ASCII | re.IGNORECASE if ignores_case else re.ASCII)
    except re.error:
        return None
    paths = (pattern.count("|") + 1) ** (pattern.count("(") + 1)
    # The start, and the end of each repeat, may be tried at every place in the text.
    places = 1 + sum(map(pattern.count, "*+?"))
    longest = (_MOST_COMPARISONS // (paths * (len(pattern) + 1))) ** (1 / places) - 1
    return SimplePattern(compiled, int(longest // 1))


def _check_deadline(_block: object) -> int:
    is_late = time.thread_time() > _clock.deadline
    return int(pcre2.CalloutReturn.ABORT if is_late else pcre2.CalloutReturn.PASS)


def _as_in_condor(piece: re.Match[bytes]) -> bytes:
    """Respell what our PCRE2 reads otherwise than HTCondor's. `\\L` is an error in both.

    The binding forbids `\\C` and reads `\\x` and `\\u` as JavaScript does; and PCRE2 took `{,2}`
    for plain text until 10.43.
    """
    if piece["braces"]:
        return b"\\{"
    digits = piece["braced"] or piece["hex"]
    if digits is None:
        return _RESPELLED.get(piece[0], piece[0])
    return b"\\x" + digits.zfill(2) if len(digits) <= 2 else b"\\o{%o}" % int(digits, 16)


@cached_by_text
def _compiled(pattern: str, flags: int, backtracks: int) -> Any:
    """The compiled pattern, or None if it is not valid.

    PCRE2 counts backtracking afresh at each starting position, so a callout there reads the clock.
    """
    source = _DIALECT.sub(_as_in_condor, to_bytes(pattern))
    head = _LEADING_OPTIONS.match(source)
    split = head.end() if head else 0
    guarded = source[:split] + b"(*LIMIT_MATCH=%d)(*LIMIT_HEAP=65536)(?C)" % backtracks
    try:
        return pcre2.compile(guarded + source[split:], flags, jit=False, callout=_check_deadline)
    except pcre2.PatternError:
        return None


def _pattern_for(subject: bytes, pattern: str, options: str) -> Any:
    # A backtrack may scan the whole subject, so a longer subject is allowed fewer.
    backtracks = min(1 << 21, 1 << 30 >> len(subject).bit_length())
    flags = sum(flag for letter, flag in _FLAGS.items() if letter in options)
    return _compiled(pattern, flags, backtracks)


@contextmanager
def _timed(scope: Scope) -> Iterator[None]:
    started = time.thread_time()
    _clock.deadline = started + MAX_PATTERN_SECONDS - scope.run.pattern_seconds
    try:
        yield
    except pcre2.LibraryError:
        raise BudgetExceeded(_TOO_SLOW) from None
    scope.run.pattern_seconds += time.thread_time() - started
    if scope.run.pattern_seconds > MAX_PATTERN_SECONDS:
        raise BudgetExceeded(_TOO_SLOW)


def search(scope: Scope, pattern: str, text: str, options: str) -> bool | Special:
    run = scope.run
    run.spend(10)
    run.searches += 1
    may_be_simple = options in ("", "i") and len(pattern) <= _LONGEST_SIMPLE_PATTERN
    is_untimed = may_be_simple and run.searches <= _MOST_UNTIMED_SEARCHES
    simple = is_untimed and simple_pattern(pattern, options == "i")
    if simple and len(text) <= simple.longest_text and text.isascii():
        return simple.compiled.search(text) is not None
    question = (pattern, text, options)
    answer = _answers.get(question)
    if answer is None:
        subject = to_bytes(text)
        with _timed(scope):
            compiled = _pattern_for(subject, pattern, options)
            answer = ERROR if compiled is None else compiled.search(subject) is not None
        if len(_answers) >= _ANSWERS_KEPT:
            _answers.clear()
        if sum(map(len, question)) <= _SHORT_QUESTION:
            _answers[question] = answer
    return answer


@builtin("regexp", 2, 3)
def _regexp(scope: Scope, pattern: Datum, text: Datum, options: Datum = "") -> Datum:
    if isinstance(pattern, str) and isinstance(text, str) and isinstance(options, str):
        return search(scope, pattern, text, options)
    return wrong_type(pattern, text, options)


@builtin("regexpMember", 2, 3)
def _regexp_member(scope: Scope, pattern: Datum, items: Datum, options: Datum = "") -> Datum:
    if not (isinstance(pattern, str) and isinstance(items, LazyList) and isinstance(options, str)):
        return wrong_type(pattern, items, options)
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
    """The replacement, in pieces; None if the template names a group past the last one matched."""
    groups = [match[0], *match.groups()]
    while groups[-1] is None:
        groups.pop()
    numbers = [int(digit) for digit in template[1::2]]
    if any(number >= len(groups) for number in numbers):
        return None
    return [groups[int(part)] or b"" if odd % 2 else part for odd, part in enumerate(template)]


def _matches(subject: bytes, pattern: str, options: str) -> Iterator[Any]:
    """Yield the matches, and None for a step of one byte past a place with only an empty one."""
    compiled, position = _pattern_for(subject, pattern, options), 0
    while match := compiled.search(subject, position):
        yield match
        position = match.end()
        while match and match.start() == position:
            longer = _pattern_for(subject, "(*NOTEMPTY_ATSTART)" + pattern, options)
            match = longer.match(subject, position)
            yield match
            position = match.end() if match else position + 1


def _substitute(
    implied: str, scope: Scope, pattern: Datum, text: Datum, new: Datum, options: Datum = ""
) -> Datum:
    """Option f keeps the text around the matches, and g goes on after the first."""
    if not (isinstance(pattern, str) and isinstance(text, str)):
        return wrong_type(pattern, text, new, options)
    if not (isinstance(new, str) and isinstance(options, str)):
        return wrong_type(new, options)
    options += implied
    scope.run.spend(10)
    subject, template = to_bytes(text), _GROUP_REFERENCE.split(to_bytes(new))
    result, position = bytearray(), 0
    with _timed(scope):
        if _pattern_for(subject, pattern, options) is None:
            return ERROR
        for match in _matches(subject, pattern, options):
            # Where the search stepped over a byte, HTCondor keeps it even without option f.
            parts = _expanded(template, match) if match else [subject[position : position + 1]]
            if parts is None or (match is None and position == len(subject)):
                return ERROR
            scope.run.spend(len(parts))
            scope.run.spend_on_text(sum(map(len, parts)))
            result += subject[position : match.start()] if match and "f" in options else b""
            result += b"".join(parts)
            position = match.end() if match else position + 1
            if "g" not in options:
                break
    result += subject[position:] if "f" in options else b""
    scope.run.spend_on_text(len(result))
    return from_bytes(bytes(result))


builtin("regexps", 3, 4)(partial(_substitute, ""))
builtin("replace", 3, 4)(partial(_substitute, "f"))
builtin("replaceAll", 3, 4)(partial(_substitute, "fg"))
