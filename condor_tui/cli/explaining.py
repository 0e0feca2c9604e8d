"""The commands that explain: why, doctor, what-if and lint."""

import re
import shlex
import shutil
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from condor_tui.cli.acting import agreed, assignments, named_pool, report_results
from condor_tui.cli.invocation import Invocation, job_ref, one_job, one_slot
from condor_tui.cli.output import Exit, note, print_json, report, say
from condor_tui.cli.progress import show_progress
from condor_tui.typed import as_new_syntax
from scheduler_core.classad.formats import collector_paused
from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.diagnosis.findings import Diagnosis, Finding, Fix, Severity
from scheduler_core.diagnosis.lint import lint_file
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.diagnosis.what_if import Change, what_if
from scheduler_core.diagnosis.why import jobs_with_same_fix, why_slot
from scheduler_core.diagnosis.wording import listed
from scheduler_core.files.source import FileError
from scheduler_core.model import Ability, Job, JobId, JobRef
from scheduler_core.model.selection import select
from scheduler_core.model.units import counted
from scheduler_core.pools import BadRequest, Refused
from scheduler_core.pools.fixes import apply_fix, plan_fix
from scheduler_core.pools.handed_off import diagnose, diagnose_queue
from scheduler_core.pools.recent_history import RecentHistory
from scheduler_core.pools.sampling import with_whole_jobs

_JOB = re.compile(r"(.+#)?\d+(\.\d+)?")
_CHANGE_WORDS = {
    Change.STRANDED: "would lose every slot",
    Change.LOSES: "would lose some slots",
    Change.GAINS: "would gain slots",
    Change.HELD: "would be held",
    Change.RELEASED: "would be released",
    Change.REMOVED: "would be removed",
}


def _survey(run: Invocation, *, exactly: bool = False) -> Survey:
    return Survey(with_whole_jobs(run.pool, run.pool.snapshot(), exactly=exactly))


@collector_paused()
def why(run: Invocation) -> Exit:
    subject = run.args.subject
    if subject is not None and _JOB.fullmatch(subject):
        return _why_job(run, job_ref(subject))
    if run.args.fix:
        raise BadRequest("--fix goes with a job")
    survey = _survey(run)
    if subject is None:
        _print_queue(run, survey)
    else:
        diagnosis = why_slot(survey, one_slot(subject, survey.snapshot))
        _print_diagnosis(run, diagnosis, "matching_jobs", "idle job")
    return report(survey.snapshot)


def _why_job(run: Invocation, ref: JobRef) -> Exit:
    listing = run.pool.jobs([ref])
    if not listing.jobs and not listing.failures and Ability.HISTORY in run.pool.info.abilities:
        listing = run.pool.history([ref], limit=1)
    job = one_job(ref, listing)
    survey = _survey(run, exactly=True) if run.args.group else Survey(run.pool.snapshot())
    diagnosis = diagnose(run.pool, survey, job)
    if run.args.fix:
        return _fix(run, survey, job, diagnosis)
    _print_diagnosis(run, diagnosis, "matching_slots", "slot")
    return report(listing, survey.snapshot)


def _fix(run: Invocation, survey: Survey, job: Job, diagnosis: Diagnosis) -> Exit:
    pool, fix = named_pool(run), diagnosis.fix
    note(f"{job.id}  {diagnosis.headline}")
    if fix is None:
        raise Refused(f"there is no fix that is known to work for job {job.id}")
    plan = plan_fix(pool, fix, jobs_with_same_fix(survey, job, fix) if run.args.group else [job])
    note(fix.summary)
    note(
        f"On {counted(len(plan.jobs), 'job')} ({listed((str(each.id) for each in plan.jobs), 20)}):"
    )
    for line in _fix_steps(fix):
        note(f"  {line}")
    if not agreed(run, is_required=True):
        note("Nothing was done.")
        return Exit.FAILED
    return report_results(run, apply_fix(pool, plan, show_progress))


def _fix_steps(fix: Fix) -> list[str]:
    return [*(f"set {name} = {expr}" for name, expr in fix.edits), *fix.actions]


def _encoded_fix(fix: Fix | None) -> dict[str, object] | None:
    if fix is None:
        return None
    edits = [{"attribute": name, "expr": expr.text} for name, expr in fix.edits]
    return {"summary": fix.summary, "edits": edits, "actions": list(fix.actions)}


def _paragraph(text: str, lead: str) -> None:
    width = min(100, shutil.get_terminal_size().columns)
    for line in textwrap.wrap(
        text, width, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    ):
        say(line)


def _print_diagnosis(run: Invocation, diagnosis: Diagnosis, key: str, noun: str) -> None:
    if run.args.json:
        causes = [
            {"explanation": cause.explanation, "attributes": list(dict.fromkeys(cause.attributes))}
            | {"clauses": list(cause.clauses), "fix": _encoded_fix(cause.fix), "rule": cause.rule}
            for cause in diagnosis.causes
        ]
        head = {
            "subject": diagnosis.subject,
            "verdict": diagnosis.verdict.value,
            "headline": diagnosis.headline,
        }
        print_json(head | {key: list(diagnosis.matching), "causes": causes})
        return
    say(f"{diagnosis.subject}  {diagnosis.headline}")
    for number, cause in enumerate(diagnosis.causes):
        # The headline has said the first cause's gist, unless it was cut short.
        is_told = number == 0 and not diagnosis.headline.endswith("…")
        if text := cause.detail if is_told else cause.explanation:
            _paragraph(text, "  " if number == 0 else "  - ")
        if cause.fix:
            _paragraph(cause.fix.summary, "    Fix: ")
            for line in _fix_steps(cause.fix):
                say(f"         {line}")
    if diagnosis.matching:
        say(
            f"  Matches now: {counted(len(diagnosis.matching), noun)} "
            f"({listed(diagnosis.matching)})"
        )


