"""The record of an evaluation: each sub-expression with its value."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from scheduler_core.classad.ad import Value, to_text
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.stack import may_recurse
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import ERROR, UNDEFINED, truth


@dataclass(frozen=True, slots=True)
class Definition:
    """The attribute that a reference led to."""

    name: str
    expr: Expr
    in_target: bool
    in_nested_ad: bool


@dataclass(slots=True, eq=False)
class Trace:
    """A step of an evaluation.

    A reference's child is the expression that it names, unless that is a literal. Operands that
    were never reached are not among the children.
    """

    node: tree.Node
    source: Expr
    #: Whether this step ran in the TARGET ad, where MY and TARGET are swapped.
    in_target: bool
    value: Value = UNDEFINED
    children: list["Trace"] = field(default_factory=list)
    definition: Definition | None = None
    closes_cycle: bool = False
    #: The value as the evaluator had it; `value` is made from it when the run is over.
    _datum: Any = UNDEFINED

    def __repr__(self) -> str:
        return f"Trace({self.text!r})"

    @property
    def span(self) -> tuple[int, int]:
        return self.node.start, self.node.end

    @property
    def text(self) -> str:
        return self.source.text[self.node.start : self.node.end]

    @property
    def operator(self) -> str:
        """The first operator, if this step is a chain of binary operators."""
        return self.node.operators[0] if isinstance(self.node, tree.Chain) else ""

    def walk(self) -> Iterator["Trace"]:
        """Every step, parents first."""
        pending = [self]
        while pending:
            step = pending.pop()
            yield step
            pending.extend(reversed(step.children))

    def deciding_clause(self) -> "Trace":
        """The innermost clause that alone gave this condition its value, through references."""
        step = self
        while (inner := step._decided_by()) is not None:
            step = inner
        return step

    def _decided_by(self) -> "Trace | None":
        if self.operator in ("&&", "||"):
            if self.value is UNDEFINED:
                return next(step for step in self.children if step.value is UNDEFINED)
            is_early = self.value is ERROR or self.value is (self.operator == "||")
            return self.children[-1] if is_early else None
        if tree.reference(self.node) and self.children:
            inner = self.children[-1]
            return inner if truth(inner.value) is truth(self.value) else None
        return None

    @may_recurse
    def debug_log(self) -> list[str]:
        """What `debug(e)` logs: references and calls inside `e`, innermost first, then `e`."""
        lines: list[str] = []

        def visit(step: Trace, *, inside: bool, always: bool) -> None:
            is_debug = tree.is_call(step.node, "debug")
            for child in step.children:
                visit(child, inside=inside or is_debug, always=is_debug)
            if always or (inside and isinstance(step.node, tree.Name | tree.Select | tree.Call)):
                value = step.value if isinstance(step.value, str) else to_text(step.value)
                lines.append(f"{step.text} --> {value}")

        visit(self, inside=False, always=False)
        return lines
