"""What `dag` and the console's page say of a DAG: its verdict, and the nodes that are to blame."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from itertools import islice

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Answer, Verdict
from scheduler_core.diagnosis.past.dag_nodes import (
    DAG_HALTED,
    DAG_STOPPED,
    DAG_THROTTLED,
    ExaminedNode,
    examined_nodes,
    failed_nodes,
    has_succeeded,
)
from scheduler_core.diagnosis.past.dag_run import DagRun, NodeState, RunNode
from scheduler_core.diagnosis.past.records import NO_RECORDS, JobRecords
from scheduler_core.diagnosis.why import job_answer
from scheduler_core.diagnosis.why_running import HUNG
from scheduler_core.diagnosis.wording import as_headline
from scheduler_core.model import Job, JobId, JobRef, JobStatus, Listing, Snapshot
from scheduler_core.model.units import pluralize
from scheduler_core.operations.dags.reader import DagReader, Queued, queued_nodes
from scheduler_core.operations.lookup import one_job, queued_or_finished
from scheduler_core.pools.pool import BadRequest, Pool, PoolError, Stream

#: How many failed nodes have their errors read.
MOST_ERRORS = 50
_ERROR_LINES, _ERROR_BYTES = 5, 2048
_STUCK = (Verdict.HELD, Verdict.NEVER, Verdict.SUSPECT)
_COUNTS = {
    "total": "Total", "done": "Done", "failed": "Failed", "futile": "Futile", "queued": "Queued",
    "pre": "Prerun", "post": "Postrun", "ready": "Ready", "waiting": "Unready",
}  # fmt: skip


class DagVerdict(StrEnum):
    RUNNING = "running"
    BLOCKED = "blocked"
    DOOMED = "doomed"
    FAILED = "failed"
    DONE = "done"


@dataclass(frozen=True)
class ErrorTail:
    lines: Sequence[str] = ()
    #: Why there are none.
    problem: str = ""


@dataclass(frozen=True, kw_only=True)
class DagReport:
    run: DagRun
    verdict: DagVerdict
    headline: str
    #: The nodes that are held or cannot run, or else those that are idle while none runs.
    waiting_on: Sequence[ExaminedNode] = ()
    #: Sentences on what else stopped the DAG, or holds it back.
    remarks: Sequence[str] = ()
    #: The ends of the failed jobs' errors.
    errors: Mapping[JobId, ErrorTail] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        """DAGMan's counts of its nodes, and those of the queue."""
        states = Counter(node.state for node in self.run.nodes.values() if not node.is_service)
        queued = (NodeState.RUNNING, NodeState.IDLE, NodeState.HELD)
        counts = {name: self.run.count(what) for name, what in _COUNTS.items()}
        return counts | {state.value: states[state] for state in queued}

    def error_of(self, node: RunNode) -> ErrorTail:
        return (node.job and self.errors.get(node.job)) or ErrorTail()


#: Puts a question to an analysis of the pool. The job is one whose needs of slots are likely.
Ask = Callable[[Callable[[PoolAnalysis], DagReport], Job], DagReport]


def dag_of(pool: Pool, ref: JobId | JobRef) -> Job:
    """The DAGMan job, or that of a node's job. Raises PoolError."""
    job = any_job(pool, ref)
    if job.is_dagman:
        return job
    if job.dagman is None:
        raise BadRequest(f"job {job.id} is neither a DAGMan job nor a node of a DAG")
    return any_job(pool, job.dagman)


def any_job(pool: Pool, ref: JobId | JobRef) -> Job:
    listing = queued_or_finished(pool, ref)
    if not (listing.jobs or listing.failures):
        raise BadRequest(f"there is no job {ref} in the queue or the history")
    return one_job(JobRef(*ref), listing)


