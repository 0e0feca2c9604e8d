"""Why a job gets no forecast, whatever a simulation would say of it."""

from collections.abc import Iterator

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Diagnosis, Verdict
from scheduler_core.diagnosis.health.negotiation import late_negotiation
from scheduler_core.diagnosis.negotiation import doubts
from scheduler_core.diagnosis.negotiation.model_inputs import is_negotiated, model_inputs
from scheduler_core.diagnosis.negotiation.prediction import prediction
from scheduler_core.diagnosis.negotiation.why_matching import PREEMPTS
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.model.units import pluralize
from scheduler_core.negotiator.advertised_slots import AdvertisedSlots

# What is not modelled may touch this part of the jobs or the slots, and no forecast is withheld.
_NEGLIGIBLE = 0.1
_BY_VERDICT = {
    Verdict.NEVER: "it can never start as things are",
    Verdict.SUSPECT: "it keeps failing, so a start would tell little",
    Verdict.UNKNOWN: "whether it can start is not known",
}


def objection(analysis: PoolAnalysis, group: Diagnosis) -> str:
    """`group` is an answer of `why_queue`. Empty if its jobs can have a forecast."""
    lead = group.causes[0]
    if group.verdict in _BY_VERDICT:
        return f"{_BY_VERDICT[group.verdict]}: {lead.phrase}"
    if not is_negotiated(group.jobs[0]):
        return f"it does not wait in line for a slot: {lead.phrase}"
    if analysis.is_embedded:
        return ""
    if lead.rule is PREEMPTS:
        return "it would preempt a running job, and preemption is not simulated"
    if model_inputs(analysis).schedds.is_curbed(group.jobs[0]):
        return "its schedd asks for no new matches while CURB_MATCHMAKING is true"
    if late := late_negotiation(analysis):
        return late[0].phrase
    if group.verdict is Verdict.READY:
        return ""
    if model_inputs(analysis).customer_of(group.jobs[0]).is_ceiling_temporary:
        return "its user's ceiling is temporary, and its end is not simulated"
    return analysis.cached("forecast's objection", lambda: next(_to_any_wait(analysis), ""))


def _to_any_wait(analysis: PoolAnalysis) -> Iterator[str]:
    unread = doubts.unread_idle_jobs(analysis)
    if sum(unread.values()) > len(analysis.idle) * _NEGLIGIBLE:
        jobs = f"{pluralize(sum(unread.values()), 'idle job')} at {join_names(unread, 2)}"
        yield f"{jobs}, which we did not read, may come first"
    for cause in doubts.unmodelled(analysis, analysis.parent_slots):
        yield f"{join_names(cause.attributes)} is in force, and is not simulated"
    if not model_inputs(analysis).preemptable:
        return
    pool, wanted = prediction(analysis).pool, 0
    slots = AdvertisedSlots(pool)
    for request in (each for submitter in pool.submitters for each in submitter.requests):
        job = slots.as_negotiated(request, pool.usage, pool.group_usage)
        by_rank, by_priority = slots.preemptable_by(request, job)
        wanted |= by_rank | by_priority
    claimed = sum(model_inputs(analysis).claims.values()).bit_count()
    if wanted.bit_count() > claimed * _NEGLIGIBLE:
        running = pluralize(wanted.bit_count(), "running job")
        yield f"idle jobs may preempt {running}, and preemption is not simulated"
