"""An expression: its text, parsed only when somebody needs more."""

import re
from typing import Any

from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.errors import ClassAdSyntaxError
from scheduler_core.classad.syntax.literals import read_literal
from scheduler_core.classad.syntax.parse_cache import has_valid_pattern, parse_once
from scheduler_core.classad.syntax.printer import Style, print_tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.classad.values import Scalar

_SAME_IN_BOTH_SYNTAXES = re.compile(r"[^\\\r\n]*")


class Expr:
    """An immutable expression in new syntax. Two are equal when their text is.

    `Expr(text)` trusts its text and checks nothing: if it turns out not to parse, its value is
    `error`. Use `parse` for text that a person typed.
    """

    __slots__ = ("_code", "_tree", "literal", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        #: The value, if the text is one simple literal.
        self.literal: Scalar | None = read_literal(text)
        self._tree: tree.Node | None = None
        #: Where the compiler keeps its result.
        self._code: Any = None

    @property
    def tree(self) -> tree.Node:
        """The syntax tree, with spans into `text`. Raises ClassAdSyntaxError."""
        if self.literal is not None:
            return tree.Constant(0, len(self.text), self.literal)
        if self._tree is None:
            parsed = parse_once(self.text)
            if isinstance(parsed, ClassAdSyntaxError):
                raise ClassAdSyntaxError(*parsed.args)
            self._tree = parsed
        return self._tree

    @property
    def problem(self) -> ClassAdSyntaxError | None:
        """Why the text does not parse, if it does not."""
        if self.literal is not None or self._tree is not None or has_valid_pattern(self.text):
            return None
        parsed = parse_once(self.text)
        return parsed if isinstance(parsed, ClassAdSyntaxError) else None

    @property
    def old_text(self) -> str:
        """The expression on one line of old syntax, as `-long` and `condor_qedit` have it."""
        if _SAME_IN_BOTH_SYNTAXES.fullmatch(self.text):
            return self.text
        if self.problem:
            return " ".join(self.text.split())
        return print_tree(self.tree, Style.OLD)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[type["Expr"], tuple[str]]:
        """Compiled code cannot be pickled."""
        return Expr, (self.text,)

    def __repr__(self) -> str:
        return f"Expr({self.text!r})"

    def __str__(self) -> str:
        return self.text


def parse(text: str, *, old_syntax: bool = False) -> Expr:
    """Check `text` as HTCondor 25.14 would. Raises ClassAdSyntaxError.

    In old syntax, that of submit files and `-long`, a backslash in a string is itself.
    """
    expr = Expr(old_to_new(text) if old_syntax else text)
    root = expr.tree
    for node in tree.walk(root) if "?" in text else ():
        if tree.is_chain(node, "?:"):
            for operand in node.children:
                if isinstance(operand, tree.Unary):
                    problem = "expected a value after ?:; put parentheses around this one"
                    raise ClassAdSyntaxError(problem, expr.text, operand.start)
    return expr
