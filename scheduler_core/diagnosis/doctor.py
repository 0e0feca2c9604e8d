"""Every diagnosis over the whole pool, ranked by the jobs and cores that each problem costs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from scheduler_core.diagnosis.analysis.hold_categories import HoldCause, explain_hold, hold_cause
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Answer, Cause, Diagnosis, Finding, Severity, Verdict
from scheduler_core.diagnosis.health.absent_machines import vanished_machines
from scheduler_core.diagnosis.health.black_holes import black_holes
from scheduler_core.diagnosis.health.containment import missing_cgroups
from scheduler_core.diagnosis.health.daemons import daemon_findings
from scheduler_core.diagnosis.health.negotiation import missing_negotiator
from scheduler_core.diagnosis.health.owner_state import OWNER_STATE, owner_cause, stuck_children
from scheduler_core.diagnosis.health.schedds import failing_resources
from scheduler_core.diagnosis.health.timers import timer_findings
from scheduler_core.diagnosis.health.unread_feeds import unread
from scheduler_core.diagnosis.health.unused_resources import waste_findings
from scheduler_core.diagnosis.held.periodic_release import RELEASE_DUE
from scheduler_core.diagnosis.held.why_held import why_held
from scheduler_core.diagnosis.idle.why_idle import NO_SLOTS
from scheduler_core.diagnosis.lint.ads import lint_job, lint_slot
from scheduler_core.diagnosis.negotiation.competition import STARVED
from scheduler_core.diagnosis.negotiation.doubts import FLOCKS
from scheduler_core.diagnosis.past.dag_nodes import by_dagman
from scheduler_core.diagnosis.past.failed_attempts import Failures, failures_of, restarted
from scheduler_core.diagnosis.past.failure_causes import (
    FAILURE_RULES,
    failure_cause,
    likeness,
    may_fail_again,
)
from scheduler_core.diagnosis.past.lingering import what_keeps
from scheduler_core.diagnosis.past.records import NO_RECORDS, JobRecords
from scheduler_core.diagnosis.why import job_answer, why_job, why_queue
from scheduler_core.diagnosis.why_slot import silent_cause, stranded
from scheduler_core.diagnosis.wording import MAX_HEADLINE, first_fitting, join_names, resources
from scheduler_core.model import Job, JobId, JobStatus, Slot
from scheduler_core.model.units import pluralize
from scheduler_core.policy.hold_codes import DELIBERATE_HOLDS
from scheduler_core.support.cancel import cancellable

_FIXES_TRIED = 40
_NEVER = "can never run"
_LINGERING_SECONDS = 86400


def doctor(analysis: PoolAnalysis) -> list[Finding]:
    """All findings, from whole jobs. A fix with edits is for the finding's first subject."""
    checks = (
        _idle_jobs,
        _held_jobs,
        _unexamined_jobs,
        _silent_machines,
        _stuck_runs,
        _failing_jobs,
        _lingering_jobs,
        _owner_state_slots,
        _stranded_slots,
        waste_findings,
        missing_negotiator,
        daemon_findings,
        vanished_machines,
        black_holes,
        timer_findings,
        missing_cgroups,
        failing_resources,
    )
    findings = [finding for check in checks for finding in check(analysis)]
    findings += list(_linted(analysis, findings))
    findings.sort(key=_rank)
    findings[:_FIXES_TRIED] = [_with_fix(analysis, each) for each in findings[:_FIXES_TRIED]]
    return [*unread(analysis.snapshot), *findings]


def _rank(finding: Finding) -> tuple[bool, float, int]:
    severity = finding.severity
    return severity is Severity.INFO, -finding.jobs - finding.cores, list(Severity).index(severity)


def _with_fix(analysis: PoolAnalysis, finding: Finding) -> Finding:
    jobs = cancellable(analysis.snapshot.jobs)
    ids = analysis.cached("jobs by name", lambda: {str(job.id): job for job in jobs})
    job = ids.get(finding.subjects[0]) if finding.subjects else None
    if job is None or (finding.fix and not finding.fix.edits):
        return finding
    fixes = (cause.fix for cause in why_job(analysis, job).causes if cause.rule == finding.rule)
    return replace(finding, fix=next(fixes, None))


def _about_jobs(
    jobs: Sequence[Job], cause: Cause, what: str, severity: Severity | None = None
) -> Finding:
    owners = join_names(dict.fromkeys(job.owner for job in cancellable(jobs)), 2)
    who = f"Job {jobs[0].id}" if len(jobs) == 1 else f"{len(jobs):,} jobs"
    leads = (f"{who} of {owners} {what}", f"{who} {what}", who.removeprefix("Job "))
    return Finding(
        cause.rule,
        first_fitting(MAX_HEADLINE, *(f"{lead}: {cause.phrase}." for lead in leads)),
        severity=severity or cause.rule.severity,
        subjects=tuple(str(job.id) for job in cancellable(jobs)),
        attributes=cause.attributes,
        clauses=cause.clauses,
        jobs=len(jobs),
        cores=sum(job.ad.number("RequestCpus") or 1 for job in cancellable(jobs)),
    )


