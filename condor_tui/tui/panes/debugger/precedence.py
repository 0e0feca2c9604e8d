"""Parentheses where an expression does not group the way that it reads."""

from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Span
from scheduler_core.classad import Expr
from scheduler_core.classad.syntax import tree

_COMPARISONS = frozenset({"==", "!=", "=?=", "=!=", "<", "<=", ">", ">="})


def _operator(node: tree.Node) -> str:
    return node.operators[0] if isinstance(node, tree.Chain) else ""


def _surprises(parent: tree.Node, child: tree.Node) -> bool:
    outer, inner = _operator(parent), _operator(child)
    if isinstance(parent, tree.Conditional):
        return inner in ("&&", "||") and child is not parent.if_true
    if isinstance(child, tree.Unary):
        return child.operator == "!" and outer in _COMPARISONS
    return (
        (outer, inner) == ("||", "&&")
        or (inner == "?:" and outer not in ("", "?:"))
        or (inner in _COMPARISONS and (outer in ("&", "|", "^") or outer in _COMPARISONS))
    )


def with_parentheses(expr: Expr) -> list[Span]:
    """The text with the added parentheses highlighted, or nothing if none is needed."""
    marks = sorted(
        mark
        for parent in tree.walk(expr.tree)
        for child in parent.children
        if _surprises(parent, child)
        for mark in ((child.start, "("), (child.end, ")"))
    )
    line: list[Span] = []
    end = 0
    for position, mark in marks:
        line += [*coloured(expr.text[end:position]), (mark, "warning")]
        end = position
    return [*line, *coloured(expr.text[end:])] if marks else []
