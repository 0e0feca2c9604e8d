"""The attributes that a sentence about an expression names: as spelled, and by the ad they are in.

To learn what an expression may read, as for a query or a grouping, use `classad.references`.
"""

from dataclasses import dataclass, field

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.references import CLOCK_ATTRIBUTES, CLOCK_FUNCTIONS
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.parse_cache import outline
from scheduler_core.matching.match import Side
from scheduler_core.support.caching import bounded_cache

# The names and operations that can make a condition open and close again and again.
_CYCLIC = frozenset({
    "clockmin", "clockday", "%", "daytime", "formattime", "splittime", "gethours", "getminutes",
    "getdayofweek", "getdayofmonth",
})  # fmt: skip


@dataclass(slots=True)
class Mentions:
    #: By side, the attributes named, as spelled. One that no ad defines is listed where it is
    #: sought; a bare one under the other side, since that is what people leave the scope out for.
    names: dict[Side, dict[str, str]] = field(default_factory=lambda: {Side.JOB: {}, Side.SLOT: {}})
    #: Functions and operators, in lower case.
    operations: set[str] = field(default_factory=set)

    def of(self, side: Side) -> list[str]:
        return list(self.names[side].values())

    @property
    def everything(self) -> list[str]:
        return list({**self.names[Side.JOB], **self.names[Side.SLOT]}.values())

    @property
    def _keys(self) -> set[str]:
        return {*self.names[Side.JOB], *self.names[Side.SLOT]}

    @property
    def reads_clock(self) -> bool:
        return bool(self._keys & CLOCK_ATTRIBUTES or self.operations & CLOCK_FUNCTIONS)

    @property
    def is_cyclic(self) -> bool:
        return bool((self._keys | self.operations) & _CYCLIC)


_Direct = tuple[tuple[tuple[str, str], ...], frozenset[str]]


def direct(expr: Expr) -> _Direct:
    """The references (scope and name) and the operations in the expression's own text."""
    return _in_text(expr.text) if expr.literal is None else ((), frozenset())


@bounded_cache(16_384)
def _in_text(text: str) -> _Direct:
    found = outline(text)
    return _in_tree(found.root) if found else ((), frozenset())


@bounded_cache(1024)
def _in_tree(root: tree.Node) -> _Direct:
    references, operations = [], set[str]()
    for node in tree.walk(root):
        if reference := tree.reference(node):
            references.append(reference)
        elif isinstance(node, tree.Call):
            operations.add(node.name.lower())
        elif isinstance(node, tree.Chain):
            operations.update(node.operators)
    return tuple(dict.fromkeys(references)), frozenset(operations)


def mentions(expr: Expr, side: Side, job: ClassAd, slot: ClassAd) -> Mentions:
    """Follow the references of `expr`, an expression of `side`, through both ads."""
    ads, found = {Side.JOB: job, Side.SLOT: slot}, Mentions()
    pending = [(expr, side)]
    for current, owner in pending:
        references, operations = direct(current)
        found.operations |= operations
        for scope, name in references:
            key = name.lower()
            is_own = scope == "my" or (not scope and ads[owner].lookup(key) is not None)
            where = owner if is_own else owner.other
            if key not in found.names[where]:
                found.names[where][key] = name
                if (body := ads[where].lookup(key)) is not None:
                    pending.append((body, where))
    return found
