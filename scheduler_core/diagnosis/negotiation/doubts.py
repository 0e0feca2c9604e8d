"""What a start may turn on that was not read, or that the model does not follow."""

from collections.abc import Iterator

from scheduler_core.classad import to_text
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Rule, Severity
from scheduler_core.diagnosis.negotiation.limit_causes import CONCURRENCY_LIMIT, QUOTA
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.diagnosis.wording import (
    abbreviate,
    fit_headline,
    format_duration,
    inline,
    join_names,
)
from scheduler_core.model import Job
from scheduler_core.model.units import pluralize
from scheduler_core.negotiator.requests import ResourceRequest

UNREAD = Rule("unread", Severity.INFO, "Its start turns on something that was not read.")
UNMODELLED = Rule("unmodelled", Severity.INFO, "Its start turns on a knob that is not modelled.")
LAST_REJECTION = Rule("last-rejection", Severity.INFO, "The negotiator lately gave a reason.")
INVALID_SETTING = Rule("invalid-setting", Severity.ERROR, "The negotiator cannot run with a knob.")
FLOCKS = Rule("flocks", Severity.WARNING, "It may flock to another pool.", reads=("FlockTo",))

_RECENT_SECONDS = 900


def unread_settings(analysis: PoolAnalysis, job: Job) -> Iterator[Cause]:
    """A dump made by hand is taken to be of a stock pool, unless the job shows otherwise."""
    inputs, snapshot = model_inputs(analysis), analysis.snapshot
    if inputs.has_settings:
        has_answered = any(ad.flag("QueryAnswered") for ad in snapshot.negotiators or ())
        if has_answered and not snapshot.users:
            yield Cause(UNREAD, "it matches, but its user's priority and ceiling could not be read")
        return
    for limit in inputs.limits_of(job):
        if limit.schedd is None and limit.knob.upper() not in snapshot.settings:
            knob = f"{limit.name.upper()}_LIMIT"
            summary = (
                f"it matches, but it needs the concurrency limit {limit.name}, "
                f"and {knob} was not read"
            )
            yield Cause(CONCURRENCY_LIMIT, summary, attributes=("ConcurrencyLimits", knob))
    if group := unread_group(analysis, job):
        summary = (
            f"it matches, but the quota of its group {group} (GROUP_QUOTA_{group}) was not read"
        )
        yield Cause(QUOTA, summary, attributes=("AccountingGroup",))
    if not inputs.is_partial:
        summary = (
            "it matches, but the negotiator's settings, such as NEGOTIATOR_JOB_CONSTRAINT, "
            "could not be read"
        )
        yield Cause(UNREAD, summary)


def invalid_settings(analysis: PoolAnalysis) -> Iterator[Cause]:
    settings = model_inputs(analysis).settings
    for knob in analysis.cached("invalid knobs", lambda: list(settings.invalid())):
        value = abbreviate(to_text(settings.text(knob)))
        summary = f"{knob} is {value}, which is not valid, and stops the negotiator"
        yield Cause(INVALID_SETTING, summary, attributes=(knob,))


def unread_group(analysis: PoolAnalysis, job: Job) -> str:
    inputs = model_inputs(analysis)
    is_known = inputs.has_settings or inputs.settings.text("GROUP_NAMES")
    return "" if is_known else job.ad.string("AccountingGroup").rpartition(".")[0]


def unread_idle_jobs(analysis: PoolAnalysis) -> dict[str, int]:
    """How many each schedd has whose queue was not read."""
    snapshot = analysis.snapshot
    silent = {feed.name for feed in snapshot.failures if not feed.read_at}
    unread = (*snapshot.other_schedds, *(s for s in snapshot.schedds if s.string("Name") in silent))
    return {ad.string("Name"): idle for ad in unread if (idle := ad.integer("TotalIdleJobs"))}


def unread_rivals(analysis: PoolAnalysis, request: ResourceRequest, free: int) -> Iterator[Cause]:
    """The jobs of schedds that were not read, if they could use up the slots `free` or a limit."""
    waiting = unread_idle_jobs(analysis)
    limits = (each.maximum for each in request.limits if each.schedd is None)
    quotas = (each.hard_limit for each in request.submitter.customer.group.lineage)
    if free and sum(waiting.values()) >= max(1, min(free.bit_count(), *limits, *quotas)):
        jobs = f"{pluralize(sum(waiting.values()), 'idle job')} at {join_names(waiting, 2)}"
        slots = pluralize(free.bit_count(), "free slot")
        yield Cause(
            UNREAD, f"it matches {slots}, but {jobs}, which we did not read, may come first"
        )


def unmodelled(analysis: PoolAnalysis, free: int) -> Iterator[Cause]:
    knobs = model_inputs(analysis).settings.unmodelled
    if free & ~analysis.index.column("ConsumptionCpus", free).absent:
        knobs.append("CONSUMPTION_POLICY")
    if knobs:
        summary = (
            "other jobs want its slots too, and we do not model how "
            f"{join_names(knobs)} decides between them"
        )
        yield Cause(UNMODELLED, summary, attributes=tuple(knobs))


def last_rejection(analysis: PoolAnalysis, job: Job) -> Iterator[Cause]:
    """The reason stays on a job that later runs, and "no match found" is given for anything."""
    said, when = job.ad.string("LastRejMatchReason").strip(), job.ad.number("LastRejMatchTime")
    age = analysis.now - (when or analysis.now)
    is_since_idle = analysis.now - age >= job.ad.integer("EnteredCurrentStatus")
    is_recent = age < _RECENT_SECONDS and is_since_idle
    if said and is_recent and not said.startswith(("no match found", "PREEMPTION_REQ")):
        detail = f"That was {format_duration(age)} ago." if age > 0 else ""
        summary = f'it matches, but the negotiator answered "{inline(said, 80)}"'
        yield Cause(LAST_REJECTION, summary, detail, attributes=("LastRejMatchReason",))


def flocking(analysis: PoolAnalysis, job: Job, here: Cause | None = None) -> Iterator[Cause]:
    """`here` is why the job can never run in this pool."""
    if pools := model_inputs(analysis).schedds.flocks_to(job):
        knob = "FlockTo" if job.ad.string("FlockTo") else "FLOCK_TO"
        summary = may = f"it may run in another pool, by flocking ({knob} = {join_names(pools, 2)})"
        if here:
            summary = fit_headline(f"{may}, but here {here.phrase}", f"{may}, but cannot run here")
        yield Cause(FLOCKS, summary, "Other pools' slots were not read.", attributes=(knob,))