def _unexamined_jobs(analysis: PoolAnalysis) -> Iterator[Finding]:
    for _, jobs in analysis.snapshot.left_out:
        yield _about_jobs(jobs, why_job(analysis, jobs[0]).causes[0], "could not be examined")


def _idle_jobs(analysis: PoolAnalysis) -> Iterator[Finding]:
    by_cause: dict[tuple[str, str], tuple[Cause, list[Job]]] = {}
    without_slots: list[Job] = []
    for group in why_queue(analysis):
        cause = group.causes[0]
        if cause.rule is FLOCKS:
            cause, what = group.causes[1], "cannot run in this pool"
        elif cause.rule is STARVED:
            cause, what = replace(cause, ahead=None), "may be starved"
        else:
            what = _NEVER if group.verdict is Verdict.NEVER else ""
        if what:
            kind = cause.rule if cause.rule is STARVED else cause.phrase
            by_cause.setdefault((what, kind), (cause, []))[1].extend(group.jobs)
        elif cause.rule is NO_SLOTS:
            without_slots += group.jobs
    for (what, _), (cause, jobs) in by_cause.items():
        yield _about_jobs(jobs, cause, what, Severity.ERROR if what is _NEVER else Severity.WARNING)
    if without_slots and not analysis.snapshot.failures:
        cause = Cause(NO_SLOTS, "the pool shows no slots at all")
        yield _about_jobs(without_slots, cause, "cannot be judged")


def _held_jobs(analysis: PoolAnalysis) -> Iterator[Finding]:
    groups: dict[tuple[HoldCause, object], list[Job]] = defaultdict(list)
    for job in cancellable(analysis.snapshot.jobs):
        is_held = job.status is JobStatus.HELD
        if is_held and job.ad.integer("HoldReasonCode") not in DELIBERATE_HOLDS:
            groups[hold_cause(job), job.ad.get("PeriodicRelease")].append(job)
    for jobs in cancellable(groups.values(), 1):
        held = "is held" if len(jobs) == 1 else f"are held, like {jobs[0].id}"
        cause, *outlooks = why_held(analysis, jobs[0])
        is_due = any(each.rule is RELEASE_DUE for each in outlooks[:1])
        will_pass = is_due and not explain_hold(jobs[0]).meaning.recurs
        yield _about_jobs(jobs, cause, held, Severity.INFO if will_pass else None)


def _silent_machines(analysis: PoolAnalysis) -> Iterator[Finding]:
    for machine in analysis.snapshot.machines:
        if machine.name in analysis.liveness.silent:
            cause = silent_cause(analysis, machine.name)
            jobs = [job for slot in machine.slots if (job := analysis.running.get(slot.name))]
            yield Finding(
                cause.rule,
                f"{cause.phrase}.",
                subjects=(*(str(job.id) for job in jobs), machine.name),
                attributes=cause.attributes,
                jobs=len(jobs),
                cores=machine.total("Cpus"),
            )


def _stuck_runs(analysis: PoolAnalysis) -> Iterator[Finding]:
    """The warnings about running jobs. An error is a machine's, and is reported for the machine."""
    snapshot, groups = analysis.snapshot, dict[str, tuple[Cause, list[Job]]]()
    running = analysis.jobs_in(status for status in JobStatus if status.is_on_a_slot)
    records, idle = NO_RECORDS, dict[JobId, Diagnosis]()
    if any(job.is_dagman for job in cancellable(running)):
        nodes, finished = by_dagman(snapshot.jobs), by_dagman(snapshot.history)
        records = JobRecords(nodes=nodes, finished_nodes=finished)
        idle = {job.id: group for group in why_queue(analysis) for job in cancellable(group.jobs)}

    def explain_node(node: Job) -> Answer:
        if group := idle.get(node.id):
            return group.verdict, list(group.causes)
        return job_answer(analysis, node, NO_RECORDS, with_fixes=False)

    for job in cancellable(running, 5):
        _, causes = job_answer(analysis, job, records, with_fixes=False, explain_node=explain_node)
        for cause in causes:
            if cause.rule.severity is Severity.WARNING and cause.rule not in FAILURE_RULES:
                groups.setdefault(cause.rule, (cause, []))[1].append(job)
    for cause, jobs in groups.values():
        needs = "needs a look" if len(jobs) == 1 else f"need a look, like {jobs[0].id}"
        yield _about_jobs(jobs, cause, needs)


def _failing_jobs(analysis: PoolAnalysis) -> Iterator[Finding]:
    """Jobs that keep failing, in whatever status they are caught."""
    groups: dict[object, list[tuple[Job, Failures]]] = defaultdict(list)
    for job in cancellable(restarted(analysis.snapshot.jobs)):
        if may_fail_again(job, analysis.now) and (failures := failures_of(job)):
            groups[likeness(failures)].append((job, failures))
    for alike in groups.values():
        jobs = [job for job, _ in alike]
        cause = failure_cause(jobs[0], [failures for _, failures in alike], analysis.now)
        what = "keeps failing" if len(jobs) == 1 else f"keep failing, like {jobs[0].id}"
        yield _about_jobs(jobs, cause, what)


