"""The debugger's model: an expression as a tree of steps, with the value of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from scheduler_core.classad import ClassAd, Context, Expr, Trace, Value, to_text, trace, type_name
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.stack import may_recurse
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import ERROR, UNDEFINED
from scheduler_core.diagnosis.wording import shortened
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import Side
from scheduler_core.matching.slot_column import MIRRORED
from scheduler_core.model import units

_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠", "==": "=", "=?=": "is", "=!=": "isnt"}
_MAX_STEPS_SHOWN = 20_000


@dataclass(slots=True, eq=False, kw_only=True)
class DebugStep:
    expr: Expr
    #: Whose ad is MY here. Following `TARGET.x` changes sides.
    side: Side
    value: Value
    #: The operator, for a chain of `&&` or `||`; otherwise the text, on one line.
    label: str
    #: The values compared, a unit, or where an undefined or an error began.
    note: str = ""
    #: Where the step stands in the whole expression; None inside a referenced attribute.
    span: tuple[int, int] | None = None
    #: The attribute that a reference led to, and whose ad has it.
    attribute: tuple[Side, str] | None = None
    #: Whether the step is a condition, so that it makes sense to ask which slots it accepts.
    is_clause: bool = False
    #: False if the evaluation was decided before it came here; the value is what it would be.
    is_reached: bool = True
    decides: bool = False
    children: list["DebugStep"] = field(default_factory=list)

    def walk(self) -> Iterator[tuple[int, "DebugStep"]]:
        """Every step with its depth, parents first."""
        pending = [(0, self)]
        while pending:
            depth, step = pending.pop()
            yield depth, step
            pending += [(depth + 1, child) for child in reversed(step.children)]

    def accepted(self, index: SlotIndex, job: ClassAd | None) -> int:
        """The slots for which this step is true."""
        return index.verdicts(self.expr, job or ClassAd(), self.side).true


@may_recurse
def debug_tree(
    expr: Expr, job: ClassAd | None, slot: ClassAd | None, side: Side, context: Context
) -> DebugStep:
    """Evaluate `expr` with the ad of `side` as MY. Raises BudgetExceeded."""
    builder = _DebugTreeBuilder({Side.JOB: job, Side.SLOT: slot}, context)
    root = builder.trace(expr, side)
    deciding = root.deciding_clause()
    builder.deciding = deciding if deciding is not root else None
    return builder.step(root, side, offset=0, is_clause=True)


def value_text(value: Value, limit: int = 200) -> str:
    text = to_text(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


@dataclass
class _DebugTreeBuilder:
    ads: dict[Side, ClassAd | None]
    context: Context
    deciding: Trace | None = None
    steps_made: int = 0

    def trace(self, expr: Expr, side: Side) -> Trace:
        return trace(expr, self.ads[side], self.ads[side.other], self.context)

    def step(
        self, traced: Trace, origin: Side, *, offset: int | None, is_clause: bool, depth: int = 0
    ) -> DebugStep:
        """Build a step. `origin` is MY at the trace's root; `offset` is its place in the text."""
        self.steps_made += 1
        is_logical = traced.operator in ("&&", "||")
        definition = traced.definition if tree.reference(traced.node) else None
        step = DebugStep(
            expr=Expr(traced.text),
            side=origin.other if traced.in_target else origin,
            value=traced.value,
            label=traced.operator if is_logical else " ".join(traced.text.split("\n")),
            note=self._note(traced, origin),
            span=None if offset is None else (offset + traced.span[0], offset + traced.span[1]),
            is_clause=is_clause and (isinstance(traced.value, bool) or not traced.value),
            decides=traced is self.deciding,
        )
        if definition and not definition.in_nested_ad:
            step.attribute = (origin.other if definition.in_target else origin, definition.name)
        if self.steps_made > _MAX_STEPS_SHOWN:
            return step
        passes_on = is_clause and bool(is_logical or definition or tree.is_negation(traced.node))
        for child in traced.children:
            if is_logical or not isinstance(child.node, tree.Constant):
                place = offset if child.source == traced.source and not definition else None
                inner = self.step(child, origin, offset=place, is_clause=passes_on, depth=depth)
                step.children.append(inner)
        # What is not a clause may stand in a nested ad, where it cannot be evaluated alone.
        if is_logical and passes_on and depth < 8:
            step.children += self._unreached(traced, step.side, offset, depth)
        if definition and definition.in_nested_ad:
            for _, inner in step.walk():
                inner.is_clause = inner is step and inner.is_clause
        return step

    def _unreached(
        self, chain: Trace, side: Side, offset: int | None, depth: int
    ) -> Iterator[DebugStep]:
        """The operands that came after the chain was decided, each evaluated alone."""
        for node in map(tree.bare, chain.node.children[len(chain.children) :]):
            try:
                alone = self.trace(Expr(chain.source.text[node.start : node.end]), side)
            except BudgetExceeded:
                continue
            place = None if offset is None else offset + node.start
            step = self.step(alone, side, offset=place, is_clause=True, depth=depth + 1)
            for _, inner in step.walk():
                inner.is_reached = False
            yield step

    def _note(self, traced: Trace, origin: Side) -> str:
        if reference := tree.reference(traced.node):
            return self._note_on_reference(traced, origin, *reference)
        values = [child.value for child in traced.children]
        if traced.value is ERROR and not any(value is ERROR for value in values):
            return error_origin(traced)
        if traced.operator in MIRRORED and len(values) == 2 and isinstance(traced.value, bool):
            names = [ref[1] for child in traced.children if (ref := tree.reference(child.node))]
            left, right = (self._amount(names, value) for value in values)
            return f"{left} {_SIGNS.get(traced.operator, traced.operator)} {right}"
        return ""

    def _amount(self, names: list[str], value: Value) -> str:
        unit = next(filter(None, map(units.bytes_per_unit, names)), None)
        if unit and isinstance(value, int | float) and not isinstance(value, bool):
            return units.size(value * unit)
        return shortened(to_text(value), 40)

    def _note_on_reference(self, traced: Trace, origin: Side, scope: str, name: str) -> str:
        side = origin.other if traced.in_target else origin
        if traced.closes_cycle:
            return "it refers to itself"
        if traced.definition:
            if problem := traced.definition.expr.problem:
                return f"it does not parse: {problem.problem}"
            owner = origin.other if traced.definition.in_target else origin
            amount = units.readable(name, traced.value, self.context.now)
            source = f"from the {owner.value}" if not scope and owner is not side else ""
            return ", ".join(filter(None, (amount, source)))
        if traced.value is not UNDEFINED:
            return ""
        sought = side if scope == "my" else side.other
        if scope and self.ads[sought] is None:
            return f"there is no {sought.value}"
        if scope and name in (self.ads[sought.other] or ()):
            return f"only the {sought.other.value} defines it"
        return "no ad defines it"


def error_origin(traced: Trace) -> str:
    """Why a step is an error although none of its operands is."""
    from scheduler_core.classad.functions.registry import BUILTINS

    kinds = [type_name(child.value) for child in traced.children]
    node = traced.node
    if isinstance(node, tree.Call):
        known = BUILTINS.get(node.name.lower())
        if known is None:
            return f"there is no function {node.name}"
        if not known.fewest_arguments <= len(node.arguments) <= known.most_arguments:
            return f"{known.name} does not take {units.pluralize(len(node.arguments), 'argument')}"
        return f"{known.name} cannot work on {', '.join(kinds)}"
    if traced.operator in ("&&", "||") or isinstance(node, tree.Conditional):
        return f"a {kinds[-1]} is not a condition"
    if traced.operator in ("/", "%") and traced.children[-1].value == 0:
        return "division by zero"
    if traced.operator:
        return f"{traced.operator} cannot take {' and '.join(kinds)}"
    return f"{node.operator} cannot take {kinds[0]}" if isinstance(node, tree.Unary) else ""
