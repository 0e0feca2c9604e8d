"""Text with roles. It is never markup, and a theme decides what each role looks like."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

#: Text and its role: "", "strong", or one of a theme's colours, such as "bad" or "muted".
Span: TypeAlias = tuple[str, str]
Line: TypeAlias = str | Sequence[Span]


def spans(line: Line, role: str = "") -> list[Span]:
    return [(line, role)] if isinstance(line, str) else list(line)


def plain(line: Line) -> str:
    return line if isinstance(line, str) else "".join([text for text, _ in line])


def joined(lines: Iterable[Line], gap: str = " · ") -> list[Span]:
    """The lines that are not empty, with `gap` between them."""
    result: list[Span] = []
    for line in filter(plain, lines):
        result += [(gap, "muted"), *spans(line)] if result else spans(line)
    return result


def bar(part: float, whole: float, width: int, role: str = "accent") -> list[Span]:
    """A bar for a share. Rounding never makes it look empty or full."""
    full = width * 2
    if part <= 0 or whole <= 0:
        halves = 0
    else:
        halves = full if part >= whole else min(full - 1, max(1, round(full * part / whole)))
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return [(filled, role), ("·" * (width - len(filled)), "muted")]
