"""Scalars to and from their text. Most attributes are one literal, and never meet the parser."""

import math
import re
from collections.abc import Sequence

from scheduler_core.classad import times, values
from scheduler_core.classad.syntax.strings import STRING_PATTERN, quote, unescape
from scheduler_core.classad.values import NOT_TEXT, AbsTime, RelTime, Scalar, Special
from scheduler_core.support.caching import bounded_cache

KEYWORD_VALUES: dict[str, Scalar] = {
    "true": True, "false": False, "undefined": values.UNDEFINED, "error": values.ERROR,
}  # fmt: skip

_LITERAL = re.compile(
    rf'(?P<plain>"[^"\\\0{NOT_TEXT}]*")|(?P<count>0|[1-9][0-9]{{0,17}})'
    r"|(?P<number>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<keyword>(?i:true|false|undefined|error))|{STRING_PATTERN}",
    re.ASCII,
)
_SIMPLE_BUT_STRING = r"-?+(?:[1-9][0-9]*+|0)(?:\.[0-9]++|)|true|false"
#: A pattern for a simple literal in ASCII text.
SIMPLE_LITERAL = rf'"[^"\\\n]*+"|{_SIMPLE_BUT_STRING}'
#: Tells cheaply that the commonest texts parse.
is_simple_literal = re.compile(rf'"[^"\\\n\0{NOT_TEXT}]*"|{_SIMPLE_BUT_STRING}').fullmatch
find_non_text = re.compile(f"[{NOT_TEXT}]").search


def are_simple_literals(texts: Sequence[str]) -> bool:
    """Whether all are simple literals, in one match. The texts must hold no zero byte."""
    joined = "\0".join(texts)
    if joined.isascii() and "\\" not in joined and "\n" not in joined:
        return _series_of(len(texts)).fullmatch(joined) is not None
    return all(map(is_simple_literal, texts))


@bounded_cache(256)
def _series_of(length: int) -> re.Pattern[str]:
    return re.compile("\0".join([f'(?:"[^"]*+"|{_SIMPLE_BUT_STRING})'] * length))


def read_number(text: str) -> int | float:
    if not text.lstrip("-").isdigit():
        return float(text)
    # HTCondor reads an integer that does not fit as 0.
    text = "-" + (text[1:].lstrip("0") or "0") if text[0] == "-" else text
    return int(text) if len(text) <= 20 and values.INT_MIN <= int(text) <= values.INT_MAX else 0


def read_literal(text: str) -> Scalar | None:
    """The value of `text` if it is one simple literal."""
    match = _LITERAL.fullmatch(text)
    if match is None:
        return None
    kind = match.lastgroup
    if kind == "plain":
        return text[1:-1]
    if kind == "count":
        return int(text)
    if kind == "number":
        return read_number(text)
    if kind == "keyword":
        return KEYWORD_VALUES[text.lower()]
    if find_non_text(text):
        return None
    value = unescape(text[1:-1])
    return None if "\0" in value else value


def write_literal(value: Scalar, *, as_condor: bool = False) -> str:
    """New syntax for a value. `as_condor` gives HTCondor's own spelling, which rounds reals."""
    match value:
        case str():
            return quote(value, ascii_only=as_condor)
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case Special():
            return value.value
        case AbsTime(seconds, offset) if not (as_condor or times.has_text(value)):
            return f"absTime(relTime({float(seconds)!r}), {offset})"
        case AbsTime():
            return f'absTime("{times.format_absolute(value)}")'
        case RelTime() if as_condor:
            return f'relTime("{times.format_relative(value)}")'
        case RelTime(seconds):
            return f"relTime({write_literal(seconds)})"  # with a string, it would be a real
    if math.isnan(value):
        return 'real("NaN")'
    if math.isinf(value):
        return 'real("INF")' if value > 0 else 'real("-INF")'
    return f"{value:.15E}" if as_condor and value else repr(value)
