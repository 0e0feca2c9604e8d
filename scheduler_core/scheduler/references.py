"""Which of an ad's attributes an expression may read."""

from collections.abc import Iterable
from functools import lru_cache

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Expr, tree

#: Stands for names that cannot be known before the expression runs.
ANYTHING = "*"
_SCOPES = frozenset({"my", "self", "target", "other", "parent", "toplevel", "root"})


@lru_cache(maxsize=4096)
def names_in(expr: Expr) -> frozenset[str]:
    """In lower case, whichever ad they are sought in."""
    try:
        nodes = list(tree.walk(expr.tree))
    except ClassAdSyntaxError:
        return frozenset()
    selected_from = {id(node.base) for node in nodes if isinstance(node, tree.Select)}
    names = set()
    for node in nodes:
        if isinstance(node, tree.Name | tree.Select):
            if node.name.lower() not in _SCOPES:
                names.add(node.name.lower())
            elif id(node) not in selected_from:
                names.add(ANYTHING)
        elif isinstance(node, tree.Call) and node.name.lower() == "eval":
            names.add(ANYTHING)
    return frozenset(names)


def reachable(ad: ClassAd, roots: Iterable[str]) -> set[str]:
    """These names, and all that their expressions in `ad` lead to."""
    found = set(roots)
    pending = list(found)
    while pending:
        expr = ad.lookup(pending.pop())
        if expr is not None and expr.literal is None:
            new = names_in(expr) - found
            found |= new
            pending += new
    return found
