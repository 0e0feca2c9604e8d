"""Text to tree, with lark. Importing this costs 0.15 s, so literals are read without it."""

import re
from functools import cache
from importlib import resources
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from scheduler_core.classad import limits, times
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.errors import ClassAdSyntaxError
from scheduler_core.classad.syntax.literals import KEYWORD_VALUES, find_non_text, read_number
from scheduler_core.classad.syntax.strings import STRING_PATTERN, unescape
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.classad.values import from_bytes, to_bytes

_WORD_OPERATORS = {"is": "=?=", "isnt": "=!="}
_TIME_READERS = {"abstime": times.parse_absolute, "reltime": times.parse_relative}
_PUNCTUATION = {
    "RPAR": ")", "RSQB": "]", "RBRACE": "}", "COLON": ":", "COMMA": ",", "EQUAL": "=",
}  # fmt: skip
_WORD = re.compile(rf"{STRING_PATTERN}|[\w.]+|[=!<>&|?]+|\S", re.DOTALL)
_QUOTED = re.compile(rf"{STRING_PATTERN}|'[^'\\]*(?:\\.[^'\\]*)*'", re.DOTALL)
_TOKEN = re.compile(rf"{STRING_PATTERN}?|\w+|([=&|])\1|\S", re.DOTALL)
# Deeper than people write: a tool has wrapped each further clause of a list in parentheses.
_GENERATED_DEPTH = 100


class _InvalidSyntax(Exception):
    """Text that the grammar allows, but HTCondor does not. Holds the problem and its position."""


def _start(token: Token) -> int:
    return token.start_pos or 0


def _end(token: Token) -> int:
    return token.end_pos or 0


