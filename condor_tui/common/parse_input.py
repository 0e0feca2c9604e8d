"""Expressions as people type them for a constraint or an edit."""

import re

from scheduler_core.classad import Expr, parse
from scheduler_core.classad.syntax.strings import old_to_new

_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_KNOWN_ESCAPES = frozenset("abfnrtv\\\"'?01234567")


def as_new_syntax(text: str) -> str:
    r"""Typed text is new syntax, unless that would silently drop a backslash.

    HTCondor's tools take `"\d"` for a digit pattern, and new syntax wants `"\\d"`. Both work here.
    """
    return text if _KNOWN_ESCAPES.issuperset(_ESCAPED.findall(text)) else old_to_new(text)


def parse_typed(text: str) -> Expr:
    """Parse an expression that a user typed. Raises ClassAdSyntaxError."""
    return parse(as_new_syntax(text))
