"""Cores, memory and GPUs that running jobs have claimed but do not use."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler_core.diagnosis.analysis import resource_usage
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.wording import agreeing, resources
from scheduler_core.model import Job
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

UNUSED_CORES = Rule("unused-cores", Severity.WARNING, "A job leaves at least 2 cores unused.")
UNUSED_MEMORY = Rule("unused-memory", Severity.WARNING, "A job leaves at least 4 GB unused.")
UNUSED_GPUS = Rule("unused-gpus", Severity.WARNING, "A job leaves a GPU unused.")

# Jobs often start slowly, and the queue's figures lag by up to 20 minutes.
_SETTLED = 1800
_SHARE_USED = 0.25
_WORTH_TELLING = {"Cpus": 2, "Memory": 4096, "GPUs": 0.9}
_RULES = {"Cpus": UNUSED_CORES, "Memory": UNUSED_MEMORY, "GPUs": UNUSED_GPUS}


def _unused(analysis: PoolAnalysis, job: Job) -> Iterator[tuple[str, float]]:
    since = resource_usage.executing_since(job)
    if since is None or analysis.now - since < _SETTLED or resource_usage.hung(analysis, job):
        return
    cpu = resource_usage.cpu_use(analysis, job)
    figures = {
        "Cpus": cpu.cores if cpu else None,
        "Memory": resource_usage.peak_use(job.ad, "Memory") or None,
        "GPUs": resource_usage.gpu_use(analysis, job),
    }
    for name, used in figures.items():
        asked = job.ad.number(f"Request{name}") or 0
        if used is not None and used < asked * _SHARE_USED and asked - used >= _WORTH_TELLING[name]:
            yield name, asked - used


def waste_findings(analysis: PoolAnalysis) -> Iterator[Finding]:
    totals: dict[tuple[str, str], list[tuple[Job, float]]] = defaultdict(list)
    for job in cancellable(analysis.running.values(), 10):
        for name, spare in _unused(analysis, job):
            totals[job.owner, name].append((job, spare))
    for (owner, name), spares in totals.items():
        total = round(sum(spare for _, spare in spares))
        jobs = f"{pluralize(len(spares), 'running job')} of {owner}"
        yield Finding(
            _RULES[name],
            f"{jobs} {agreeing(len(spares), 'leaves', 'leave')} {resources({name: total})} "
            "unused, over three quarters of the request.",
            # Unused capacity costs nothing while nobody is waiting.
            severity=Severity.WARNING if analysis.idle else Severity.INFO,
            subjects=tuple(str(job.id) for job, _ in spares),
            fix=Fix(f"Ask {owner} to lower request_{name.lower()} for the next jobs."),
            attributes=(f"Request{name}",),
            cores=total if name == "Cpus" else 0,
        )