def judged(analysis: PoolAnalysis, run: DagRun, queued: Queued) -> DagReport:
    """The verdict rests on the causes that `why` gives for the DAGMan job."""
    dag, records = run.job, JobRecords(nodes=queued, dag_run=run)
    answers: dict[JobId, Answer] = {}

    def explain(node: Job) -> Answer:
        if node.id not in answers:
            answers[node.id] = job_answer(analysis, node, NO_RECORDS, with_fixes=False)
        return answers[node.id]

    why, causes = job_answer(analysis, dag, records, with_fixes=False, explain_node=explain)
    nodes = list(examined_nodes(dag, records, explain))
    phrase = causes[0].phrase
    if dag.status.is_finished:
        verdict = DagVerdict.DONE if has_succeeded(dag) else DagVerdict.FAILED
        if dag.status is JobStatus.REMOVED and (failures := failed_nodes(dag, records)):
            phrase = f"it was removed, and {failures[0].phrase}"
        elif verdict is DagVerdict.DONE and not run.count("Failed"):
            done = f"{run.count('Done'):,} of {pluralize(run.count('Total'), 'node')}"
            phrase = f"the DAG has succeeded, with {done} done"
    elif run.is_doomed:
        verdict, phrase = DagVerdict.DOOMED, failed_nodes(dag, records)[0].phrase
    else:
        # A job that only looks hung may be waiting for a file or a service.
        may_end = dag.status.is_on_a_slot and any(node.cause.rule is HUNG for node in nodes)
        is_halted = any(cause.rule is DAG_HALTED for cause in causes)
        is_stuck = is_halted or (why in _STUCK and not may_end)
        verdict = DagVerdict.BLOCKED if is_stuck else DagVerdict.RUNNING
        if not dag.status.is_on_a_slot:
            phrase = f"the DAGMan job is {dag.status.label}: {phrase}"
    is_moving = any(node.verdict is Verdict.RUNNING for node in nodes)
    waiting_on = [node for node in nodes if node.verdict in _STUCK] or ([] if is_moving else nodes)
    headline = as_headline(f"{verdict.capitalize()}: {phrase}.")
    others = (each for each in causes if each.rule in (DAG_STOPPED, DAG_HALTED, DAG_THROTTLED))
    remarks = [each.explanation for each in others if each.phrase not in headline]
    joins = run.count("Total") - sum(not node.is_service for node in run.nodes.values())
    if run.has_file and joins > 0:
        remarks.append(f"DAGMan's counts include {pluralize(joins, 'join node')} of its own.")
    return DagReport(
        run=run, verdict=verdict, headline=headline, waiting_on=waiting_on, remarks=remarks
    )


class DagReporter:
    """Reports on one DAG again and again. For one thread at a time."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._reader = pool, DagReader(pool)
        self._errors: dict[JobId, ErrorTail] = {}

    def report(self, dag: Job, ask: Ask, queue: Listing | None = None) -> DagReport:
        queued = queued_nodes(self._pool, dag, queue)
        run = self._reader.read(dag, queued)
        question = partial(judged, run=run, queued=queued)
        if dag.status.is_finished:
            report = question(PoolAnalysis(Snapshot(now=dag.ad.integer("EnteredCurrentStatus"))))
        else:
            idle = (job for job in queued.get(dag.id, ()) if job.status is JobStatus.IDLE)
            report = ask(question, next((job for job in idle if job.is_whole), dag))
        ids = list(islice(filter(None, (node.job for _, node in run.failures())), MOST_ERRORS))
        leaving = [job for some in queued.values() for job in some]
        jobs = self._reader.finished_jobs(ids, leaving)
        for job_id in jobs.keys() - self._errors.keys():
            self._errors[job_id] = _error_tail(self._pool, jobs[job_id])
        missing = dict.fromkeys(ids, ErrorTail(problem="its job is not in the history"))
        return replace(report, errors={**missing, **self._errors})


def _error_tail(pool: Pool, job: Job) -> ErrorTail:
    try:
        part = pool.read_file(job, Stream.ERROR, start=-_ERROR_BYTES, limit=_ERROR_BYTES)
    except PoolError as error:
        return ErrorTail(problem=str(error))
    lines = [line for line in part.data.decode(errors="replace").splitlines() if line.strip()]
    return ErrorTail(lines[-_ERROR_LINES:], "" if lines else f"{part.place} is empty")
