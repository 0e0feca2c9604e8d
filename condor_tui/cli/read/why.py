"""The `why` command."""

import re
from collections import Counter

from condor_tui.cli.confirm import ask_to_proceed, named_pool, report_results
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.fixes import encoded_fix, paragraph
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import ExitStatus, print_json, print_line, print_note, report
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Diagnosis, Fix
from scheduler_core.diagnosis.why import jobs_with_same_fix, why_slot
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.model import Ability, Job, JobRef
from scheduler_core.model.units import pluralize
from scheduler_core.operations.apply_fix import apply_fix, plan_fix
from scheduler_core.operations.lookup import job_ref, one_job, one_slot
from scheduler_core.operations.why_routed_job import diagnose, diagnose_queue
from scheduler_core.pools import BadRequest, Refused
from scheduler_core.pools.whole_ads import with_whole_jobs

_JOB = re.compile(r"(.+#)?\d+(\.\d+)?")


def _analysis(run: Invocation, *, exactly: bool = False) -> PoolAnalysis:
    return PoolAnalysis(with_whole_jobs(run.pool, run.pool.snapshot(), exactly=exactly))


@collector_paused()
def why(run: Invocation) -> ExitStatus:
    subject = run.args.subject
    if subject is not None and _JOB.fullmatch(subject):
        return _why_job(run, job_ref(subject))
    if run.args.fix:
        raise BadRequest("--fix goes with a job")
    analysis = _analysis(run)
    if subject is None:
        _print_queue(run, analysis)
    else:
        diagnosis = why_slot(analysis, one_slot(subject, analysis.snapshot))
        _print_diagnosis(run, diagnosis, "matching_jobs", "idle job")
    return report(analysis.snapshot)


def _why_job(run: Invocation, ref: JobRef) -> ExitStatus:
    listing = run.pool.jobs([ref])
    if not listing.jobs and not listing.failures and Ability.HISTORY in run.pool.info.abilities:
        listing = run.pool.history([ref], limit=1)
    job = one_job(ref, listing)
    analysis = _analysis(run, exactly=True) if run.args.group else PoolAnalysis(run.pool.snapshot())
    diagnosis = diagnose(run.pool, analysis, job)
    if run.args.fix:
        return _fix(run, analysis, job, diagnosis)
    _print_diagnosis(run, diagnosis, "matching_slots", "slot")
    return report(listing, analysis.snapshot)


def _fix(run: Invocation, analysis: PoolAnalysis, job: Job, diagnosis: Diagnosis) -> ExitStatus:
    pool, fix = named_pool(run), diagnosis.fix
    print_note(f"{job.id}  {diagnosis.headline}")
    if fix is None:
        for advice in filter(None, (cause.fix for cause in diagnosis.causes)):
            print_note(f"{advice.label}: {advice.summary}")
        raise Refused(f"no fix is known that works for job {job.id} and keeps its meaning")
    plan = plan_fix(pool, fix, jobs_with_same_fix(analysis, job, fix) if run.args.group else [job])
    print_note(fix.summary)
    print_note(
        f"On {pluralize(len(plan.jobs), 'job')} ({join_names((str(each.id) for each in plan.jobs), 20)}):"
    )
    for line in _fix_steps(fix):
        print_note(f"  {line}")
    if not ask_to_proceed(run, is_required=True):
        return ExitStatus.FAILED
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
    print_line(f"{diagnosis.subject}  {diagnosis.headline}")
    for number, cause in enumerate(diagnosis.causes):
        # The headline has said the first cause's summary, unless it was cut short.
        is_told = number == 0 and not diagnosis.headline.endswith("…")
        if text := cause.detail if is_told else cause.explanation:
            paragraph(text, "  " if number == 0 else "  - ")
        if cause.fix:
            paragraph(cause.fix.summary, f"    {cause.fix.label}: ")
            for line in _fix_steps(cause.fix):
                print_line(f"         {line}")
    if diagnosis.matching:
        print_line(
            f"  Matches now: {pluralize(len(diagnosis.matching), noun)} "
            f"({join_names(diagnosis.matching)})"
        )


def _print_queue(run: Invocation, analysis: PoolAnalysis) -> None:
    groups = diagnose_queue(run.pool, analysis)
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
        print_line(f"{group.jobs[0].id}{more} ({group.jobs[0].owner})  {group.diagnosis.headline}")
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    print_line(f"{pluralize(verdicts.total(), 'idle job')}" + (f": {tally}" if tally else ""))
