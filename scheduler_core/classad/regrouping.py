"""Bracketing long lists of clauses, so that HTCondor 25 can evaluate them.

HTCondor counts each operator as a level, and past 400 an expression silently matches nothing.
"""

from math import isqrt

from scheduler_core.classad.expr import Expr
from scheduler_core.classad.syntax import tree

_MOST_CLAUSES = 100


def regrouped(expr: Expr) -> Expr:
    """Bracket the long lists in `expr`. The meaning stays, since && and || are associative."""
    text = expr.text
    if text.count("&&") + text.count("||") < _MOST_CLAUSES or expr.problem:
        return expr
    brackets = []
    for node in tree.walk(expr.tree):
        if tree.is_chain(node, "&&", "||") and len(clauses := node.children) > _MOST_CLAUSES:
            size = isqrt(len(clauses)) + 1
            for group in (clauses[at : at + size] for at in range(0, len(clauses), size)):
                brackets += [(group[0].start, "("), (group[-1].end, ")")]
    for at, bracket in sorted(brackets, reverse=True):
        text = f"{text[:at]}{bracket}{text[at:]}"
    return Expr(text)
