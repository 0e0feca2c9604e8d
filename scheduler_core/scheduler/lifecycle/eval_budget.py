"""Expressions that cost too much: slowing down for them, and finding whose fault they are."""

from scheduler_core.classad import UNDEFINED, BudgetExceeded, ClassAd, Expr, Value, evaluate
from scheduler_core.classad.references import names_in, reachable
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler.lifecycle.stop import hold
from scheduler_core.scheduler.state.jobs import QueuedJob
from scheduler_core.scheduler.state.state import State


class JobTooCostly(Exception):
    def __init__(self, attribute: str) -> None:
        self.attribute = attribute


def _metered(state: State, expr: Expr, my: ClassAd, target: ClassAd | None = None) -> Value:
    """Evaluate, and end this Tick's work if that was costly. Raises BudgetExceeded."""
    if expr.literal is not None:
        return expr.literal
    try:
        return evaluate(expr, my, target, state.quick_context)
    except BudgetExceeded:
        state.work_left = 0
        return evaluate(expr, my, target, state.context)


def job_value(state: State, job: ClassAd, attribute: str, slot: ClassAd | None = None) -> Value:
    """Evaluate a job's attribute. Raises JobTooCostly, unless the cost lies in the slot."""
    if (expr := job.get(attribute)) is None:
        return UNDEFINED
    try:
        return _metered(state, expr, job, slot)
    except BudgetExceeded:
        if slot and (culprit := costly_attribute(state, slot, reachable(job, names_in(expr)))):
            report(state, f"{culprit} of {slot.string('Machine')}")
            return UNDEFINED
        raise JobTooCostly(attribute) from None


def slot_value(state: State, slot: ClassAd, attribute: str, job: ClassAd | None = None) -> Value:
    """Evaluate a slot's attribute. Raises JobTooCostly if the cost lies in the job."""
    expr = slot[attribute]
    try:
        return _metered(state, expr, slot, job)
    except BudgetExceeded:
        if job and (culprit := costly_attribute(state, job, reachable(slot, names_in(expr)))):
            raise JobTooCostly(culprit) from None
        report(state, f"{attribute} of {slot.string('Machine')}")
        return UNDEFINED


def costly_attribute(state: State, ad: ClassAd, names: set[str] | frozenset[str]) -> str:
    """The first of `names` that runs out of budget with no other ad involved, or empty."""
    for name in sorted(names):
        if expr := ad.lookup(name):
            try:
                _metered(state, expr, ad)
            except BudgetExceeded:
                return ad.spelling(name)
    return ""


def report(state: State, what: str) -> None:
    state.report_once(f"{what} runs out of its evaluation budget, and counts as undefined")


def hold_for_cost(state: State, job: QueuedJob, attribute: str) -> None:
    reason = f"The job attribute {attribute} runs out of its evaluation budget"
    if earlier := job.ad.string("HoldReason"):
        reason += f" (it was held before: {earlier})"
    hold(state, job, reason, HoldCode.TOO_COSTLY)
