"""Machines that have dropped out of the collector without a clean shutdown."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler_core.diagnosis.analysis.liveness import LeaseState
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.wording import agreeing, format_duration
from scheduler_core.model import Job, Machine
from scheduler_core.model.slot import machines_of, startd_of
from scheduler_core.model.units import pluralize

VANISHED_MACHINE = Rule(
    "vanished-machine",
    Severity.ERROR,
    "The collector no longer lists a machine",
    alarm=(5, "machine gone"),
)

#: A collector keeps absent ads for a month, but after this long they are only a note.
RECENT_SECONDS = 86400
_UPDATES_TO_APPEAR = 3


def vanished_machines(analysis: PoolAnalysis) -> Iterator[Finding]:
    if any(feed.schedd is None for feed in analysis.snapshot.failures):
        return
    present = {machine.name for machine in analysis.snapshot.machines}
    unlisted = jobs_on_unlisted_machines(analysis)
    gone = {name: Machine(name, ()) for name in unlisted}
    gone |= {machine.name: machine for machine in machines_of(analysis.snapshot.absent_slots)}
    long_gone = []
    for name in sorted(gone.keys() - present):
        heard = max((slot.ad.integer("LastHeardFrom") for slot in gone[name].slots), default=0)
        age, jobs = analysis.now - heard if heard else None, unlisted.get(name, [])
        if jobs or (age or 0) < RECENT_SECONDS:
            yield _finding(gone[name], age, jobs)
        else:
            long_gone.append(name)
    if long_gone:
        headline = f"{pluralize(len(long_gone), 'machine')} vanished more than a day ago."
        yield Finding(VANISHED_MACHINE, headline, severity=Severity.INFO, subjects=tuple(long_gone))


def jobs_on_unlisted_machines(analysis: PoolAnalysis) -> dict[str, list[Job]]:
    """The running jobs whose machine the collector does not list, by startd."""
    if any(feed.schedd is None for feed in analysis.snapshot.failures):
        return {}
    if not analysis.snapshot.schedds and not analysis.snapshot.absent_slots:
        return {}  # A dump made by hand may hold only some of the slots.
    settled = analysis.now - _UPDATES_TO_APPEAR * analysis.liveness.update_interval
    jobs: dict[str, list[Job]] = defaultdict(list)
    for name, job in analysis.running.items():
        is_here = job.needs_slot and "RemotePool" not in job.ad
        is_unlisted = analysis.liveness.lease(job).state is LeaseState.UNKNOWN
        if is_here and is_unlisted and job.ad.integer("JobCurrentStartDate") < settled:
            jobs[startd_of(name)].append(job)
    return jobs


def still_running(count: int) -> str:
    return f"{pluralize(count, 'job')} still {agreeing(count, 'shows', 'show')} as running there"


def _finding(machine: Machine, age: float | None, jobs: list[Job]) -> Finding:
    heard = "" if age is None else f", and last heard from it {format_duration(age)} ago"
    still = f"; {still_running(len(jobs))}" if jobs else ""
    return Finding(
        VANISHED_MACHINE,
        f"{machine.name} has vanished: the collector lists no slot of it{heard}{still}.",
        severity=Severity.ERROR if jobs else Severity.WARNING,
        subjects=(machine.name, *(str(job.id) for job in jobs)),
        fix=Fix("See that the machine is up, runs condor_startd, and can reach the collector."),
        jobs=len(jobs),
        cores=machine.total("Cpus"),
    )
