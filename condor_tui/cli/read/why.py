"""The `why` command."""

import re
from collections import Counter

from condor_tui.cli.confirm import agreed, named_pool, report_results
from condor_tui.cli.invocation import Invocation, job_ref, one_job, one_slot
from condor_tui.cli.output.fixes import encoded_fix, paragraph
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import Exit, note, print_json, report, say
from scheduler_core.classad.formats import collector_paused
from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.findings import Diagnosis, Fix
from scheduler_core.diagnosis.why import jobs_with_same_fix, why_slot
from scheduler_core.diagnosis.wording import listed
from scheduler_core.model import Ability, Job, JobRef
from scheduler_core.model.units import counted
from scheduler_core.operations.apply_fix import apply_fix, plan_fix
from scheduler_core.operations.why_routed_job import diagnose, diagnose_queue
from scheduler_core.pools import BadRequest, Refused
from scheduler_core.pools.whole_ads import with_whole_jobs

_JOB = re.compile(r"(.+#)?\d+(\.\d+)?")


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
        for advice in filter(None, (cause.fix for cause in diagnosis.causes)):
            note(f"{advice.label}: {advice.summary}")
        raise Refused(f"no fix is known that works for job {job.id} and keeps its meaning")
    plan = plan_fix(pool, fix, jobs_with_same_fix(survey, job, fix) if run.args.group else [job])
    note(fix.summary)
    note(
        f"On {counted(len(plan.jobs), 'job')} ({listed((str(each.id) for each in plan.jobs), 20)}):"
    )
    for line in _fix_steps(fix):
        note(f"  {line}")
    if not agreed(run, is_required=True):
        return Exit.FAILED
    return report_results(run, apply_fix(pool, plan, show_progress))


def _fix_steps(fix: Fix) -> list[str]:
    return [*(f"set {name} = {expr}" for name, expr in fix.edits), *fix.actions]


def _print_diagnosis(run: Invocation, diagnosis: Diagnosis, key: str, noun: str) -> None:
    if run.args.json:
        causes = [
            {"explanation": cause.explanation, "attributes": list(dict.fromkeys(cause.attributes))}
            | {"clauses": list(cause.clauses), "fix": encoded_fix(cause.fix), "rule": cause.rule}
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
            paragraph(text, "  " if number == 0 else "  - ")
        if cause.fix:
            paragraph(cause.fix.summary, f"    {cause.fix.label}: ")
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
