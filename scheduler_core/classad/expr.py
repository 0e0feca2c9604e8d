"""An expression: its text, parsed only when somebody needs more."""

import re
from typing import TYPE_CHECKING

from scheduler_core.classad import tree
from scheduler_core.classad.caching import cached_by_text
from scheduler_core.classad.literals import read_literal
from scheduler_core.classad.printer import Style, print_tree
from scheduler_core.classad.strings import STRING_PATTERN, old_to_new
from scheduler_core.classad.syntax_error import ClassAdSyntaxError
from scheduler_core.classad.values import NOT_TEXT, Scalar

if TYPE_CHECKING:
    from scheduler_core.classad.runtime import Code

_SAME_IN_BOTH_SYNTAXES = re.compile(r"[^\\\r\n]*")
_CONTENT = re.compile(rf"(?:{STRING_PATTERN})|(?<![\w.])[1-9][0-9]*")
# Comments, quoted names and time literals: with these, the content decides what parses.
_CONTENT_MATTERS = re.compile(r"'|/[/*]|(?i:abstime|reltime)")
_MAY_BE_NO_TEXT = re.compile(rf"[\0{NOT_TEXT}]|\\0")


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
        self._code: Code | None = None

    @property
    def tree(self) -> tree.Node:
        """The syntax tree, with spans into `text`. Raises ClassAdSyntaxError."""
        if self.literal is not None:
            return tree.Constant(0, len(self.text), self.literal)
        if self._tree is None:
            parsed = _parse_once(self.text)
            if isinstance(parsed, ClassAdSyntaxError):
                raise ClassAdSyntaxError(*parsed.args)
            self._tree = parsed
        return self._tree

    @property
    def problem(self) -> ClassAdSyntaxError | None:
        """Why the text does not parse, if it does not."""
        if self.literal is not None or self._tree is not None or _has_sound_shape(self.text):
            return None
        parsed = _parse_once(self.text)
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

    def __repr__(self) -> str:
        return f"Expr({self.text!r})"

    def __str__(self) -> str:
        return self.text


def _has_sound_shape(text: str) -> bool:
    """Ads differ mostly in their numbers and strings, so one parse can vouch for many."""
    if len(text) > 10_000 or _MAY_BE_NO_TEXT.search(text):
        return False
    shape = _CONTENT.sub(lambda match: '""' if match[0][0] == '"' else "1", text)
    return not _CONTENT_MATTERS.search(shape) and isinstance(_parse_once(shape), tree.Node)


@cached_by_text
def _parse_once(text: str) -> tree.Node | ClassAdSyntaxError:
    from scheduler_core.classad.parser import parse_tree

    try:
        return parse_tree(text)
    except ClassAdSyntaxError as error:
        return ClassAdSyntaxError(*error.args)  # a copy, which keeps no frames alive


def parse(text: str, *, old_syntax: bool = False) -> Expr:
    """Check `text` as HTCondor 25.14 would. Raises ClassAdSyntaxError.

    In old syntax, that of submit files and `-long`, a backslash in a string is itself.
    """
    expr = Expr(old_to_new(text) if old_syntax else text)
    root = expr.tree
    for node in tree.walk(root) if "?" in text else ():
        if isinstance(node, tree.Chain) and node.operators[0] == "?:":
            for operand in node.operands:
                if isinstance(operand, tree.Unary):
                    problem = "expected a value after ?:; put parentheses around this one"
                    raise ClassAdSyntaxError(problem, expr.text, operand.start)
    return expr
