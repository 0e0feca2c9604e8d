"""Whether a running job is well: on a silent node, hung, or only waiting for its start time."""

from collections.abc import Iterator

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.liveness import Lease, LeaseState
from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.analysis.resource_usage import CpuUse, cpu_use, hung
from scheduler_core.diagnosis.findings import Cause, Evidence, Fix, Verdict
from scheduler_core.diagnosis.health.absent_machines import jobs_on_unlisted_machines
from scheduler_core.diagnosis.idle.exclude_machine import (
    clause_against,
    requirements_of,
    with_clause,
)
from scheduler_core.diagnosis.idle.requirement_fixes import outcome
from scheduler_core.diagnosis.wording import inline, span
from scheduler_core.matching import REQUIREMENTS, Side
from scheduler_core.model import Job, JobStatus, units
from scheduler_core.model.slot import startd_of
from scheduler_core.policy.job_policy import JobPolicy

_ALLOWED_DURATIONS = ("AllowedJobDuration", "AllowedExecuteDuration")


def why_running(survey: Survey, job: Job, *, with_fixes: bool) -> tuple[Verdict, list[Cause]]:
    lease = survey.liveness.lease(job)
    if lease.state in (LeaseState.SILENT, LeaseState.EXPIRED):
        return Verdict.SUSPECT, [_silent(survey, lease, with_fixes=with_fixes)]
    if lease.state is LeaseState.UNKNOWN and (vanished := _vanished(survey, lease)):
        return Verdict.SUSPECT, [vanished]
    due = job.ad.number("DeferralTime")
    if due is not None and survey.now < due < units.LAST_DATE:
        cause = Cause(
            rule="prep-time",
            gist=(
                f"it shows as running, but only holds {lease.slot or 'its place'} until its "
                f"DeferralTime, {units.moment(due, survey.now, with_zone=True)}"
            ),
            detail=(
                f"It takes its slot up to {span(job.ad.number('DeferralPrepTime') or 0)} early "
                "(DeferralPrepTime), and uses no CPU till then."
            ),
            attributes=("DeferralTime", "DeferralPrepTime"),
        )
        return Verdict.SCHEDULED, [cause]
    if use := hung(survey, job):
        return Verdict.SUSPECT, [_hung(job, lease.slot, use), *_overtime(survey, job)]
    return Verdict.RUNNING, [*_overtime(survey, job), _well(survey, job, lease.slot)]


def _silent(survey: Survey, lease: Lease, *, with_fixes: bool) -> Cause:
    if problem := lease.job.ad.string("LeaseProblem"):
        return Cause(
            rule="silent-run",
            gist=f"it shows as running, but cannot be reached: {inline(problem)}",
            detail="A remote run is never replaced for silence alone, as it may well be alive.",
            attributes=("LeaseProblem", "GridResource"),
        )
    slot = survey.snapshot.slot_by_name.get(lease.slot)
    machine = startd_of(lease.slot)
    age = span(survey.now - lease.last_heard) if lease.last_heard else "some time"
    if "LeaseState" in lease.job.ad:
        left = max(0, (lease.expires or survey.now) - survey.now)
        detail, fix = (
            f"Its lease ends in {span(left)}; the run is then stopped, and starts again elsewhere.",
            None,
        )
    else:
        detail = (
            f"A healthy machine reports every {span(survey.liveness.update_interval)} or so. "
            "The lease will not expire by itself: the schedd renews LastJobLeaseRenewal for "
            "as long as the connection looks open."
        )
        fix = _move_away(survey, lease.job, machine) if with_fixes else None
    return Cause(
        rule="silent-node",
        gist=(
            f"it shows as running, but its machine {machine} is unresponsive: its LastHeardFrom is "
            f"{age} old"
        ),
        detail=detail,
        attributes=("LastHeardFrom", "JobLeaseDuration"),
        fix=fix,
        evidence=Evidence(
            expr=Expr("time() - LastHeardFrom"), side=Side.SLOT, slot=slot.name if slot else None
        ),
    )


def _vanished(survey: Survey, lease: Lease) -> Cause | None:
    unlisted = survey.once("unlisted machines", lambda: jobs_on_unlisted_machines(survey))
    startd = startd_of(lease.slot)
    if all(job.id != lease.job.id for job in unlisted.get(startd, ())):
        return None
    gist = f"it shows as running, but the collector no longer lists its machine {startd}"
    return Cause(rule="vanished-machine", gist=gist, attributes=("RemoteHost",))


def _move_away(survey: Survey, job: Job, startd: str) -> Fix | None:
    """Excluding the machine comes first, or the job may go straight back to its stale slot."""
    if requirements_of(job).problem:
        return None
    clause = clause_against(survey.snapshot, startd)
    edits = (("Requirements", with_clause(requirements_of(job), clause)),)
    result = outcome(survey, job.ad.updated(dict(edits)))
    summary = (
        f"Exclude {startd} and vacate the job fast: {result}, but the old process may live on."
    )
    return Fix(summary, edits, ("vacate",)) if result else None


def _hung(job: Job, slot: str, use: CpuUse) -> Cause:
    seconds = (job.ad.number("RemoteUserCpu") or 0) + (job.ad.number("RemoteSysCpu") or 0)
    has_policy = "PeriodicHold" in job.ad and job.ad["PeriodicHold"].literal is None
    return Cause(
        rule="hung",
        gist=(
            f"it looks hung: after {span(use.seconds)} on {slot} it uses no CPU ({use.attribute} "
            f"shows {use.cores:.1%} of a core)"
        ),
        detail=f"The queue has {span(seconds)} of CPU time for this run. "
        + (
            "Its PeriodicHold has not caught it."
            if has_policy
            else "It has no PeriodicHold that would catch it."
        ),
        attributes=tuple(dict.fromkeys((use.attribute, "RemoteUserCpu", "RemoteSysCpu"))),
        evidence=Evidence(expr=Expr("TARGET.CpusUsage ?: RemoteUserCpu"), side=Side.JOB, slot=slot),
    )


def _overtime(survey: Survey, job: Job) -> Iterator[Cause]:
    firing = JobPolicy().periodic(job.ad, survey.snapshot.context)
    if firing is not None and firing.source in _ALLOWED_DURATIONS:
        ran = survey.now - job.ad.integer("JobCurrentStartDate")
        allowed = span(job.ad.integer(firing.source))
        gist = (
            f"it has run for {span(ran)}, past its {firing.source} of {allowed}, and has not been "
            "held"
        )
        yield Cause(rule="overtime", gist=gist, attributes=(firing.source,))


def _well(survey: Survey, job: Job, slot: str) -> Cause:
    started = job.ad.number("JobCurrentStartDate")
    place = slot or ("its grid resource" if "GridResource" in job.ad else "the access point")
    doing = "running" if job.status is JobStatus.RUNNING else job.status.label
    gist = f"it is {doing} on {place}" + (
        f", {span(max(0, survey.now - started))} into this run" if started else ""
    )
    if use := cpu_use(survey, job):
        gist += (
            f", using {use.cores:.2g} of {units.counted(job.ad.number('RequestCpus') or 1, 'core')}"
        )
    is_unjudged = use is None and job.needs_slot and job.status is JobStatus.RUNNING
    known = slot if slot in survey.snapshot.slot_by_name else None
    return Cause(
        rule="running",
        gist=gist,
        detail="Its CPU figures are too young, or too stale, to tell whether it is working."
        if is_unjudged
        else "",
        evidence=Evidence(expr=REQUIREMENTS, side=Side.JOB, slot=known),
    )
