"""Trees for less than a parse each: expressions differ mostly in their constants and clauses."""

import re
from bisect import bisect_right
from collections.abc import Callable

from scheduler_core.classad import tree
from scheduler_core.classad.caching import cached_by_text
from scheduler_core.classad.literals import read_literal
from scheduler_core.classad.strings import STRING_PATTERN
from scheduler_core.classad.syntax_error import ClassAdSyntaxError
from scheduler_core.classad.tree import Node
from scheduler_core.classad.values import NOT_TEXT

_CONTENT = re.compile(rf"(?:{STRING_PATTERN})|(?<![\w.])[1-9][0-9]*")
# Comments, quoted names and time literals: with these, the content decides what parses.
_CONTENT_MATTERS = re.compile(r"'|/[/*]|(?i:abstime|reltime)")
_MAY_BE_NO_TEXT = re.compile(rf"[\0{NOT_TEXT}]|\\0")
_LONGEST_PATTERN = 10_000
# A shorter text cannot nest deeply enough to be refused.
_LONGEST_TO_JOIN = 990
_AND = " && "


class _Unreadable(Exception):
    """A constant that only the parser can read."""


def has_sound_pattern(text: str) -> bool:
    """True only if `text` parses. One parse vouches for all texts of a pattern."""
    pattern = _pattern_of(text)
    return pattern is not None and isinstance(parse_once(pattern), Node)


def _pattern_of(text: str) -> str | None:
    """The text with `1` for each number and `""` for each string."""
    if len(text) > _LONGEST_PATTERN or _MAY_BE_NO_TEXT.search(text):
        return None
    pattern = _CONTENT.sub(_stand_in, text)
    return None if _CONTENT_MATTERS.search(pattern) else pattern


def _stand_in(content: re.Match[str]) -> str:
    return '""' if content[0][0] == '"' else "1"


@cached_by_text
def parse_once(text: str) -> Node | ClassAdSyntaxError:
    if root := _from_pattern(text) or _from_clauses(text):
        return root
    from scheduler_core.classad.parser import parse_tree

    try:
        return parse_tree(text)
    except ClassAdSyntaxError as error:
        return ClassAdSyntaxError(*error.args)  # a copy, which keeps no frames alive


def _from_pattern(text: str) -> Node | None:
    pattern = _pattern_of(text)
    if pattern is None or pattern == text or not isinstance(root := parse_once(pattern), Node):
        return None
    # For each stand-in: where it ends, and how much later all that follows stands in the text.
    ends, delays = [], [0]
    for content in _CONTENT.finditer(text):
        delays.append(delays[-1] + len(content[0]) - len(_stand_in(content)))
        ends.append(content.end() - delays[-1])
    try:
        return _copied(root, lambda at: at + delays[bisect_right(ends, at)], text)
    except _Unreadable:
        return None


def _from_clauses(text: str) -> Node | None:
    """`(a) && (b)`, as condor_submit writes it, from the trees of its clauses."""
    if not text.startswith("(") or _AND not in text or len(text) > _LONGEST_TO_JOIN:
        return None
    if _CONTENT_MATTERS.search(text):
        return None
    clauses: list[Node] = []
    start = end = 0
    for piece in text.split(_AND):
        end += len(piece)
        if text.count("(", start, end) == text.count(")", start, end):
            clause = parse_once(text[start:end]) if end - start < len(text) else None
            if not isinstance(clause, tree.Parens):
                return None
            clauses.append(_copied(clause, start.__add__, None))
            start = end + len(_AND)
        end += len(_AND)
    if start != end:
        return None
    return tree.Chain(
        clauses[0].start, clauses[-1].end, ("&&",) * (len(clauses) - 1), tuple(clauses)
    )


def _copied(node: Node, place: Callable[[int], int], text: str | None) -> Node:
    """The tree with its spans moved. Given their `text`, its constants are read anew."""

    def copy(node: Node) -> Node:
        span = place(node.start), place(node.end)
        match node:
            case tree.Name():
                return tree.Name(*span, node.name, node.absolute)
            case tree.Select():
                return tree.Select(*span, copy(node.base), node.name)
            case tree.Chain():
                return tree.Chain(*span, node.operators, tuple([copy(x) for x in node.operands]))
            case tree.Constant():
                value = node.value if text is None else read_literal(text[span[0] : span[1]])
                if value is None:
                    raise _Unreadable
                return tree.Constant(*span, value)
            case tree.Call():
                return tree.Call(*span, node.name, tuple([copy(x) for x in node.arguments]))
            case tree.ListOf():
                return tree.ListOf(*span, tuple([copy(x) for x in node.items]))
            case tree.Unary():
                return tree.Unary(*span, node.operator, copy(node.operand))
            case tree.Record():
                return tree.Record(*span, tuple([(name, copy(x)) for name, x in node.entries]))
        return type(node)(*span, *[copy(child) for child in node.children])

    return copy(node)
