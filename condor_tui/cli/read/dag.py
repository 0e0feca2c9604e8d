"""The `dag` command."""

from collections.abc import Sequence

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.fixes import paragraph
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_line,
    print_note,
    print_table,
    report,
)
from condor_tui.columns.column import field_rows
from condor_tui.columns.dag import NODE_COLUMNS, exit_code, job_text, progress_line
from condor_tui.common.styled_text import plain
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.diagnosis.past.dag_nodes import by_dagman, rescue_sentence
from scheduler_core.diagnosis.past.dag_run import RunNode
from scheduler_core.model import Job, Snapshot
from scheduler_core.operations.analysis import analysed, read_for_diagnosis
from scheduler_core.operations.dags.reader import DagReader
from scheduler_core.operations.dags.report import (
    MOST_ERRORS,
    DagReport,
    DagReporter,
    dag_of,
    judged,
)
from scheduler_core.operations.lookup import job_ref
from scheduler_core.pools import Pool

_NODE_FIELDS = ("node", "state", "job", "retry", "exit_code", "note")


@collector_paused()
def dag(run: Invocation) -> ExitStatus:
    if run.args.job is None:
        return _every_dag(run)
    pool = run.pool
    job = dag_of(pool, job_ref(run.args.job))
    snapshot = Snapshot(now=0) if job.status.is_finished else pool.snapshot_for(for_jobs())
    found = DagReporter(pool).report(job, lambda ask, _: analysed(pool, snapshot, ask), snapshot)
    nodes = list(found.run.nodes.values()) if run.args.nodes else []
    if run.args.json:
        listed = {"nodes": field_rows(NODE_COLUMNS, _NODE_FIELDS, nodes, 0)}
        print_json(_in_json(found) | (listed if run.args.nodes else {}))
    else:
        _print_report(found, nodes)
    return report(snapshot)


def _every_dag(run: Invocation) -> ExitStatus:
    pool = run.pool
    snapshot = read_for_diagnosis(pool)
    reports = _reports(pool, snapshot)
    if run.args.json:
        print_json(list(map(_in_json, reports)))
        return report(snapshot)
    for each in reports:
        job, counts = each.run.job, each.counts
        name = ", ".join(filter(None, (job.owner, job.ad.string("JobBatchName"))))
        print_line(f"{job.id} ({name})  {counts['done']:,}/{counts['total']:,}  {each.headline}")
    if not reports:
        print_note("There is no DAG in the queue.")
    return report(snapshot)


def _reports(pool: Pool, snapshot: Snapshot) -> list[DagReport]:
    dags = [job for job in snapshot.jobs if job.is_dagman]
    # A dump may hold a DAGMan job without its nodes.
    queued = {job.id: list[Job]() for job in dags if pool.info.kind != "dump"} | by_dagman(
        snapshot.jobs
    )
    runs = [DagReader(pool).read(job, queued, in_full=False) for job in dags]
    return analysed(pool, snapshot, lambda analysis: [judged(analysis, r, queued) for r in runs])


def _in_json(found: DagReport) -> dict[str, object]:
    def failure(node: RunNode) -> dict[str, object]:
        signal = node.exit.number if node.exit and node.exit.is_signal else None
        return {
            "node": node.name,
            "job": job_text(node),
            "exit_code": exit_code(node),
            "signal": signal,
            "failed_in": node.failed_in,
            "retry": node.retry,
            "stderr": list(found.error_of(node).lines),
            "failed": list(map(failure, node.inner.failed if node.inner else ())),
        }

    run = found.run
    return {
        "job": str(run.job.id),
        "verdict": found.verdict,
        "headline": found.headline,
        "counts": found.counts,
        "failed": list(map(failure, run.failed)),
        "waiting_on": [
            {"node": node.path, "job": str(node.job.id), "verdict": node.verdict}
            | {"why": node.cause.explanation}
            for node in found.waiting_on
        ],
        "remarks": found.remarks,
        "rescue_file": run.rescue_file,
        "next_rescue_file": run.next_rescue_file,
        "unknown": run.gaps,
    }


def _print_report(found: DagReport, nodes: Sequence[RunNode]) -> None:
    run = found.run
    print_line(f"{run.job.id}  {found.headline}")
    if progress := progress_line(found.counts, is_over=run.job.status.is_finished):
        print_line(f"  {plain(progress)}")
    failures = list(run.failures())
    for path, node in failures:
        print_line(f"  - {node.in_full(path)}")
        error = found.error_of(node)
        for line in error.lines:
            print_line(f"      | {line}")
        if error.problem:
            print_line(f"      No error output: {error.problem}.")
    if len(failures) > MOST_ERRORS:
        print_line("  For the later nodes' errors, use `condor-tui tail JOB --stream error`.")
    for each in found.waiting_on:
        named = f"Node {each.path} ({each.job.id}) is {each.job.status.label}."
        paragraph(f"{named} {each.cause.explanation}", "  - ")
    for sentence in filter(None, (*found.remarks, rescue_sentence(run))):
        print_line(f"  {sentence}")
    for gap in run.gaps:
        paragraph(gap, "  ! ")
    if nodes:
        print_line()
        print_table(NODE_COLUMNS, nodes, 0)
