"""Every diagnosis over the whole pool, ranked by the jobs and cores that each problem costs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from scheduler_core.diagnosis.analysis.hold_categories import HoldCause, hold_cause
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Finding, Severity, Verdict
from scheduler_core.diagnosis.health.absent_machines import vanished_machines
from scheduler_core.diagnosis.health.black_holes import black_holes
from scheduler_core.diagnosis.health.grid_resources import troubled_resources
from scheduler_core.diagnosis.health.negotiation import negotiation_findings, silent_negotiators
from scheduler_core.diagnosis.health.owner_state import owner_cause, stuck_children
from scheduler_core.diagnosis.health.schedds import saturated_schedds
from scheduler_core.diagnosis.health.timers import timer_findings
from scheduler_core.diagnosis.health.unread_feeds import unread
from scheduler_core.diagnosis.health.unused_resources import waste_findings
from scheduler_core.diagnosis.held.why_held import why_held
from scheduler_core.diagnosis.lint_in_pool import job_findings, slot_findings
from scheduler_core.diagnosis.why import why_job, why_queue
from scheduler_core.diagnosis.why_running import why_running
from scheduler_core.diagnosis.why_slot import silent_cause, stranded
from scheduler_core.diagnosis.wording import join_names, resources
from scheduler_core.model import Job, JobStatus, Slot
from scheduler_core.model.units import pluralize
from scheduler_core.policy.hold_codes import DELIBERATE_HOLDS
from scheduler_core.support.cancel import cancellable

_FIXES_TRIED = 40
_SEVERITIES = (Severity.ERROR, Severity.WARNING, Severity.INFO)
_HEALTH = (
    negotiation_findings,
    silent_negotiators,
    saturated_schedds,
    vanished_machines,
    black_holes,
    timer_findings,
    troubled_resources,
)


def doctor(analysis: PoolAnalysis) -> list[Finding]:
    """The snapshot's jobs must be whole. A fix with edits is for the finding's first subject."""
    checks = (
        _hopeless,
        _without_slots,
        _held,
        _silent,
        _unwell,
        _parked,
        _stranded,
        waste_findings,
        *_HEALTH,
    )
    findings = [finding for check in checks for finding in check(analysis)]
    findings += _linted(analysis, findings)
    findings.sort(
        key=lambda each: (
            each.severity is Severity.INFO,
            -each.jobs - each.cores,
            _SEVERITIES.index(each.severity),
        )
    )
    return [*unread(analysis.snapshot)] + [
        _with_fix(analysis, each) if rank < _FIXES_TRIED else each
        for rank, each in enumerate(findings)
    ]


def _with_fix(analysis: PoolAnalysis, finding: Finding) -> Finding:
    jobs = cancellable(analysis.snapshot.jobs)
    ids = analysis.cached("jobs by name", lambda: {str(job.id): job for job in jobs})
    job = ids.get(finding.subjects[0]) if finding.subjects else None
    if job is None or (finding.fix and not finding.fix.edits):
        return finding
    fixes = (cause.fix for cause in why_job(analysis, job).causes if cause.rule == finding.rule)
    return replace(finding, fix=next(fixes, None))


def _about_jobs(jobs: Sequence[Job], cause: Cause, severity: Severity, what: str) -> Finding:
    owners = join_names(dict.fromkeys(job.owner for job in cancellable(jobs)), 2)
    who = f"Job {jobs[0].id}" if len(jobs) == 1 else f"{len(jobs):,} jobs"
    return Finding(
        rule=cause.rule,
        severity=severity,
        headline=f"{who} of {owners} {what}: {cause.summary.rstrip('.')}.",
        subjects=tuple(str(job.id) for job in cancellable(jobs)),
        attributes=cause.attributes,
        clauses=cause.clauses,
        jobs=len(jobs),
        cores=sum(job.ad.number("RequestCpus") or 1 for job in cancellable(jobs)),
    )


def _hopeless(analysis: PoolAnalysis) -> Iterator[Finding]:
    by_cause: dict[str, tuple[Cause, list[Job]]] = {}
    for group in why_queue(analysis):
        cause = group.diagnosis.causes[0]
        if group.diagnosis.verdict is Verdict.NEVER:
            by_cause.setdefault(cause.summary, (cause, []))[1].extend(group.jobs)
    for cause, jobs in by_cause.values():
        yield _about_jobs(jobs, cause, Severity.ERROR, "can never run")


def _without_slots(analysis: PoolAnalysis) -> Iterator[Finding]:
    if analysis.parent_slots or analysis.snapshot.failures:
        return
    groups = [each for each in why_queue(analysis) if each.diagnosis.causes[0].rule == "no-slots"]
    if jobs := [job for group in groups for job in group.jobs]:
        cause = replace(groups[0].diagnosis.causes[0], summary="the pool shows no slots at all")
        yield _about_jobs(jobs, cause, Severity.WARNING, "cannot be judged")


def _held(analysis: PoolAnalysis) -> Iterator[Finding]:
    groups: dict[tuple[HoldCause, object], list[Job]] = defaultdict(list)
    for job in cancellable(analysis.snapshot.jobs):
        if (
            job.status is JobStatus.HELD
            and job.ad.integer("HoldReasonCode") not in DELIBERATE_HOLDS
        ):
            groups[hold_cause(job), job.ad.get("PeriodicRelease")].append(job)
    for jobs in cancellable(groups.values(), 1):
        causes = why_held(analysis, jobs[0])
        is_passing = any(cause.rule == "release-due" for cause in causes)
        is_slip = causes[0].rule in ("release-undefined", "policy-undefined", "policy-slip")
        severity = Severity.INFO if is_passing else Severity.ERROR if is_slip else Severity.WARNING
        held = "is held" if len(jobs) == 1 else f"are held, like {jobs[0].id}"
        yield _about_jobs(jobs, causes[0], severity, held)


def _silent(analysis: PoolAnalysis) -> Iterator[Finding]:
    for machine in analysis.snapshot.machines:
        if machine.name in analysis.liveness.silent:
            cause = silent_cause(analysis, machine.name)
            jobs = [
                analysis.running[slot.name]
                for slot in machine.slots
                if slot.name in analysis.running
            ]
            yield Finding(
                rule=cause.rule,
                severity=Severity.ERROR,
                headline=f"{cause.summary}.",
                subjects=(*(str(job.id) for job in jobs), machine.name),
                attributes=cause.attributes,
                jobs=len(jobs),
                cores=machine.total("Cpus"),
            )


def _unwell(analysis: PoolAnalysis) -> Iterator[Finding]:
    groups: dict[str, tuple[Cause, list[Job]]] = {}
    for job in cancellable(analysis.snapshot.jobs, 5):
        if job.status.is_on_a_slot:
            for cause in why_running(analysis, job, with_fixes=False)[1]:
                if cause.rule in ("hung", "overtime"):
                    groups.setdefault(cause.rule, (cause, []))[1].append(job)
    for cause, jobs in groups.values():
        needs = "needs a look" if len(jobs) == 1 else f"need a look, like {jobs[0].id}"
        yield _about_jobs(jobs, cause, Severity.WARNING, needs)


def _about_slots(
    slots: Sequence[Slot], cause: Cause, severity: Severity, headline: str, cores: float
) -> Finding:
    return Finding(
        rule=cause.rule,
        severity=severity,
        headline=headline,
        subjects=tuple(slot.name for slot in slots),
        fix=cause.fix,
        attributes=cause.attributes,
        clauses=cause.clauses,
        cores=cores,
    )


def _parked(analysis: PoolAnalysis) -> Iterator[Finding]:
    """Slots in Owner through a slip. One whose owner is at the keyboard is no problem."""
    groups: dict[tuple[str, ...], tuple[Cause, list[Slot]]] = {}
    for slot in cancellable(analysis.slots_in(analysis.parent_slots), 10):
        if slot.state == "Owner" or stuck_children(analysis, slot):
            cause = owner_cause(analysis, slot)
            if cause.rule != "owner-state":
                groups.setdefault((cause.rule, *cause.clauses), (cause, []))[1].append(slot)
    for cause, slots in groups.values():
        cores = sum(
            child.total("Cpus") for slot in slots for child in stuck_children(analysis, slot)
        )
        who = join_names((slot.name for slot in slots), 1)
        headline = f"{cause.summary}." if cores and len(slots) == 1 else f"{who}: {cause.summary}."
        yield _about_slots(
            slots, cause, Severity.ERROR if cores else Severity.WARNING, headline, cores
        )


def _stranded(analysis: PoolAnalysis) -> Iterator[Finding]:
    groups: dict[tuple[str, ...], tuple[Cause, list[Slot]]] = {}
    for slot in cancellable(analysis.slots_in(analysis.parent_slots & ~analysis.unavailable), 5):
        for cause in stranded(analysis, slot):
            groups.setdefault(cause.attributes, (cause, []))[1].append(slot)
    for cause, slots in groups.values():
        idle = {name: sum(slot.ad.number(name) or 0 for slot in slots) for name in cause.attributes}
        spent = join_names(
            name for name in cause.attributes if name not in ("Cpus", "GPUs") or not idle[name]
        )
        left = resources(
            {name: total for name, total in idle.items() if total and name in ("Cpus", "GPUs")}
        )
        headline = (
            f"{left} are stranded on {pluralize(len(slots), 'slot')} whose jobs have taken all the "
            f"{spent}."
        )
        severity = Severity.WARNING if analysis.idle else Severity.INFO
        yield _about_slots(slots, cause, severity, headline, idle.get("Cpus", 0))


def _linted(analysis: PoolAnalysis, known: Iterable[Finding]) -> list[Finding]:
    """What lint sees in the ads, once for each distinct finding, unless a diagnosis said it."""
    told = {
        (subject, name.lower())
        for each in known
        for subject in cancellable(each.subjects)
        for name in each.attributes[:3]
    }
    jobs = (job for job in cancellable(analysis.snapshot.jobs, 20) if not job.status.is_finished)
    found = [(str(job.id), True, each) for job in jobs for each in job_findings(analysis, job)]
    found += [
        (slot.name, False, each)
        for slot in cancellable(analysis.slots_in(analysis.parent_slots), 5)
        for each in slot_findings(analysis, slot)
    ]
    groups: dict[tuple[str, str, bool], tuple[Finding, list[str]]] = {}
    for subject, is_job, finding in cancellable(found):
        if not any((subject, name.lower()) in told for name in finding.attributes):
            groups.setdefault((finding.rule, finding.headline, is_job), (finding, []))[1].append(
                subject
            )
    return [
        replace(
            finding,
            subjects=tuple(subjects),
            headline=f"{pluralize(len(subjects), 'job' if is_job else 'slot')}: {finding.headline}",
            jobs=len(subjects) if is_job else 0,
        )
        for (_, _, is_job), (finding, subjects) in groups.items()
    ]
