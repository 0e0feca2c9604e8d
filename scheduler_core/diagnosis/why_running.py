"""Whether a running job is on a silent node, is hung, or only waits for its start time."""

from collections.abc import Iterator
from functools import partial

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.liveness import Lease, LeaseState
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.resource_usage import CpuUse, cpu_seconds, cpu_use, hung
from scheduler_core.diagnosis.findings import Answer, Cause, Evidence, Fix, Rule, Severity, Verdict
from scheduler_core.diagnosis.health import absent_machines
from scheduler_core.diagnosis.idle import exclude_machine
from scheduler_core.diagnosis.idle.requirement_fixes import outcome
from scheduler_core.diagnosis.wording import format_duration, inline, resources
from scheduler_core.matching.match import Side
from scheduler_core.model import Job, JobStatus, Slot, units
from scheduler_core.model.slot import startd_of
from scheduler_core.policy.job_policy import JobPolicy

RUNNING = Rule("running", Severity.INFO, "Nothing is wrong with its run.")
PREP_TIME = Rule("prep-time", Severity.INFO, "It holds its slot until its start time.")
HUNG = Rule("hung", Severity.WARNING, "The job uses no CPU.")
OVERTIME = Rule("overtime", Severity.WARNING, "It has run past its allowed duration.")
SMALL_SLOT = Rule("small-slot", Severity.WARNING, "Its slot has less than it requests.")
SILENT_NODE = Rule("silent-node", Severity.ERROR, "The machine has stopped reporting.")
SILENT_RUN = Rule("silent-run", Severity.ERROR, "Its remote run cannot be reached.")

_ALLOWED_DURATIONS = ("AllowedJobDuration", "AllowedExecuteDuration")
_SUSPENDED = (
    "It keeps its slot, and makes no progress until it is continued: by a person, or by the "
    "machine's CONTINUE if its SUSPEND stopped it."
)


def why_running(analysis: PoolAnalysis, job: Job, *, with_fixes: bool) -> Answer:
    lease = analysis.liveness.lease(job)
    if lease.state in (LeaseState.SILENT, LeaseState.EXPIRED):
        return Verdict.SUSPECT, [_silent(analysis, lease, with_fixes=with_fixes)]
    if lease.state is LeaseState.UNKNOWN and (vanished := _vanished(analysis, lease)):
        return Verdict.SUSPECT, [vanished]
    due = job.ad.number("DeferralTime")
    if due is not None and analysis.now < due < units.LAST_DATE:
        early = format_duration(job.ad.number("DeferralPrepTime") or 0)
        cause = Cause(
            PREP_TIME,
            f"it shows as running, but only holds {lease.slot or 'its place'} until its "
            f"DeferralTime, {units.moment(due, analysis.now, with_zone=True)}",
            f"It takes its slot up to {early} early (DeferralPrepTime), and uses no CPU till then.",
            attributes=("DeferralTime", "DeferralPrepTime"),
        )
        return Verdict.SCHEDULED, [cause]
    if use := hung(analysis, job):
        return Verdict.SUSPECT, [_hung(job, lease.slot, use), *_overtime(analysis, job)]
    slot = analysis.snapshot.slot_by_name.get(lease.slot)
    faults = (*_overtime(analysis, job), *(_small_slot(job, slot) if slot else ()))
    return Verdict.RUNNING, [*faults, _running(analysis, job, lease.slot)]


def _silent(analysis: PoolAnalysis, lease: Lease, *, with_fixes: bool) -> Cause:
    if problem := lease.job.ad.string("LeaseProblem"):
        summary = f"it shows as running, but cannot be reached: {inline(problem)}"
        detail = "A remote run is never replaced for silence alone, as it may well be alive."
        return Cause(SILENT_RUN, summary, detail, attributes=("LeaseProblem", "GridResource"))
    slot = lease.slot if lease.slot in analysis.snapshot.slot_by_name else None
    machine = startd_of(lease.slot)
    age = format_duration(analysis.now - lease.last_heard) if lease.last_heard else "some time"
    if "LeaseState" in lease.job.ad:
        left = format_duration(max(0, (lease.expires or analysis.now) - analysis.now))
        detail = f"Its lease ends in {left}; the run is then stopped, and starts again elsewhere."
        fix = None
    else:
        detail = (
            f"{usual_reporting(analysis)} "
            "The lease will not expire by itself: the schedd renews LastJobLeaseRenewal for "
            "as long as the connection looks open."
        )
        fix = _move_away(analysis, lease.job, machine) if with_fixes else None
    silence = f"its machine {machine} is unresponsive: its LastHeardFrom is {age} old"
    return Cause(
        SILENT_NODE,
        f"it shows as running, but {silence}",
        detail,
        attributes=("LastHeardFrom", "JobLeaseDuration"),
        fix=fix,
        evidence=Evidence(Side.SLOT, slot, Expr("time() - LastHeardFrom")),
    )


