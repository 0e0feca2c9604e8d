"""A DAGMan job, explained by its nodes. The counts in its ad lag by minutes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import nsmallest
from itertools import islice
from typing import NamedTuple

from scheduler_core.diagnosis.findings import Answer, Cause, Rule, Severity, Verdict
from scheduler_core.diagnosis.past.dag_run import DagRun, node_name, run_of_jobs
from scheduler_core.diagnosis.past.records import JobRecords
from scheduler_core.diagnosis.wording import agreeing, fit_headline, inline, join_names
from scheduler_core.model import Job, JobId, JobStatus
from scheduler_core.model.program_exit import ProgramExit
from scheduler_core.model.units import pluralize

DAG_BLOCKED = Rule("dag-blocked", Severity.WARNING, "A node is held, failing or can never run.")
DAG_NODE_FAILED = Rule("dag-node-failed", Severity.WARNING, "A node has failed for good.")
DAG_STOPPED = Rule("dag-stopped", Severity.WARNING, "DAGMan gave up for a reason of its own.")
DAG_HALTED = Rule("dag-halted", Severity.INFO, "The DAG was halted, and submits no more nodes.")
DAG_THROTTLED = Rule("dag-throttled", Severity.INFO, "Ready nodes wait at a limit of DAGMan's.")
DAG_WAITING = Rule("dag-waiting", Severity.INFO, "No node runs, and one waits for its turn.")
DAG_PROGRESS = Rule("dag-progress", Severity.INFO, "Nothing is known to block the DAG.")

#: How many nodes of each status are diagnosed, and how deep nested DAGs are followed.
_MOST_EXAMINED, DEEPEST_NESTING = 10, 5
_HALTED = 6
#: Each of DAGMan's limits, with the count that it bounds and what is counted.
_LIMITS = {
    "DAGMan_MaxJobs": ("DAG_NodesQueued", "queued node"),
    "DAGMan_MaxIdle": ("DAG_JobsIdle", "idle job"),
}
#: A node's verdict in words, the gravest first.
_BLOCKED = {
    Verdict.HELD: "is held",
    Verdict.NEVER: "can never run",
    Verdict.SUSPECT: "is in trouble",
}


class ExaminedNode(NamedTuple):
    job: Job
    #: The names from the outermost DAG down, such as "inner/merge".
    path: str
    verdict: Verdict
    cause: Cause


def by_dagman(jobs: Iterable[Job]) -> dict[JobId, list[Job]]:
    nodes = defaultdict(list)
    for job in jobs:
        if job.dagman:
            nodes[job.dagman].append(job)
    return dict(nodes)


def nodes_to_examine(nodes: Sequence[Job]) -> list[Job]:
    """The oldest few of each status, and of the nested DAGs."""
    kinds = defaultdict(list)
    for node in nodes:
        if not node.status.is_finished:
            kinds[node.status, node.is_dagman].append(node)
    oldest = (nsmallest(_MOST_EXAMINED, alike, key=lambda job: job.id) for alike in kinds.values())
    return [node for few in oldest for node in few]


def why_dag(dag: Job, records: JobRecords, explain: Callable[[Job], Answer]) -> Answer:
    """For a DAGMan job that runs. `explain` answers for any other job."""
    run = records.dag_run or DagRun(dag)
    dag, nodes = run.job, list(examined_nodes(dag, records, explain))
    blocked = [node for verdict in _BLOCKED for node in nodes if node.verdict is verdict]
    queued = Counter(each.status for each in records.nodes.get(dag.id, ()))
    is_moving = any(node.verdict is Verdict.RUNNING for node in nodes)
    progress = _progress(dag, queued, is_known=dag.id in records.nodes, is_fresh=run.is_logged)
    failed = failed_nodes(dag, records)
    causes = [*failed, *_halted(dag)]
    if blocked:
        # Nodes that were not examined may well be running.
        runs = sum(count for status, count in queued.items() if status.is_on_a_slot)
        has_scripts = run.is_logged and run.count("Prerun") + run.count("Postrun") > 0
        is_stuck = len(blocked) == len(nodes) and runs <= _MOST_EXAMINED and not has_scripts
        lead = "the DAG waits on" if is_stuck else "the DAG goes on, but"
        first = _about(DAG_BLOCKED, lead, blocked[0], is_relative=is_stuck)
        others = join_names(f"{node.path} ({node.job.id})" for node in blocked[1:])
        if others:
            first = replace(first, detail=f"{first.detail} Also look at {others}.".strip())
        causes.insert(len(failed) if run.is_doomed else 0, first)
        return Verdict.SUSPECT if is_stuck else Verdict.RUNNING, [*causes, progress]
    if nodes and not is_moving:
        causes.append(_about(DAG_WAITING, "the DAG waits on", nodes[0], is_relative=True))
    elif not nodes and (held := dag.ad.integer("DAG_JobsHeld")) and dag.id not in records.nodes:
        summary = f"the DAG counts {pluralize(held, 'held job')}, whose ads were not read"
        causes.insert(0, Cause(DAG_BLOCKED, summary, attributes=("DAG_JobsHeld",)))
    return Verdict.RUNNING, [*causes, *_throttled(dag), progress]


def examined_nodes(
    dag: Job, records: JobRecords, explain: Callable[[Job], Answer], outer: tuple[str, ...] = ()
) -> Iterator[ExaminedNode]:
    """A nested DAG that has nodes in the queue is replaced by them."""
    known = records.dag_run.nodes if records.dag_run and not outer else {}
    for job in nodes_to_examine(records.nodes.get(dag.id, ())):
        path = (*outer, node_name(job))
        if (node := known.get(path[-1])) and node.is_service:
            continue  # DAGMan never waits for one.
        is_open = job.is_dagman and job.status.is_on_a_slot and len(path) < DEEPEST_NESTING
        if inner := list(examined_nodes(job, records, explain, path) if is_open else ()):
            yield from inner
        elif job.is_whole:
            verdict, causes = explain(job)
            yield ExaminedNode(job, "/".join(path), verdict, causes[0])


def _about(rule: Rule, lead: str, node: ExaminedNode, *, is_relative: bool) -> Cause:
    state = _BLOCKED.get(node.verdict, "is idle")
    named = f"{lead} node {node.path} ({node.job.id}){', which' * is_relative} {state}"
    reasons = (node.cause.phrase, node.cause.summary)
    summary = fit_headline(*(f"{named}: {reason}" for reason in reasons), named)
    detail = node.cause.explanation if summary == named else ""
    return Cause(rule, summary, detail, attributes=("DAGManJobId", "DAGNodeName"))


def _progress(dag: Job, queued: Counter[JobStatus], *, is_known: bool, is_fresh: bool) -> Cause:
    ad, summary = dag.ad, "the DAG is under way"
    if total := ad.integer("DAG_NodesTotal"):
        summary = f"the DAG has done {ad.integer('DAG_NodesDone'):,} of {pluralize(total, 'node')}"
    states = [f"{pluralize(count, 'job')} {status.label}" for status, count in queued.items()]
    if states:
        summary += f", and has {join_names(states, len(JobStatus))}"
    elif is_known:
        summary += ", and has no job in the queue"
    for script in ("Pre", "Post"):
        if count := ad.integer(f"DAG_Nodes{script}run"):
            runs = agreeing(count, "runs", "run")
            summary += f"; {pluralize(count, f'{script.upper()} script')} {runs}"
    unready = ad.integer("DAG_NodesUnready")
    waiting = f"{pluralize(unready, 'node')} {agreeing(unready, 'waits', 'wait')} for others. "
    lag = "" if is_fresh else "DAGMan's own counts may be some minutes old."
    detail = f"{waiting if unready else ''}{lag}".strip()
    return Cause(DAG_PROGRESS, summary, detail, attributes=("DAG_NodesDone", "DAG_NodesTotal"))


def _halted(dag: Job) -> Iterator[Cause]:
    if dag.ad.integer("DAG_Status") == _HALTED:
        summary = "the DAG was halted, and submits no more nodes until it is resumed"
        yield Cause(DAG_HALTED, summary, attributes=("DAG_Status",))


def _throttled(dag: Job) -> Iterator[Cause]:
    ready = dag.ad.integer("DAG_NodesReady")
    for name, (count, unit) in _LIMITS.items():
        if ready and 0 < (limit := dag.ad.integer(name)) <= dag.ad.integer(count):
            summary = (
                f"the DAG holds back {pluralize(ready, 'ready node')}, as it is at its limit of "
                f"{pluralize(limit, unit)} ({name})"
            )
            yield Cause(DAG_THROTTLED, summary, attributes=(name, count, "DAG_NodesReady"))


def failed_nodes(dag: Job, records: JobRecords) -> list[Cause]:
    """What has gone wrong for good, in a DAG that runs or has ended."""
    run = records.dag_run
    if run is None and dag.ad.integer("DAG_NodesFailed") > 0:
        queued, finished = records.nodes.get(dag.id, ()), records.finished_nodes.get(dag.id, ())
        run = run_of_jobs(dag, queued, finished)
    if run is None:
        return []
    causes = []
    if count := max(run.count("Failed"), len(run.failed)):
        causes.append(_node_failed(run, count))
    errors = run.errors or ["the DAG was halted"] * (run.job.ad.integer("DAG_Status") == _HALTED)
    if errors and dag.status.is_finished and not has_succeeded(dag):
        causes.append(Cause(DAG_STOPPED, f"DAGMan stopped: {inline('; '.join(errors))}"))
    return causes


def has_succeeded(dag: Job) -> bool:
    return dag.status is JobStatus.COMPLETED and ProgramExit.of(dag.ad) == ProgramExit(0)


def _node_failed(run: DagRun, count: int) -> Cause:
    nodes, have = pluralize(count, "node"), agreeing(count, "has", "have")
    lead = f"{nodes} of the DAG {have} failed"
    if run.is_doomed:
        unless = "" if run.has_file else " (unless it has a FINAL node)"
        lead = f"the DAG can no longer succeed{unless}, as {nodes} {have} failed"
    elif has_succeeded(run.job):
        lead = f"the DAG has succeeded, although {nodes} {have} failed"
    elif run.deciding_node and not run.job.status.is_finished:
        lead += f", but node {run.deciding_node.name} may yet make it succeed"
    failures = dict(run.failures())
    if not failures and (failures := {n.name: n for n in run.nodes.values() if n.failed_in}):
        lead += ", and it is not known which"
    endings = [node.described(path) for path, node in islice(failures.items(), 4)]
    # Where scripts have failed other nodes, one may also have overruled these jobs.
    doubt = "" if run.is_logged or len(run.failed) in (0, count) else "probably "
    named = [f"{lead}; {doubt}{join_names(endings)}"] if 0 < len(failures) <= 3 else []
    named += [f"{lead}: {doubt}{join_names(failures, most)}" for most in (3, 1) if failures]
    summary = fit_headline(*named, lead)
    futile = run.count("Futile")
    detail = f"So {pluralize(futile, 'later node')} cannot run. " if futile else ""
    detail += rescue_sentence(run) or "The DAG's .dagman.out file has DAGMan's own account."
    return Cause(DAG_NODE_FAILED, summary, detail, attributes=("DAG_NodesFailed",))


def rescue_sentence(run: DagRun) -> str:
    if run.rescue_file:
        return f"The rescue file is {run.rescue_file}."
    return f"The rescue file will be {run.next_rescue_file}." if run.next_rescue_file else ""
