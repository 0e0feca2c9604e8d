"""What a recording keeps of the diagnoses, which would take too long to make for every moment."""

from typing import NamedTuple

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.diagnosis.findings import Diagnosis, Finding, Verdict
from scheduler_core.diagnosis.health.unread_feeds import unread
from scheduler_core.diagnosis.idle.deferral import DEFERRED
from scheduler_core.diagnosis.idle.waiting_for_resources import BUSY, NO_ROOM, OUT_OF_SERVICE
from scheduler_core.diagnosis.idle.why_idle import READY, WINDOW
from scheduler_core.diagnosis.negotiation import competition, limit_causes
from scheduler_core.diagnosis.why import why_queue
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.model import Snapshot
from scheduler_core.recording.waits import by_cluster

# A reason has no figures, or each new count would begin another stretch.
_REASONS: dict[str, str] = {
    READY: "for the next negotiation",
    DEFERRED: "for its start time",
    WINDOW: "for opening hours",
    BUSY: "for a free slot",
    OUT_OF_SERVICE: "for a machine in service",
    limit_causes.QUOTA: "at its group's quota",
    limit_causes.CEILING: "at its user's ceiling",
    limit_causes.CONCURRENCY_LIMIT: "at a concurrency limit",
    **dict.fromkeys(
        (competition.TAKEN, competition.LATER_CYCLE, competition.USER_PRIORITY), "behind other jobs"
    ),
    # These are the embedded scheduler's WaitCodes.
    "deferral": "for its start time",
    "hours": "for opening hours",
    "concurrency": "at a concurrency limit",
    **dict.fromkeys(("priority", "reserved"), "behind other jobs"),
    **dict.fromkeys(("stopping", "unconfirmed"), "for its last run to stop"),
    "backoff": "to be tried again",
    "route": "for room on its route",
    **dict.fromkeys(("remote", "unreachable"), "for its remote resource"),
}
_RESOURCES = {"cpus": "cores", "gpus": "GPUs"}


class Examined(NamedTuple):
    #: With all that had to be fetched of the slots.
    snapshot: Snapshot
    findings: list[Finding]
    #: As `by_cluster` gives them.
    waits: dict[tuple[int, str], str]


def examine(analysis: PoolAnalysis) -> Examined:
    snapshot = analysis.snapshot
    failures = [feed for feed in snapshot.failures if not feed.is_only_old]
    # Stale slots would make healthy jobs look stuck.
    if any(feed.schedd is None for feed in failures):
        return Examined(snapshot, list(unread(snapshot)), {})
    silent = {feed.schedd for feed in failures}
    reasons = (
        (job.id, "while its schedd did not answer" if job.id.schedd in silent else reason)
        for group in why_queue(analysis)
        for reason in [_reason(group)]
        for job in group.jobs
    )
    return Examined(snapshot, doctor(analysis), by_cluster(reasons))


def _reason(group: Diagnosis) -> str:
    cause = group.causes[0]
    if cause.rule is NO_ROOM:
        short = (name.lower() for name in cause.attributes[1::2])
        return f"for {join_names(_RESOURCES.get(name, name) for name in short)}"
    if cause.rule in _REASONS:
        return _REASONS[cause.rule]
    if group.verdict is Verdict.NEVER:
        names = join_names(name for name in cause.attributes if name != "Requirements")
        return f"unable to run, because of {names}" if names else f"unable to run ({cause.rule})"
    doc = cause.rule.doc.rstrip(".")
    return f"as {doc[0].lower()}{doc[1:]}"
