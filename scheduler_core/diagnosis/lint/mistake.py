"""What a check finds: a mistake, with the edit that would mend it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

from scheduler_core.classad import Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import Edits
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


def replacing(node: tree.Node, text: str) -> TextEdit:
    return TextEdit(node.start, node.end, text)


def enclosing(first: tree.Node, last: tree.Node) -> list[TextEdit]:
    return [TextEdit(first.start, first.start, "("), TextEdit(last.end, last.end, ")")]


@dataclass(frozen=True)
class Mistake:
    rule: Rule
    #: What is wrong, as it would stand in the middle of a sentence.
    problem: str
    attributes: tuple[str, ...] = ()
    edits: Edits = ()
    #: The edits in words. With no edits, the advice.
    change: str = ""
    #: Whether the job could mean what it says. The edits are then only advice.
    is_guess: bool = False
    _: KW_ONLY
    #: Given only where the case is graver or milder than its rule.
    severity: Severity | None = None
    #: The attribute or setting to name before the problem, as its author wrote it.
    label: str = ""
    #: Whether `problem` opens with a name, which must not be given a capital.
    opens_with_name: bool = False
    #: The expression at fault, and the part of it if not the whole.
    expr: Expr | None = None
    node: tree.Node | None = None

    @property
    def summary(self) -> str:
        return f"in {self.label}, {self.problem}" if self.label else self.problem

    @cached_property
    def finding(self) -> Finding:
        summary, node = self.summary, self.node
        span = slice(node.start, node.end) if node else slice(None)
        return Finding(
            rule=self.rule,
            severity=self.severity or self.rule.severity,
            headline=f"{summary if self.opens_with_name else summary[0].upper() + summary[1:]}.",
            fix=Fix(self.change, self.edits),
            attributes=self.attributes,
            clauses=(self.expr.text[span],) if self.expr else (),
        )

    @cached_property
    def subexpressions(self) -> frozenset[str]:
        """The text of the part at fault, and of each subexpression within that part."""
        if not (self.expr and self.node):
            return frozenset(self.finding.clauses)
        text, start, end = self.expr.text, self.node.start, self.node.end
        nodes = (self.node, *tree.walk(self.expr.tree))
        return frozenset(text[n.start : n.end] for n in nodes if start <= n.start <= n.end <= end)


Mistakes = Iterator[Mistake]