def usual_reporting(analysis: PoolAnalysis) -> str:
    interval = format_duration(analysis.liveness.update_interval)
    return f"A healthy machine reports every {interval} or so."


def _vanished(analysis: PoolAnalysis, lease: Lease) -> Cause | None:
    find = partial(absent_machines.jobs_on_unlisted_machines, analysis)
    startd = startd_of(lease.slot)
    if all(job.id != lease.job.id for job in analysis.cached("unlisted", find).get(startd, ())):
        return None
    summary = f"it shows as running, but the collector no longer lists its machine {startd}"
    return Cause(absent_machines.VANISHED_MACHINE, summary, attributes=("RemoteHost",))


def _move_away(analysis: PoolAnalysis, job: Job, startd: str) -> Fix | None:
    """Exclude the machine and then vacate, so that the job cannot return to its stale slot."""
    requirements = exclude_machine.requirements_of(job)
    if requirements.problem:
        return None
    clause = exclude_machine.clause_against(analysis.snapshot, startd)
    edits = (("Requirements", exclude_machine.with_clause(requirements, clause)),)
    result = outcome(analysis, job.ad.updated(dict(edits)))
    steps = f"Exclude {startd} and vacate the job fast"
    summary = f"{steps}: {result}, but the old process may live on."
    return Fix(summary, edits, ("vacate",)) if result else None


def _hung(job: Job, slot: str, use: CpuUse) -> Cause:
    policy = "It has no PeriodicHold that would catch it"
    if "PeriodicHold" in job.ad and job.ad["PeriodicHold"].literal is None:
        policy = "Its PeriodicHold has not caught it"
    return Cause(
        HUNG,
        f"it looks hung: after {format_duration(use.seconds)} on {slot} it uses no CPU "
        f"({use.attribute} shows {use.cores:.1%} of a core)",
        f"The queue has {format_duration(cpu_seconds(job))} of CPU time for this run. {policy}.",
        attributes=tuple(dict.fromkeys((use.attribute, "RemoteUserCpu", "RemoteSysCpu"))),
        evidence=Evidence(Side.JOB, slot, Expr("TARGET.CpusUsage ?: RemoteUserCpu")),
    )


def _overtime(analysis: PoolAnalysis, job: Job) -> Iterator[Cause]:
    firing = JobPolicy().periodic(job.ad, analysis.snapshot.context)
    if firing is not None and firing.source in _ALLOWED_DURATIONS:
        ran = format_duration(analysis.now - job.ad.integer("JobCurrentStartDate"))
        allowed = f"{firing.source} of {format_duration(job.ad.integer(firing.source))}"
        summary = f"it has run for {ran}, past its {allowed}, and has not been held"
        yield Cause(OVERTIME, summary, attributes=(firing.source,))


def _small_slot(job: Job, slot: Slot) -> Iterator[Cause]:
    for name in ("Cpus", "GPUs", "Memory"):
        request, provisioned = f"Request{name}", f"{name}Provisioned"
        # A request that is an expression may have grown with the job's use.
        asked = job.ad[request].literal if request in job.ad else None
        given = job.ad.number(provisioned)
        # Either ad may still tell of an earlier run, so they must agree.
        if isinstance(asked, int) and given is not None and asked > given == slot.ad.number(name):
            summary = (
                f"it asks for {resources({name: asked})} ({request}), but runs in a slot with "
                f"{resources({name: given})}"
            )
            detail = (
                "Either the request was raised after the match, or nothing tested it. "
                f"condor_submit adds that test to Requirements for request_{name.lower()}."
            )
            yield Cause(SMALL_SLOT, summary, detail, attributes=(request, provisioned))


def _running(analysis: PoolAnalysis, job: Job, slot: str) -> Cause:
    place = slot or ("its grid resource" if "GridResource" in job.ad else "the access point")
    doing = "running" if job.status is JobStatus.RUNNING else job.status.label
    summary = f"it is {doing} on {place}"
    is_suspended = job.status is JobStatus.SUSPENDED
    if is_suspended and (paused := job.ad.number("LastSuspensionTime")):
        length = format_duration(max(0, analysis.now - paused))
        summary = f"it has been suspended on {place} for {length}"
    if started := job.ad.number("JobCurrentStartDate"):
        summary += f", {format_duration(max(0, analysis.now - started))} into this run"
    if use := cpu_use(analysis, job):
        cores = units.pluralize(job.ad.number("RequestCpus") or 1, "core")
        summary += f", using {use.cores:.2g} of {cores}"
    is_too_soon = use is None and job.needs_slot and job.status is JobStatus.RUNNING
    note = "Its CPU figures are too young, or too stale, to tell whether it is working."
    note = _SUSPENDED if is_suspended else note * is_too_soon
    known = slot if slot in analysis.snapshot.slot_by_name else None
    return Cause(RUNNING, summary, note, evidence=Evidence(Side.JOB, known))
