"""A START that is false with no job, and so may keep a slot in the Owner state."""

from scheduler_core.classad import UNDEFINED, ClassAd, Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import truth
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.expression import Comparison, LintedExpr, evaluate, references
from scheduler_core.diagnosis.lint.mistake import Mistakes, replacing

FALSE_WITHOUT_JOB = Rule(
    "start-false-without-job", Severity.WARNING, "It can keep an idle slot in the Owner state."
)
_HARMFUL = (
    "is false, not undefined, with no job, and IS_OWNER follows START, so the idle slot is parked "
    "in the Owner state"
)
_HARMLESS = (
    "is false with no job, but IS_OWNER does not refer to START here, so the slot will not stick "
    "in the Owner state"
)


def follows_start(is_owner: Expr) -> bool:
    """Whether IS_OWNER tells a false START from an undefined one."""
    if_false, if_undefined = (
        truth(evaluate(is_owner, ClassAd({"START": value}))) is True for value in (False, UNDEFINED)
    )
    return if_false and not if_undefined


def false_without_job(start: LintedExpr, *, is_followed: bool) -> Mistakes:
    """Find the clauses on the job alone that refuse when there is none.

    Unless IS_OWNER follows START they do no harm, and `Flag =?= true` is too usual for a remark.
    """
    for clause in tree.operands_of(start.expr.tree, "&&"):
        found = references(clause)
        is_about_the_job = bool(found) and all(map(start.reads_other_ad, found))
        if not (is_about_the_job and truth(evaluate(Expr(start.text(clause)))) is False):
            continue
        inside = map(Comparison.of, tree.walk(clause))
        tests = [test for test in inside if test and test.operator == "=?="]
        operands = (each for test in tests for each in test.node.children)
        if is_followed or any(isinstance(start.constant(each), str) for each in operands):
            edits = [start.operator_swap(test.left, test.right, "==") for test in tests]
            if evaluate(Expr(start.edited(edits, clause))) is not UNDEFINED:
                # Every job has an owner, so this holds only when there is no job.
                edits = [replacing(clause, f"(TARGET.Owner =?= undefined || {start.text(clause)})")]
            problem = f"{start.quote(clause)} {_HARMFUL if is_followed else _HARMLESS}"
            severity = None if is_followed else Severity.INFO
            yield start.mistake(FALSE_WITHOUT_JOB, clause, problem, edits, severity=severity)