def _lingering_jobs(analysis: PoolAnalysis) -> Iterator[Finding]:
    groups: dict[object, list[Job]] = defaultdict(list)
    long_ago = analysis.now - _LINGERING_SECONDS
    for job in cancellable(analysis.jobs_in([JobStatus.COMPLETED, JobStatus.REMOVED])):
        if job.ad.integer("EnteredCurrentStatus") < long_ago:
            groups[job.status, job.ad.texts(("leavejobinqueue", "managed"))].append(job)
    for jobs in groups.values():
        if cause := what_keeps(jobs[0], analysis.now):
            what = "lingers" if len(jobs) == 1 else f"linger, like {jobs[0].id}"
            yield replace(_about_jobs(jobs, cause, what), fix=cause.fix, cores=0)


def _about_slots(
    slots: Sequence[Slot], cause: Cause, severity: Severity, headline: str, cores: float
) -> Finding:
    return Finding(
        cause.rule,
        headline,
        severity=severity,
        subjects=tuple(slot.name for slot in slots),
        fix=cause.fix,
        attributes=cause.attributes,
        clauses=cause.clauses,
        cores=cores,
    )


def _owner_state_slots(analysis: PoolAnalysis) -> Iterator[Finding]:
    """Slots that are in Owner by mistake, and not because somebody is at the keyboard."""
    groups: dict[tuple[str, ...], tuple[Cause, list[Slot]]] = {}
    for slot in cancellable(analysis.slots_in(analysis.parent_slots), 10):
        if slot.state == "Owner" or stuck_children(analysis, slot):
            cause = owner_cause(analysis, slot)
            if cause.rule is not OWNER_STATE:
                groups.setdefault((cause.rule, *cause.clauses), (cause, []))[1].append(slot)
    for cause, slots in groups.values():
        stuck = (child for slot in slots for child in stuck_children(analysis, slot))
        cores = sum(child.total("Cpus") for child in stuck)
        who = join_names((slot.name for slot in slots), 1)
        headline = f"{cause.phrase}." if cores and len(slots) == 1 else f"{who}: {cause.phrase}."
        severity = Severity.ERROR if cores else Severity.WARNING
        yield _about_slots(slots, cause, severity, headline, cores)


def _stranded_slots(analysis: PoolAnalysis) -> Iterator[Finding]:
    groups: dict[tuple[str, ...], tuple[Cause, list[Slot]]] = {}
    for slot in cancellable(analysis.slots_in(analysis.parent_slots & ~analysis.unavailable), 5):
        for cause in stranded(analysis, slot):
            groups.setdefault(cause.attributes, (cause, []))[1].append(slot)
    for cause, slots in groups.values():
        free = {name: sum(slot.ad.number(name) or 0 for slot in slots) for name in cause.attributes}
        idle = {name: total for name, total in free.items() if total and name in ("Cpus", "GPUs")}
        spent = join_names(name for name in free if name not in idle)
        where = f"{pluralize(len(slots), 'slot')} whose jobs have taken all the {spent}"
        verb = "is" if sum(idle.values()) == 1 else "are"
        headline = f"{resources(idle)} {verb} stranded on {where}."
        severity = Severity.WARNING if analysis.idle else Severity.INFO
        yield _about_slots(slots, cause, severity, headline, free.get("Cpus", 0))


def _linted(analysis: PoolAnalysis, known: Iterable[Finding]) -> Iterator[Finding]:
    """What lint sees in the ads, once for each distinct finding, unless a diagnosis said it."""
    told = {
        (subject, name.lower())
        for each in known
        for subject in cancellable(each.subjects)
        for name in each.attributes[:3]
    }
    jobs = (job for job in cancellable(analysis.snapshot.jobs, 20) if not job.status.is_finished)
    slots = cancellable(analysis.slots_in(analysis.parent_slots), 5)
    groups: dict[tuple[str, str, bool], tuple[Finding, list[str]]] = {}
    ads: Iterable[Job | Slot] = chain(jobs, slots)
    for each in ads:
        is_job = isinstance(each, Job)
        lint = lint_job if is_job else lint_slot
        for mistake in lint(each.ad, analysis.snapshot.settings, analysis):
            finding, subject = mistake.finding, str(each.id) if isinstance(each, Job) else each.name
            if not any((subject, name.lower()) in told for name in finding.attributes):
                key = (finding.rule, finding.headline, is_job)
                groups.setdefault(key, (finding, []))[1].append(subject)
    for (_, _, is_job), (finding, subjects) in groups.items():
        headline = f"{pluralize(len(subjects), 'job' if is_job else 'slot')}: {finding.headline}"
        cost = len(subjects) if is_job else 0
        yield replace(finding, subjects=tuple(subjects), headline=headline, jobs=cost)
