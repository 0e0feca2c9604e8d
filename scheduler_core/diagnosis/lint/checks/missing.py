"""Attributes that a clause needs and no ad defines. Only a pool can show that a name is missing."""

from scheduler_core.classad import UNDEFINED, Expr, Trace, to_text
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.failed_subexpressions import asks_if_defined
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.checks import pool_check
from scheduler_core.diagnosis.lint.evidence import PoolEvidence, Symptom
from scheduler_core.diagnosis.lint.expression import EQUALITIES
from scheduler_core.diagnosis.lint.known_attributes import attributes_of, is_known
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.diagnosis.wording import abbreviate, first_fitting, join_names
from scheduler_core.matching import Side

MISSING = Rule("missing-attribute", Severity.ERROR, "A clause needs a name that no ad defines.")


@pool_check(Symptom.ANY_STEP)
def unequal_to_undefined(pool: PoolEvidence) -> Mistakes:
    step = pool.step
    for left, right in pool.operands if step.operator == "!=" and step.value is UNDEFINED else ():
        lacking = left if left.value is UNDEFINED else right
        name = abbreviate(lacking.text, 40)
        if is_known(name.lower()) or "target." in lacking.text.lower():
            # Where it is the slot that lacks the attribute, =!= lets in slots of unknown kinds.
            keys = (each.text.lower() for each in (left, right) if each.value is UNDEFINED)
            is_guess = any(key.removeprefix("my.") not in attributes_of(Side.JOB) for key in keys)
            problem = f"{name} is undefined, and then != is not true either: write =!="
            yield from pool.if_mended(MISSING, f"{left.text} =!= {right.text}", problem, is_guess)


@pool_check(Symptom.ANY_CLAUSE)
def missing_name(pool: PoolEvidence) -> Mistakes:
    """Blame a name only if every alternative lacks one. Otherwise the values tell more."""
    failure = pool.failure
    lacking = {step: up for step, up in failure.undefined_names if not _expects_undefined(up)}
    tests = [set(test.walk()) for test in failure.failures[0].tests] if lacking else []
    if any(test.isdisjoint(lacking) for test in tests):
        return
    failed = set[Trace]().union(*tests)
    for step, parent in lacking.items():
        if step in failed and (reference := tree.reference(step.node)):
            scope, name = reference
            sought = failure.side_sought(step, scope)
            if (sought is Side.JOB) if scope else _is_meant_for_job(failure, step, name):
                yield _missing_from_job(failure, step, parent, name)
            else:
                yield _missing_from_slots(failure, name, sought)


def _expects_undefined(parent: Trace | None) -> bool:
    return parent is not None and (asks_if_defined(parent) or parent.operator == "=!=")


def _is_meant_for_job(failure: ClauseFailure, step: Trace, name: str) -> bool:
    """Whether a bare name, which is sought in both ads, is one that the job should have."""
    is_jobs, is_slots = (name.lower() in attributes_of(side) for side in (Side.JOB, Side.SLOT))
    if failure.side_of(step) is Side.SLOT:
        return is_jobs or failure.analysis.is_on_some_job(name)
    return is_jobs and (not is_slots or step.source != failure.clause.expr)


def _missing_from_slots(failure: ClauseFailure, name: str, sought: Side) -> Mistake:
    policy, clause = failure.clause.policy, abbreviate(failure.clause.expr, 200)
    lack = "no slot defines" if sought is Side.SLOT else "neither the slots nor the job define"
    plain = f"{policy} needs {name}, which {lack}"
    fuller = f"{policy} needs {clause}, but {lack} {name}"
    problem = plain if clause.lower() == name.lower() else first_fitting(140, fuller, plain)
    return Mistake(MISSING, problem, (name,))


def _missing_from_job(failure: ClauseFailure, step: Trace, up: Trace | None, name: str) -> Mistake:
    chain = [
        each.definition.name
        for each, _ in failure.steps
        if each.definition and failure.supplier(each) is Side.JOB and step in each.walk()
    ]
    subject = failure.clause.policy + (f", through {join_names(chain)}," if chain else "")
    problem = f"{subject} needs the job attribute {name}, which the job does not define"
    # To supply what the job's own clause asks for would switch that clause off.
    is_own, has_choice = failure.clause.side is Side.JOB, len(failure.failures[0].texts) > 1
    is_guess = is_own or has_choice or name.lower().startswith("request")
    for text in _values_asked_for(step, up):
        if failure.is_mended_by(edits := ((name, Expr(text)),)):
            return Mistake(MISSING, problem, (name,), edits, f"{name} = {text}", is_guess)
    return Mistake(MISSING, problem, (name,))


def _values_asked_for(step: Trace, parent: Trace | None) -> list[str]:
    """What a missing attribute would have to be, where the clause leaves no choice."""
    if parent is None or parent.operator in ("&&", "||") or parent.definition:
        return ["true"]
    if parent.operator in EQUALITIES:
        others = (each.value for each in parent.children if each is not step)
        return [to_text(value) for value in others if value is not UNDEFINED]
    return ["false"] if isinstance(parent.node, tree.Unary) else []
