"""A START that is false with no job, and so may park a slot in the Owner state."""

from collections.abc import Iterator

from scheduler_core.classad import UNDEFINED, ClassAd, Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.classad.values import truth
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.lint.expression import (
    Comparison,
    LintedExpr,
    evaluate,
    references,
    replacing,
)

_RULE = "start-false-without-job"


def follows_start(is_owner: Expr) -> bool:
    """Whether IS_OWNER tells a false START from an undefined one."""
    if_false, if_undefined = (
        truth(evaluate(is_owner, ClassAd({"START": value}))) is True for value in (False, UNDEFINED)
    )
    return if_false and not if_undefined


def parked_in_owner(start: LintedExpr) -> Iterator[Finding]:
    """For a slot whose IS_OWNER follows START."""
    for clause in _false_without_job(start):
        problem = (
            f"{start.quote(clause)} is false, not undefined, with no job, "
            "and IS_OWNER follows START, so the idle slot is parked in the Owner state"
        )
        yield start.finding(_RULE, Severity.WARNING, clause, problem, _fix(start, clause))


def would_park_in_owner(start: LintedExpr) -> Iterator[Finding]:
    """For one whose IS_OWNER does not. `Flag =?= true` is too usual to remark on."""
    for clause in _false_without_job(start):
        tests = _strict_tests(start, clause)
        operands = [operand for test in tests for operand in test.node.children]
        if any(isinstance(start.constant(operand), str) for operand in operands):
            problem = (
                f"{start.quote(clause)} is false with no job, but IS_OWNER does not refer to "
                "START here, so the slot will not stick in the Owner state"
            )
            yield start.finding(_RULE, Severity.INFO, clause, problem, _fix(start, clause))


def _false_without_job(start: LintedExpr) -> Iterator[Node]:
    """The clauses that are about the job alone, and refuse when there is none."""
    for clause in tree.operands_of(start.expr.tree, "&&"):
        found = references(clause)
        is_about_the_job = bool(found) and all(map(start.reads_other_ad, found))
        if is_about_the_job and truth(evaluate(Expr(start.text(clause)))) is False:
            yield clause


def _strict_tests(start: LintedExpr, clause: Node) -> list[Comparison]:
    inside = (test for test in start.comparisons if clause.start <= test.node.start < clause.end)
    return [test for test in inside if test.operator == "=?="]


def _fix(start: LintedExpr, clause: Node) -> Fix:
    tests = _strict_tests(start, clause)
    edits = [start.operator_swap(test.left, test.right, "==") for test in tests]
    if evaluate(Expr(start.edited(edits, clause))) is UNDEFINED:
        return start.rewrite(clause, *edits)
    # Every job has an owner, so this holds only when there is no job.
    either = f"(TARGET.Owner =?= undefined || {start.text(clause)})"
    return start.rewrite(clause, replacing(clause, either))