def _print_queue(run: Invocation, survey: Survey) -> None:
    groups = diagnose_queue(run.pool, survey)
    if run.args.json:
        print_json([
            {"jobs": [str(job.id) for job in group.jobs], "matching": group.matching}
            | {"verdict": group.diagnosis.verdict.value, "headline": group.diagnosis.headline}
            for group in groups
        ])  # fmt: skip
        return
    verdicts = Counter[str]()
    for group in sorted(groups, key=lambda group: -len(group.jobs)):
        verdicts[group.diagnosis.verdict] += len(group.jobs)
        more = f" and {len(group.jobs) - 1:,} more" if len(group.jobs) > 1 else ""
        say(f"{group.jobs[0].id}{more} ({group.jobs[0].owner})  {group.diagnosis.headline}")
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    say(f"{counted(verdicts.total(), 'idle job')}" + (f": {tally}" if tally else ""))


def doctor_command(run: Invocation) -> Exit:
    snapshot = RecentHistory().added_to(run.pool, with_whole_jobs(run.pool, run.pool.snapshot()))
    status = _print_findings(run, doctor(Survey(snapshot)))
    return report(snapshot) or status


def lint(run: Invocation) -> Exit:
    findings, unread = list[Finding](), False
    for name in run.args.files:
        try:
            findings += lint_file(Path(name))
        except FileError as error:
            note(f"condor-tui: {error}")
            unread = True
    status = _print_findings(run, findings, is_quiet=unread)
    return Exit.BAD_INPUT if unread else status


def _print_findings(
    run: Invocation, findings: Sequence[Finding], *, is_quiet: bool = False
) -> Exit:
    if run.args.json:
        print_json([_encoded_finding(finding) for finding in findings])
    for finding in () if run.args.json else findings:
        place = f"{finding.file}:{finding.line}: " if finding.file else ""
        say(f"{place}{finding.severity}: {finding.headline} [{finding.rule}]")
        if not finding.file and len(finding.subjects) > 1:
            say(f"    {listed(finding.subjects, 8)}")
        if finding.fix:
            _paragraph(finding.fix.summary, "    Fix: ")
            if Ability.DRAIN in finding.fix.actions:
                say(f"         condor-tui drain {shlex.quote(finding.subjects[0])}")
    if not (findings or run.args.json or is_quiet):
        say("No problems found.")
    return (
        Exit.FAILED if any(each.severity is not Severity.INFO for each in findings) else Exit.DONE
    )


def _encoded_finding(finding: Finding) -> dict[str, object]:
    place = {"file": finding.file, "line": finding.line}
    return {
        "rule": finding.rule,
        "severity": finding.severity.value,
        "subjects": list(finding.subjects),
        "headline": finding.headline,
        "fix": _encoded_fix(finding.fix),
        **(place if finding.file else {"jobs": finding.jobs, "cores": finding.cores}),
    }


def _encoded_changes(ids: Mapping[Change, Sequence[JobId]]) -> dict[str, object]:
    return {change.value: [str(job) for job in ids.get(change, ())] for change in Change}


def what_if_command(run: Invocation) -> Exit:
    settings = {name: as_new_syntax(text) for name, text in assignments(run.args.set)}
    survey = _survey(run, exactly=True)
    jobs = select(survey.snapshot.jobs, None, run.constraint, survey.snapshot.context)
    try:
        forecast = what_if(survey, settings, jobs)
    except ValueError as error:
        raise BadRequest(str(error)) from None
    users = forecast.by_user()
    if run.args.json:
        print_json({
            "users": [
                {("user"): user} | _encoded_changes(ids)
                for user, ids in users.items()
            ],
            "jobs": [
                {"job": str(each.job.id), "user": each.job.owner, "changes": list(each.changes)}
                | {"slots_before": each.slots_before, "slots_after": each.slots_after}
                for each in forecast.impacts
            ],
            "notes": forecast.notes,
        })  # fmt: skip
        return report(survey.snapshot)
    for user, changes in users.items():
        say(user)
        stranded = set(changes.get(Change.STRANDED, ()))
        changes[Change.LOSES] = [
            job for job in changes.get(Change.LOSES, ()) if job not in stranded
        ]
        for change in filter(changes.get, Change):
            ids = changes[change]
            say(f"  {counted(len(ids), 'job')} {_CHANGE_WORDS[change]}: {listed(map(str, ids), 8)}")
    say(f"{len(forecast.impacts):,} of {counted(len(jobs), 'job')} would be affected.")
    for line in forecast.notes:
        say(line)
    return report(survey.snapshot)
