"""The EC2 endpoints and the schedds that the embedded scheduler cannot get its jobs to."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.wording import inline
from scheduler_core.model import Job
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

GRID_RESOURCE = Rule("grid-resource", Severity.WARNING, "In an embedded pool, jobs are held up")


def failing_resources(analysis: PoolAnalysis) -> Iterator[Finding]:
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
