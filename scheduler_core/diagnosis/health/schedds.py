"""Schedds that have more to do than they can."""

from collections.abc import Iterator

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.model.units import pluralize

SATURATED_SCHEDD = Rule(
    "saturated-schedd",
    Severity.WARNING,
    "It is busy 95% of the time",
    alarm=(4, "schedd saturated"),
)

_SATURATED = 0.95
# Reading its queue keeps any schedd busy at first.
_WARM_UP_SECONDS = 120


def saturated_schedds(analysis: PoolAnalysis) -> Iterator[Finding]:
    for ad in analysis.snapshot.schedds:
        for attribute, how, advice in _overloads(ad, analysis.now):
            yield Finding(
                SATURATED_SCHEDD,
                f"The schedd {ad.string('Name')} is saturated: {how}.",
                subjects=(ad.string("Name"),),
                attributes=(attribute,),
                fix=Fix(advice),
                jobs=ad.integer("TotalIdleJobs"),
            )


def _overloads(ad: ClassAd, now: float) -> Iterator[tuple[str, str, str]]:
    busy = ad.number("RecentDaemonCoreDutyCycle") or 0
    uptime = (ad.number("MyCurrentTime") or now) - ad.integer("DaemonStartTime")
    if busy >= _SATURATED and uptime >= _WARM_UP_SECONDS:
        yield (
            "RecentDaemonCoreDutyCycle",
            f"it has lately been busy {busy:.0%} of the time, so queries and job starts wait",
            "Look for very short jobs, condor_q run in a loop, or a slow disk under SPOOL.",
        )
    running, most = ad.integer("TotalRunningJobs"), ad.integer("MaxJobsRunning")
    if 0 < most <= running and ad.integer("TotalIdleJobs"):
        yield (
            "MaxJobsRunning",
            f"it runs {pluralize(running, 'job')}, all that MAX_JOBS_RUNNING allows, while more "
            "wait",
            "Raise MAX_JOBS_RUNNING if its machine has the memory for more shadows.",
        )
    waiting = ad.integer("TransferQueueNumWaitingToUpload")
    if 0 < ad.integer("TransferQueueMaxUploading") < waiting and ad.flag("CurbMatchmaking"):
        yield (
            "TransferQueueNumWaitingToUpload",
            f"{waiting:,} jobs wait to be sent their input, so it asks for no new matches",
            "Send large inputs by URL, or raise MAX_CONCURRENT_UPLOADS if its disk can bear it.",
        )
