"""The `why` command."""

from collections import Counter

from condor_tui.cli.confirm import ask_to_proceed, named_pool, report_results
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.fixes import encoded_fix, paragraph
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import ExitStatus, print_json, print_line, print_note, report
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core import operations
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Diagnosis, Fix
from scheduler_core.diagnosis.why import jobs_with_same_fix
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.model import Job, JobRef
from scheduler_core.model.units import pluralize
from scheduler_core.operations.analysis import analysed, diagnose_afresh, read_for_diagnosis
from scheduler_core.operations.apply_fix import apply_fix, plan_fix
from scheduler_core.operations.lookup import JOB_PATTERN, job_ref, one_job, queued_or_finished
from scheduler_core.operations.why_routed_job import diagnose
from scheduler_core.pools import BadRequest, Refused


@collector_paused()
def why(run: Invocation) -> ExitStatus:
    subject = run.args.subject
    if run.args.fix:
        if not JOB_PATTERN.fullmatch(subject or ""):
            raise BadRequest("--fix goes with a job")
        return _fix(run, job_ref(subject))
    answer = operations.why(run.pool, subject)
    if subject is None:
        _print_queue(run, answer.diagnoses)
    else:
        _print_diagnosis(run, answer.diagnoses[0])
    return report(answer)


def _fix(run: Invocation, ref: JobRef) -> ExitStatus:
    job = one_job(ref, queued_or_finished(run.pool, ref))

    def with_group(analysis: PoolAnalysis) -> tuple[Diagnosis, list[Job]]:
        found = diagnose(run.pool, analysis, job)
        return found, jobs_with_same_fix(analysis, job, found.fix) if found.fix else []

    if run.args.group:
        diagnosis, jobs = analysed(run.pool, read_for_diagnosis(run.pool, exactly=True), with_group)
    else:
        diagnosis, jobs = diagnose_afresh(run.pool, job)[1], [job]
    pool, fix = named_pool(run), diagnosis.fix
    print_note(f"{job.id}  {diagnosis.headline}")
    if fix is None:
        for advice in filter(None, (cause.fix for cause in diagnosis.causes)):
            print_note(f"{advice.label}: {advice.summary}")
        raise Refused(f"no fix is known that works for job {job.id} and keeps its meaning")
    plan = plan_fix(pool, fix, jobs)
    print_note(fix.summary)
    ids = join_names((str(each.id) for each in plan.jobs), 20)
    print_note(f"On {pluralize(len(plan.jobs), 'job')} ({ids}):")
    for line in _fix_steps(fix):
        print_note(f"  {line}")
    if not ask_to_proceed(run, is_required=True):
        return ExitStatus.FAILED
    return report_results(run, apply_fix(pool, plan, show_progress))


def _fix_steps(fix: Fix) -> list[str]:
    return [*(f"set {name} = {expr}" for name, expr in fix.edits), *fix.actions]


def _print_diagnosis(run: Invocation, diagnosis: Diagnosis) -> None:
    key, noun = ("matching_slots", "slot") if diagnosis.jobs else ("matching_jobs", "idle job")
    names = list(diagnosis.matching)
    if run.args.json:
        causes = [
            {"explanation": cause.explanation, "attributes": list(dict.fromkeys(cause.attributes))}
            | {"clauses": list(cause.clauses), "fix": encoded_fix(cause.fix), "rule": cause.rule}
            for cause in diagnosis.causes
        ]
        head = {"subject": diagnosis.subject, "verdict": diagnosis.verdict.value}
        print_json(head | {"headline": diagnosis.headline, key: names, "causes": causes})
        return
    print_line(f"{diagnosis.subject}  {diagnosis.headline}")
    for number, cause in enumerate(diagnosis.causes):
        if text := diagnosis.beyond_headline(cause):
            paragraph(text, "  " if number == 0 else "  - ")
        if cause.fix:
            paragraph(cause.fix.summary, f"    {cause.fix.label}: ")
            for line in _fix_steps(cause.fix):
                print_line(f"         {line}")
    if names and all(job.needs_slot for job in diagnosis.jobs):
        print_line(f"  Matches now: {pluralize(len(names), noun)} ({join_names(names)})")


def _print_queue(run: Invocation, groups: list[Diagnosis]) -> None:
    if run.args.json:
        print_json([
            {"jobs": [str(job.id) for job in group.jobs], "matching": group.match_count}
            | {"verdict": group.verdict.value, "headline": group.headline}
            for group in groups
        ])  # fmt: skip
        return
    verdicts = Counter[str]()
    for group in sorted(groups, key=lambda group: -len(group.jobs)):
        verdicts[group.verdict] += len(group.jobs)
        more = f" and {len(group.jobs) - 1:,} more" if len(group.jobs) > 1 else ""
        print_line(f"{group.jobs[0].id}{more} ({group.jobs[0].owner})  {group.headline}")
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    print_line(f"{pluralize(verdicts.total(), 'idle job')}" + (f": {tally}" if tally else ""))