def _unquote(token: Token) -> str:
    if token.type == "NAME":
        return str(token)
    value = "".join([unescape(piece[0][1:-1]) for piece in _QUOTED.finditer(token)])
    value = from_bytes(to_bytes(value))  # a character's bytes may be in two pieces
    if "\0" in value:
        raise _InvalidSyntax("a string cannot hold a zero byte", _start(token))
    return value


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Node]):
    def _chain(self, *parts: Any) -> Node:
        operators = tuple(_WORD_OPERATORS.get(word.lower(), str(word)) for word in parts[1::2])
        return tree.Chain(parts[0].start, parts[-1].end, operators, parts[::2])

    or_ = and_ = bit_or = bit_xor = bit_and = equality = comparison = shift = sum = product = _chain

    def conditional(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        return tree.Conditional(condition.start, if_false.end, condition, if_true, if_false)

    def prefixed(self, operator: Token, operand: Node) -> Node:
        return tree.Unary(_start(operator), operand.end, str(operator), operand)

    def defaulted(self, first: Node, _operator: Token, rest: Node) -> Node:
        operands = (first, *rest.operands) if isinstance(rest, tree.Chain) else (first, rest)
        return tree.Chain(first.start, rest.end, ("?:",) * (len(operands) - 1), operands)

    def select(self, base: Node, _dot: Token, name: Token) -> Node:
        return tree.Select(base.start, _end(name), base, _unquote(name))

    def subscript(self, base: Node, _open: Token, index: Node, close: Token) -> Node:
        return tree.Subscript(base.start, _end(close), base, index)

    def number(self, token: Token) -> Node:
        return tree.Constant(_start(token), _end(token), read_number(token))

    def string(self, token: Token) -> Node:
        return tree.Constant(_start(token), _end(token), _unquote(token))

    def keyword(self, token: Token) -> Node:
        return tree.Constant(_start(token), _end(token), KEYWORD_VALUES[token.lower()])

    def reference(self, name: Token) -> Node:
        return tree.Name(_start(name), _end(name), _unquote(name))

    def absolute_reference(self, dot: Token, name: Token) -> Node:
        return tree.Name(_start(dot), _end(name), _unquote(name), absolute=True)

    def call(self, name: Token, _open: Token, *rest: Any) -> Node:
        *arguments, close = rest
        # A time function over one string literal is itself a literal; no other form reads text.
        read_time = _TIME_READERS.get(name.lower())
        match arguments:
            case [tree.Constant(value=str(text)) as argument] if read_time:
                value = read_time(text)
                if value is None:
                    raise _InvalidSyntax(f"{name} cannot read this as a time", argument.start)
                return tree.Constant(_start(name), _end(close), value)
        return tree.Call(_start(name), _end(close), _unquote(name), tuple(arguments))

    def parens(self, open_: Token, inner: Node, close: Token) -> Node:
        return tree.Parens(_start(open_), _end(close), inner)

    def list_of(self, open_: Token, *rest: Any) -> Node:
        return tree.ListOf(_start(open_), _end(rest[-1]), rest[:-1])

    def record(self, open_: Token, *rest: Any) -> Node:
        return tree.Record(_start(open_), _end(rest[-1]), rest[:-1])

    def entry(self, name: Token, value: Node) -> tuple[str, Node]:
        if not _unquote(name):
            raise _InvalidSyntax("an attribute needs a name", _start(name))
        return _unquote(name), value


@cache
def _lark() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", start="expression", transformer=_TreeBuilder())


def parse_tree(text: str) -> Node:
    """Parse new syntax, including the operators after `?:` that only 23.x allows."""
    _check_size(text)
    if stray := find_non_text(text):
        raise ClassAdSyntaxError("this is half a character", text, stray.start())
    try:
        root: Any = _lark().parse(text)
    except UnexpectedInput as error:
        raise _explain(error, text) from None
    except _InvalidSyntax as refusal:
        problem, position = refusal.args
        raise ClassAdSyntaxError(problem, text, position) from None
    assert isinstance(root, Node)
    if len(text) > _GENERATED_DEPTH and _node_at_depth(root, _GENERATED_DEPTH):
        _flatten_lists_of_clauses(root)
        _check_nesting(root, text)
    return root


def _check_size(text: str) -> None:
    if len(text) > limits.MAX_EXPRESSION_LENGTH:
        most = f"{limits.MAX_EXPRESSION_LENGTH:,} characters"
    elif len(text) > limits.MAX_TOKENS and len(_TOKEN.findall(text)) > limits.MAX_TOKENS:
        most = f"{limits.MAX_TOKENS:,} names, values and operators"
    else:
        return
    raise ClassAdSyntaxError(f"an expression may have at most {most}", text, 0)


def _node_at_depth(root: Node, depth: int) -> Node | None:
    level = [root]
    for _ in range(depth):
        level = [child for node in level for child in node.children]
        if not level:
            return None
    return level[0]


def _flatten_lists_of_clauses(root: Node) -> None:
    """`((a || b) || c)` becomes `(a || b || c)`, which has the same value and needs no depth."""
    for node in tree.walk(root):
        if isinstance(node, tree.Chain) and (operator := node.operators[0]) in ("&&", "||"):
            node.operands = tuple(tree.written_operands(node, operator))
            node.operators = (operator,) * (len(node.operands) - 1)


def _check_nesting(root: Node, text: str) -> None:
    if node := _node_at_depth(root, limits.MAX_NESTING + 1):
        problem = f"an expression may nest at most {limits.MAX_NESTING:,} deep"
        raise ClassAdSyntaxError(problem, text, node.start)
    open_until: list[int] = []
    for node in tree.walk(root):
        if isinstance(node, tree.Record):
            open_until = [end for end in open_until if end > node.start] + [node.end]
            if len(open_until) > limits.MAX_AD_NESTING:
                problem = f"ads may nest at most {limits.MAX_AD_NESTING} deep"
                raise ClassAdSyntaxError(problem, text, node.start)


def _explain(error: UnexpectedInput, text: str) -> ClassAdSyntaxError:
    token = getattr(error, "token", None)
    if token is not None and token.type == "$END":
        problem = f"expected {_expected_after(text)}, but the expression ends"
        return ClassAdSyntaxError(problem, text, len(text.rstrip()))
    position = error.pos_in_stream or 0
    expected = _expected_after(text[:position])
    word = _WORD.match(text, position)
    found = word[0][:30] if word else ""
    if found in ('"', "'"):
        return ClassAdSyntaxError(f"expected a closing {found} for this quote", text, position)
    hint = "; write == to compare" if found == "=" else ""
    return ClassAdSyntaxError(f"expected {expected}, but found '{found}'{hint}", text, position)


def _expected_after(beginning: str) -> str:
    """What may follow `beginning`. It is parsed afresh: a failed parser has lost some choices."""
    parser = _lark().parse_interactive(beginning)
    parser.exhaust_lexer()
    names = parser.accepts()  # type: ignore[no-untyped-call]
    if "NUMBER" in names:
        choices = ["a value or an attribute name"]
    elif "NAME" in names:
        choices = ["an attribute name"]
    else:
        choices = ["an operator"] if "OR" in names else []
    choices += [f"'{mark}'" for name, mark in _PUNCTUATION.items() if name in names]
    if "$END" in names:
        choices.append("the end")
    return " or ".join(choices)
