"""Expressions as people type them for a constraint or an edit."""

import re

from scheduler_core.classad import Expr, parse

_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_KNOWN_ESCAPES = frozenset("abfnrtv\\\"'?01234567")


def parse_typed(text: str) -> Expr:
    r"""New syntax, unless that would silently drop a backslash. Raises ClassAdSyntaxError.

    HTCondor's tools take `"\d"` for a digit pattern, and new syntax wants `"\\d"`. Both work here.
    """
    return parse(text, old_syntax=not _KNOWN_ESCAPES.issuperset(_ESCAPED.findall(text)))
