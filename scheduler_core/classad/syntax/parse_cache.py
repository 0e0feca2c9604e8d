"""Parse cache: expressions that differ only in constants, or share clauses, share a parse."""

import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from scheduler_core.classad.stack import may_recurse
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.errors import ClassAdSyntaxError
from scheduler_core.classad.syntax.literals import is_simple_literal, read_literal
from scheduler_core.classad.syntax.strings import STRING_PATTERN
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.classad.values import NOT_TEXT
from scheduler_core.support.caching import cached_by_text

_STRING = re.compile(STRING_PATTERN)
_NUMBER = re.compile(r"[1-9](?<![\w.][1-9])[0-9]*")
_CONTENT = re.compile(f"{_STRING.pattern}|{_NUMBER.pattern}")
# Comments, quoted names and time literals: with these, the content decides what parses.
_CONTENT_MATTERS = re.compile(r"'|/[/*]|(?i:abstime|reltime)")
_MAY_BE_NO_TEXT = re.compile(rf"[\0{NOT_TEXT}]|\\0")
_LONGEST_PATTERN = 10_000
# A shorter text cannot nest deeply enough to be refused.
_LONGEST_TO_JOIN = 990
_AND = " && "


class Outline(NamedTuple):
    #: The tree of a text that differs only in its constants.
    root: Node
    #: From a position in that text to the one in ours.
    place: Callable[[int], int]


class _Unreadable(Exception):
    """A constant that only the parser can read."""


@cached_by_text
def has_valid_pattern(text: str) -> bool:
    """True only if `text` parses. One parse vouches for all texts of a pattern."""
    if _is_simple_list(text):
        return True
    pattern = _pattern_of(text)
    return pattern is not None and isinstance(parse_once(pattern), Node)


def _is_simple_list(text: str) -> bool:
    """A partitionable slot lists its children's values, and each length is another pattern."""
    is_list = text.startswith("{ ") and text.endswith(" }") and len(text) <= _LONGEST_PATTERN
    return is_list and all(is_simple_literal(i) or i == "undefined" for i in text[2:-2].split(","))


def _pattern_of(text: str) -> str | None:
    """The text with `1` for each number and `""` for each string."""
    if len(text) > _LONGEST_PATTERN or _MAY_BE_NO_TEXT.search(text):
        return None
    pattern = _NUMBER.sub("1", _STRING.sub('""', text))
    return None if _CONTENT_MATTERS.search(pattern) else pattern


def outline(text: str) -> Outline | None:
    """The structure of `text`, for less than its tree. None if it does not parse."""
    if found := _outline_of_pattern(text):
        return found
    root = parse_once(text)
    return Outline(root, int) if isinstance(root, Node) else None


def _outline_of_pattern(text: str) -> Outline | None:
    pattern = _pattern_of(text)
    if pattern is None or pattern == text or not isinstance(root := parse_once(pattern), Node):
        return None
    # Where each constant ends in the pattern, and how much later what follows it is in the text.
    ends, delays = [], [0]
    for content in _CONTENT.finditer(text):
        start, end = content.span()
        delays.append(delays[-1] + end - start - (2 if text[start] == '"' else 1))
        ends.append(end - delays[-1])
    return Outline(root, lambda at: at + delays[bisect_right(ends, at)])


@cached_by_text
@may_recurse
def parse_once(text: str) -> Node | ClassAdSyntaxError:
    if found := _outline_of_pattern(text):
        with suppress(_Unreadable):
            return _copied(*found, text)
    if root := _from_clauses(text):
        return root
    from scheduler_core.classad.syntax.parser import parse_tree

    try:
        return parse_tree(text)
    except ClassAdSyntaxError as error:
        return ClassAdSyntaxError(*error.args)  # a copy, which keeps no frames alive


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
    operators = ("&&",) * (len(clauses) - 1)
    return tree.Chain(clauses[0].start, clauses[-1].end, operators, tuple(clauses))


def _copied(node: Node, place: Callable[[int], int], text: str | None) -> Node:
    """The tree with its spans moved. Given their `text`, its constants are read anew."""
    span = place(node.start), place(node.end)
    if isinstance(node, tree.Name):
        return tree.Name(*span, node.name, node.absolute)
    if isinstance(node, tree.Constant):
        value = node.value if text is None else read_literal(text[span[0] : span[1]])
        if value is None:
            raise _Unreadable
        return tree.Constant(*span, value)
    children = tuple([_copied(child, place, text) for child in node.children])
    match node:
        case tree.Select():
            return tree.Select(*span, children[0], node.name)
        case tree.Chain():
            return tree.Chain(*span, node.operators, children)
        case tree.Call():
            return tree.Call(*span, node.name, children)
        case tree.ListOf():
            return tree.ListOf(*span, children)
        case tree.Unary():
            return tree.Unary(*span, node.operator, children[0])
        case tree.Record():
            names = [name for name, _ in node.entries]
            return tree.Record(*span, tuple(zip(names, children, strict=True)))
    return type(node)(*span, *children)
