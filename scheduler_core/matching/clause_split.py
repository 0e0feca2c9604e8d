"""Splitting a condition into clauses: a single expression, or many slots' like ones together."""

from collections.abc import Sequence
from dataclasses import dataclass

from scheduler_core.classad import Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.parse_cache import outline
from scheduler_core.classad.values import fold
from scheduler_core.matching.slot_column import MIRRORED, SlotColumn
from scheduler_core.support.caching import bounded_cache
from scheduler_core.support.cancel import cancellable

_SCOPE_MOVERS = ("countmatches", "evalineachcontext", "unresolved")
# Fewer expressions than this are evaluated faster one by one.
_SMALLEST_FAMILY = 32
_shared = bounded_cache(4096)(Expr)


@dataclass(frozen=True, slots=True)
class Shape:
    """The outermost operator of an expression, with its operands."""

    operators: tuple[str, ...] = ()
    operands: tuple[Expr, ...] = ()
    #: If the expression is a reference: its scope and its name in lower case.
    reference: tuple[str, str] | None = None
    #: The references that calls before the last operand look up. HTCondor evaluates the rest of an
    #: expression in the ad where such a search ended, so the operands may not be independent.
    scope_movers: tuple[tuple[str, str], ...] = ()

    @property
    def is_logical(self) -> bool:
        return self.operators[:1] in (("&&",), ("||",))

    @property
    def is_comparison(self) -> bool:
        return len(self.operators) == 1 and self.operators[0] in MIRRORED


@bounded_cache(65_536)
def shape_of(expr: Expr) -> Shape:
    found = outline(expr.text) if expr.literal is None else None
    if found is None:
        return Shape()
    shape, parts = _shape_of_tree(found.root)
    texts = [expr.text[found.place(part.start) : found.place(part.end)] for part in parts]
    return Shape(shape.operators, tuple(map(_shared, texts)), shape.reference, shape.scope_movers)


@bounded_cache(4096)
def _shape_of_tree(root: tree.Node) -> tuple[Shape, Sequence[tree.Node]]:
    node = tree.bare(root)
    if reference := tree.reference(node):
        return Shape(reference=(reference[0], fold(reference[1]))), ()
    if not isinstance(node, tree.Chain):
        return Shape(), ()
    is_logical = node.operators[0] in ("&&", "||")
    parts = tree.operands_of(node, node.operators[0]) if is_logical else node.operands
    movers = (
        tree.reference(call.arguments[0]) or ("target", "")
        for part in parts[:-1]
        for call in tree.walk(part)
        if isinstance(call, tree.Call) and call.name.lower() in _SCOPE_MOVERS and call.arguments
        if isinstance(call.arguments[0], tree.Name | tree.Select)
    )
    return Shape(node.operators, scope_movers=tuple(movers)), parts


@dataclass(frozen=True, eq=False)
class Joined:
    """Expressions that join equally many operands with `operator`, taken place by place."""

    operator: str
    operands: list["Family"]


@dataclass(frozen=True, eq=False)
class Unlike:
    """Many expressions with nothing in common that we can use, each with its slots."""

    members: list[tuple[Expr, int]]


@dataclass(frozen=True, eq=False)
class Compared(Unlike):
    """Expressions that all read `constant sign other`, each with a constant of its own."""

    constants: SlotColumn
    sign: str
    other: Expr


Part = Expr | Joined | Unlike
#: What a column's expressions come to, each part with its slots.
Family = list[tuple[Part, int]]


def family_of(column: SlotColumn) -> Family:
    bodies = [(expr, slots) for expr, slots in column.groups.items() if expr is not None]
    if len(bodies) < _SMALLEST_FAMILY:
        return [*bodies]
    kinds: dict[object, list[tuple[Expr, int]]] = {}
    for expr, slots in cancellable(bodies, 20):
        kinds.setdefault(_kind_of(shape_of(expr)), []).append((expr, slots))
    family: Family = []
    for kind, members in kinds.items():
        if len(members) < _SMALLEST_FAMILY:
            family += members
        else:
            part = Unlike(members) if kind is None else _taken_together(column, members)
            family.append((part, sum(slots for _, slots in members)))
    return family


def _kind_of(shape: Shape) -> object:
    if shape.is_logical and not shape.scope_movers:
        return shape.operators[0], len(shape.operands)
    if shape.is_comparison and not shape.scope_movers:
        left, right = shape.operands
        if right.literal is not None:
            return left.text, shape.operators[0], None
        if left.literal is not None:
            return None, shape.operators[0], right.text
    return None


def _taken_together(column: SlotColumn, members: list[tuple[Expr, int]]) -> Joined | Compared:
    operands = {expr.text: shape_of(expr).operands for expr, _ in members}
    shape = shape_of(members[0][0])

    def column_at(place: int) -> SlotColumn:
        return column.mapped({text: each[place].text for text, each in operands.items()})

    sign = shape.operators[0]
    if shape.is_logical:
        return Joined(sign, [family_of(column_at(place)) for place in range(len(shape.operands))])
    if shape.operands[1].literal is not None:
        return Compared(members, column_at(1), MIRRORED[sign], shape.operands[0])
    return Compared(members, column_at(0), sign, shape.operands[1])
