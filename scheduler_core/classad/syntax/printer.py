"""Tree to text. Parentheses are nodes, so printing never has to decide on any."""

import math
from collections.abc import Iterable
from enum import Enum, auto

from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.stack import may_recurse
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.literals import write_literal
from scheduler_core.classad.syntax.strings import quote_name, quote_old
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.classad.values import RelTime, fold

_DEEPEST_INDENT = 1_000
_WORDS = {"=?=": "is", "=!=": "isnt"}


class Style(Enum):
    NEW = auto()  # one line of new syntax that loses nothing
    OLD = auto()  # the same in old syntax
    CONDOR = auto()  # what the builtin string() gives
    CONDOR_INDENTED = auto()  # what the builtin unparse() gives
    CONDOR_OLD = auto()  # what condor_q -autoformat prints


@may_recurse
def print_tree(root: Node, style: Style = Style.NEW) -> str:
    if style is Style.OLD and isinstance(root, tree.Constant) and isinstance(root.value, str):
        return quote_old(root.value, ends_line=True)
    return _Printer(style).text(root)


class _Printer:
    def __init__(self, style: Style) -> None:
        self._style = style
        self._as_condor = style not in (Style.NEW, Style.OLD)
        self._is_autoformat = style is Style.CONDOR_OLD
        self._comma = "," if self._as_condor else ", "
        self._words = _WORDS if self._as_condor and not self._is_autoformat else {}
        self._indent = 0

    def text(self, node: Node) -> str:
        match node:
            case tree.Constant(value=str(value)) if self._style is Style.OLD:
                return quote_old(value, ends_line=False)
            case tree.Constant(value=str(value)) if self._is_autoformat:
                return '"' + value.replace('"', '\\"') + '"'
            case tree.Constant(value=float(value)) if self._is_autoformat and math.isfinite(value):
                digits = f"{value:.16G}"
                return digits + ".0" * digits.lstrip("-").isdigit()
            case tree.Constant(value=RelTime(seconds)) if not self._as_condor:
                return write_literal(seconds)
            case tree.Constant(value=float(value)) if math.isinf(value) and not self._as_condor:
                return "1e999" if value > 0 else "-1e999"
            case tree.Constant():
                return write_literal(node.value, as_condor=self._as_condor)
            case tree.Name():
                return "." * node.absolute + quote_name(node.name)
            case tree.Select():
                base = self.text(node.base)
                gap = " " if isinstance(node.base, tree.Constant) and not self._as_condor else ""
                return f"{base}{gap}.{quote_name(node.name)}"
            case tree.Subscript():
                return f"{self.text(node.base)}[{self.text(node.index)}]"
            case tree.Unary():
                return self._unary(node)
            case tree.Chain():
                return self._chain(node)
            case tree.Conditional():
                return "{} ? {} : {}".format(*[self.text(child) for child in node.children])
            case tree.Call():
                arguments = self._comma.join([self.text(child) for child in node.arguments])
                return f"{quote_name(node.name)}({arguments})"
            case tree.Parens():
                return f"({self.text(node.inner)})"
            case tree.ListOf():
                return self._block("{}", self._comma, 3, (("", item) for item in node.items))
        assert isinstance(node, tree.Record)
        entries = list({fold(name): (name, value) for name, value in node.entries}.values())
        if self._as_condor:
            entries.sort(key=lambda entry: (len(entry[0]), fold(entry[0])))
        return self._block("[]", "; ", 4, ((f"{quote_name(n)} = ", v) for n, v in entries))

    def _unary(self, node: tree.Unary) -> str:
        operand = self.text(node.operand)
        if self._as_condor:
            return f" {node.operator}{operand}"
        # Without a space, the minus would become part of the number.
        gap = " " if node.operator == "-" and operand[0].isdigit() else ""
        return f"{node.operator}{gap}{operand}"

    def _chain(self, node: tree.Chain) -> str:
        parts = [self.text(node.operands[0])]
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            parts += [self._words.get(operator, operator), self.text(operand)]
        return " ".join(parts)

    def _block(self, marks: str, gap: str, step: int, items: Iterable[tuple[str, Node]]) -> str:
        if self._style is not Style.CONDOR_INDENTED:
            inside = gap.join([label + self.text(node) for label, node in items])
            return f"{marks[0]} {inside} {marks[1]}"
        if self._indent > _DEEPEST_INDENT:
            raise BudgetExceeded("it nests too deeply to be printed with indents")
        outer = "\n" + " " * (self._indent + step)
        self._indent += 2 * step
        inside = gap.join([outer + " " * step + label + self.text(node) for label, node in items])
        self._indent -= 2 * step
        return f"{outer}{marks[0]}{inside}{outer}{marks[1]}"
