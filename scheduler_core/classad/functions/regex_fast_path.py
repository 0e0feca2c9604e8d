"""Patterns that mean the same to Python as to PCRE2, and are sure to be quick.

A guarded PCRE2 search takes 40 µs, which is too long to ask of every slot at each keystroke.
"""

import re
from typing import NamedTuple

from scheduler_core.support.caching import bounded_cache

# To PCRE2, `[.a.]` is a collating element, which it refuses.
_CLASS = r"\[(?!\.[^]]*\.\])\^?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|[\w.@])+-?\]"
_ONE_CHARACTER = rf"[\w .,:;=/@-]|\\[dw.+*?()|$^/-]|{_CLASS}"
# Nothing but a single character is repeated, so the work has a bound.
_PIECE = re.compile(rf"(?:{_ONE_CHARACTER})[*+?]?|[()|^$]", re.ASCII)
LONGEST_SIMPLE_PATTERN = 200
_MOST_COMPARISONS = 4_000_000


class SimplePattern(NamedTuple):
    compiled: re.Pattern[str]
    #: The pattern is sure to be quick on ASCII text up to this length.
    longest_text: int


@bounded_cache(1024)
def simple_pattern(pattern: str, ignores_case: bool) -> SimplePattern | None:
    """None if the pattern needs PCRE2. Pass only short patterns, since they are cached."""
    if _PIECE.sub("", pattern):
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
