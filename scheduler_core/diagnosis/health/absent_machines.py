"""Machines that have dropped out of the collector without saying goodbye."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler_core.diagnosis.analysis.liveness import LeaseState
from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.wording import agreeing, span
from scheduler_core.model import Job, Machine
from scheduler_core.model.slot import machines_of, startd_of
from scheduler_core.model.units import counted

#: A collector keeps absent ads for a month, but after this long they are no news.
NEWS_SECONDS = 86400
_UPDATES_TO_APPEAR = 3


def vanished_machines(survey: Survey) -> Iterator[Finding]:
    if any(feed.schedd is None for feed in survey.snapshot.failures):
        return
    present = {machine.name for machine in survey.snapshot.machines}
    stranded = jobs_on_unlisted_machines(survey)
    gone = {name: Machine(name, ()) for name in stranded}
    gone |= {machine.name: machine for machine in machines_of(survey.snapshot.absent_slots)}
    long_gone = []
    for name in sorted(gone.keys() - present):
        heard = max((slot.ad.integer("LastHeardFrom") for slot in gone[name].slots), default=0)
        age, jobs = survey.now - heard if heard else None, stranded.get(name, [])
        if jobs or (age or 0) < NEWS_SECONDS:
            yield _finding(gone[name], age, jobs)
        else:
            long_gone.append(name)
    if long_gone:
        yield Finding(
            rule="vanished-machine",
            severity=Severity.INFO,
            headline=f"{counted(len(long_gone), 'machine')} vanished more than a day ago.",
            subjects=tuple(long_gone),
        )


def jobs_on_unlisted_machines(survey: Survey) -> dict[str, list[Job]]:
    """By startd."""
    if any(feed.schedd is None for feed in survey.snapshot.failures):
        return {}
    if not survey.snapshot.schedds and not survey.snapshot.absent_slots:
        return {}  # A dump made by hand may hold only some of the slots.
    settled = survey.now - _UPDATES_TO_APPEAR * survey.liveness.update_interval
    jobs: dict[str, list[Job]] = defaultdict(list)
    for name, job in survey.running.items():
        is_here = job.needs_slot and "RemotePool" not in job.ad
        is_unlisted = survey.liveness.lease(job).state is LeaseState.UNKNOWN
        if is_here and is_unlisted and job.ad.integer("JobCurrentStartDate") < settled:
            jobs[startd_of(name)].append(job)
    return jobs


def _finding(machine: Machine, age: float | None, jobs: list[Job]) -> Finding:
    heard = "" if age is None else f", and last heard from it {span(age)} ago"
    still = f"; {counted(len(jobs), 'job')} still {agreeing(len(jobs), 'shows', 'show')} as running"
    return Finding(
        rule="vanished-machine",
        severity=Severity.ERROR if jobs else Severity.WARNING,
        headline=f"{machine.name} has vanished: the collector lists no slot of it{heard}"
        + (f"{still} there." if jobs else "."),
        subjects=(machine.name, *(str(job.id) for job in jobs)),
        fix=Fix("See that the machine is up, runs condor_startd, and can reach the collector."),
        jobs=len(jobs),
        cores=machine.total("Cpus"),
    )
