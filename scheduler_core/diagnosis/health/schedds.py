"""Schedds that have more to do than they can, or cannot get jobs to a grid resource."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.wording import format_duration, inline
from scheduler_core.model import Job, Snapshot
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

SATURATED_SCHEDD = Rule(
    "saturated-schedd",
    Severity.WARNING,
    "It is busy 95% of the time",
    alarm=(4, "schedd saturated"),
)
GRID_RESOURCE = Rule("grid-resource", Severity.WARNING, "In an embedded pool, jobs are held up")

#: The duty cycles at which a daemon is called busy, and at which it falls behind.
BUSY, SATURATED = 0.5, 0.95
# Reading its queue keeps any schedd busy at first.
_WARM_UP_SECONDS = 120
# A job's start and end cost a schedd far more than its stay in the queue.
_QUEUED_JOBS_PER_START = 20
_CALLS = {
    "command_query_job_ads": "condor_q",
    "handle_q": "submits and edits",
    "actOnJobs": "holds, releases and removals",
    "command_history": "condor_history",
    "command_query_ads": "condor_status -direct",
}


def saturated_schedd(ad: ClassAd, snapshot: Snapshot) -> Iterator[Finding]:
    for attribute, how, advice in _overloads(ad, snapshot):
        yield Finding(
            SATURATED_SCHEDD,
            f"The schedd {ad.string('Name')} is saturated: {how}.",
            subjects=(ad.string("Name"),),
            attributes=(attribute,),
            fix=Fix(advice),
            jobs=ad.integer("TotalIdleJobs"),
        )


def heaviest_user(ad: ClassAd, snapshot: Snapshot) -> tuple[str, str]:
    """Who loads a schedd, and a clause that says so and how we know. Empty if we do not."""
    if user := ad.string("TopCaller"):
        handler, period = ad.string("TopCallerHandler"), ad.integer("TopCallerPeriod")
        share = ad.number("TopCallerShare") or 0
        return user, (
            f"{user} loads it most, with {_CALLS.get(handler, handler)} ({share:.0%} of its work "
            f"in the last {format_duration(period)})"
        )
    starter, starts = ad.string("TopStarter"), ad.integer("TopStarterJobs")
    user, queued = ad.string("TopQueuer"), ad.integer("TopQueuerJobs")
    if not user:
        is_only = [each.string("Name") for each in snapshot.schedds] == [ad.string("Name")]
        own = (ad.string("Name"), "" if is_only else None)
        owners = Counter(job.owner for job in cancellable(snapshot.jobs) if job.id.schedd in own)
        user, queued = (owners.most_common(1) or [("", 0)])[0]
    if starts * _QUEUED_JOBS_PER_START > queued:
        return starter, f"going by job churn, {starter} loads it most ({starts:,} recent starts)"
    jobs = pluralize(queued, "job")
    return user, f"going by queue size, {user} loads it most ({jobs})" if user else ""


def _overloads(ad: ClassAd, snapshot: Snapshot) -> Iterator[tuple[str, str, str]]:
    busy = ad.number("RecentDaemonCoreDutyCycle") or 0
    uptime = (ad.number("MyCurrentTime") or snapshot.now) - ad.integer("DaemonStartTime")
    # The recent figure spans 20 minutes, so alone it would be slow to show a flood.
    is_flooded = SATURATED > busy >= BUSY and (ad.number("SampledDutyCycle") or 0) >= SATURATED
    if (busy >= SATURATED or is_flooded) and (uptime >= _WARM_UP_SECONDS or "TopCaller" in ad):
        _, who = heaviest_user(ad, snapshot)
        yield (
            "RecentDaemonCoreDutyCycle",
            f"it has lately been busy {busy:.0%} of the time"
            + ", and now has no pause" * is_flooded
            + (f"; {who}" if who else ", so queries and job starts wait"),
            "Look for very short jobs, condor_q run in a loop, or a slow disk under SPOOL.",
        )
    running, most = (
        ad.integer("ShadowsRunning", ad.integer("TotalRunningJobs")),
        ad.integer("MaxJobsRunning"),
    )
    if 0 < most <= running and ad.integer("TotalIdleJobs"):
        jobs = pluralize(running, "job")
        yield (
            "MaxJobsRunning",
            f"it runs {jobs}, all that MAX_JOBS_RUNNING allows, while more wait",
            "Raise MAX_JOBS_RUNNING if its machine has the memory for more shadows.",
        )
    waiting = ad.integer("TransferQueueNumWaitingToUpload")
    if 0 < ad.integer("TransferQueueMaxUploading") < waiting and ad.flag("CurbMatchmaking"):
        yield (
            "TransferQueueNumWaitingToUpload",
            f"{waiting:,} jobs wait to be sent their input, so it asks for no new matches",
            "Send large inputs by URL, or raise MAX_CONCURRENT_UPLOADS if its disk can bear it.",
        )


def failing_resources(analysis: PoolAnalysis) -> Iterator[Finding]:
    """The EC2 endpoints and the schedds that the embedded scheduler cannot get its jobs to."""
    groups: defaultdict[str, list[Job]] = defaultdict(list)
    for job in cancellable(analysis.snapshot.jobs):
        if (resource := job.ad.string("GridResource")) and _problem(job):
            groups[resource].append(job)
    for resource, jobs in groups.items():
        which = f"Job {jobs[0].id} is" if len(jobs) == 1 else f"{pluralize(len(jobs), 'job')} are"
        said = inline(_problem(jobs[0])).rstrip(".")
        yield Finding(
            GRID_RESOURCE,
            f"{which} held up at {inline(resource, 80)}: {said}.",
            subjects=tuple(str(job.id) for job in jobs),
            attributes=("GridResource",),
            jobs=len(jobs),
        )


def _problem(job: Job) -> str:
    if job.ad.string("WaitCode") == "backoff":
        return job.ad.string("WaitReason").partition(": ")[2]
    return job.ad.string("LeaseProblem")
