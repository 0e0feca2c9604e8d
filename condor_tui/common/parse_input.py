"""Expressions as people type them for a constraint, an edit or a setting."""

import re
from collections.abc import Iterable

from scheduler_core.classad import Expr, parse
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.pools import BadRequest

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


def assignments(settings: Iterable[str]) -> Iterable[tuple[str, str]]:
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or not name.strip():
            raise BadRequest(f"expected NAME=VALUE, but found {setting!r}")
        yield name.strip(), value.strip()


def typed_settings(settings: Iterable[str]) -> dict[str, str]:
    return {name: as_new_syntax(text) for name, text in assignments(settings)}
