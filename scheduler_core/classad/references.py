"""Which of an ad's attributes an expression may read."""

import re
from collections.abc import Iterable
from functools import lru_cache

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Expr
from scheduler_core.classad.syntax import tree

#: Stands for names that cannot be known before the expression runs.
ANYTHING = "*"
#: What can change with no event to tell of it. A call for the time counts as CurrentTime.
UNSTEADY = frozenset({
    ANYTHING, "currenttime", "mycurrenttime", "clockmin", "clockday", "lastheardfrom", "loadavg",
    "totalloadavg", "condorloadavg", "totalcondorloadavg", "keyboardidle", "consoleidle",
})  # fmt: skip
_UNSTEADY_FUNCTION = re.compile("time|random", re.IGNORECASE)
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
        elif isinstance(node, tree.Call) and _UNSTEADY_FUNCTION.search(node.name):
            names.add("currenttime")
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
