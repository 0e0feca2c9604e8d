"""One run of a DAG: the state of each node, from DAGMan's files or else from the nodes' jobs."""

import graphlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from scheduler_core.files.dag import Dag, DagNode, Dependency, in_order
from scheduler_core.files.dagman_out import LoggedRun, NodeAttempt, NodePart, is_join_node
from scheduler_core.files.macros.lines import Place
from scheduler_core.model import Job, JobId, JobStatus
from scheduler_core.model.program_exit import ProgramExit
from scheduler_core.support.cancel import cancellable

_NO_BLAME = 2


class NodeState(StrEnum):
    FAILED = "failed"
    HELD = "held"
    RUNNING = "running"
    IDLE = "idle"
    PRE = "pre"
    POST = "post"
    #: DAGMan has submitted its job, which is not in the queue, and has yet to see it end.
    SUBMITTED = "submitted"
    READY = "ready"
    WAITING = "waiting"
    FUTILE = "futile"
    UNFINISHED = "unfinished"
    UNKNOWN = "unknown"
    DONE = "done"


@dataclass(slots=True)
class RunNode:
    name: str
    state: NodeState = NodeState.UNKNOWN
    declared: DagNode | None = None
    #: The job that explains its state.
    job: JobId | None = None
    #: Its jobs in the queue.
    queued: Sequence[Job] = ()
    retry: int = 0
    #: Where its last try failed, and how. A job that was removed has no `exit`.
    failed_in: NodePart | None = None
    exit: ProgramExit | None = None
    #: More on the failure, such as how the job ended before its POST script did.
    remark: str = ""
    dependencies: list[Dependency] = field(default_factory=list)
    #: The run of a sub-DAG, if that was read.
    inner: "DagRun | None" = None

    @property
    def is_service(self) -> bool:
        """DAGMan neither counts such a node nor minds its failure."""
        return bool(self.declared and self.declared.kind == "SERVICE")

    @property
    def ending(self) -> str:
        """How it failed, as it follows the node in a sentence."""
        how = self.exit.predicate if self.exit else "was removed"
        match self.failed_in:
            case None:
                return ""
            case NodePart.JOB:
                return how
            case NodePart.SUBMIT:
                return "could not be submitted"
            case script:
                return f"has a {script} script that {how}"

    def described(self, path: str) -> str:
        return " ".join(filter(None, (path, self.job and f"({self.job})", self.ending)))

    def in_full(self, path: str) -> str:
        """The sentence on a node that has failed."""
        retry = f", on retry {self.retry}" * bool(self.retry)
        return f"Node {self.described(path)}{retry}{f'; {self.remark}' * bool(self.remark)}."


@dataclass
class DagRun:
    #: The DAGMan job, with the newest counts that are known.
    job: Job
    #: Parents come before their children.
    nodes: dict[str, RunNode] = field(default_factory=dict)
    #: Whether DAGMan's log gave the counts and the states, and whether the DAG file was read.
    is_logged: bool = False
    has_file: bool = False
    errors: Sequence[str] = ()
    rescue_file: str | None = None
    #: What DAGMan will write as it ends, for a DAG that can no longer succeed.
    next_rescue_file: str | None = None
    #: Sentences on what is not known.
    gaps: list[str] = field(default_factory=list)

    def count(self, what: str) -> int:
        return self.job.ad.integer(f"DAG_Nodes{what}")

    @cached_property
    def failed(self) -> list[RunNode]:
        """The nodes that have failed for good, and the sub-DAGs that are bound to."""
        nodes = (node for node in self.nodes.values() if not node.is_service)
        return [node for node in nodes if node.state is NodeState.FAILED or _will_fail(node)]

    @cached_property
    def deciding_node(self) -> RunNode | None:
        """A node that may yet make the DAG succeed, whichever others fail."""
        ended = (NodeState.FAILED, NodeState.FUTILE, NodeState.DONE)
        able = (
            node for node in self.nodes.values() if node.declared and node.declared.can_overrule
        )
        return next((node for node in able if node.state not in ended or _is_final(node)), None)

    @property
    def is_doomed(self) -> bool:
        has_failure = bool(self.count("Failed") or self.failed)
        has_hope = self.deciding_node and self.deciding_node.state is not NodeState.FAILED
        return has_failure and not has_hope and not self.job.status.is_finished

    def failures(self, outer: str = "") -> Iterator[tuple[str, RunNode]]:
        """The failed nodes by their paths, with those inside a sub-DAG in place of that."""
        for node in self.failed:
            path = outer + node.name
            yield from (node.inner and list(node.inner.failures(f"{path}/"))) or [(path, node)]


def _is_final(node: RunNode) -> bool:
    return bool(node.declared and node.declared.kind == "FINAL")


def _will_fail(node: RunNode) -> bool:
    declared = node.declared
    is_last_word = declared and node.retry >= declared.retries and not declared.has_post_script
    return bool(is_last_word and node.inner and node.inner.is_doomed)


def node_name(job: Job) -> str:
    return job.ad.string("DAGNodeName", "unnamed")


def _by_node(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    nodes = defaultdict(list)
    for job in cancellable(sorted(jobs, key=lambda job: job.id)):
        nodes[node_name(job)].append(job)
    return nodes


def logged_run(
    dag: Job, queued: Iterable[Job], file: Dag | None, log: LoggedRun, rescued: Collection[str]
) -> DagRun:
    """`dag` has the log's counts. `rescued` has the nodes that a rescue file marks as done."""
    nodes = _declared(file)
    tolerance = str(log.settings.get("DAGMAN_NODE_JOB_FAILURE_TOLERANCE", 0))
    has_failures = log.counts["DAG_NodesFailed"] > 0
    for name, attempt in cancellable(log.attempts.items()):
        node = nodes.setdefault(name, RunNode(name))
        _take_attempt(node, attempt, tolerance)
        if node.state is NodeState.FAILED and not (has_failures or node.is_service):
            node.state = NodeState.UNKNOWN
    for name in rescued:
        if name not in log.attempts and not is_join_node(name):
            nodes.setdefault(name, RunNode(name)).state = NodeState.DONE
    # A listing of the queue may be older than the log.
    ended = {each.job.cluster for each in log.attempts.values() if each.job and not each.queued}
    _take_queue(nodes, (job for job in queued if job.id.cluster not in ended))
    nodes = _in_order(nodes, file.dependencies if file else [])
    _settle_unstarted(nodes, log.attempts, is_over=dag.status.is_finished)
    return DagRun(dag, nodes, is_logged=True, has_file=file is not None)


def _declared(file: Dag | None) -> dict[str, RunNode]:
    return {
        name: RunNode(name, NodeState.DONE if node.is_done else NodeState.UNKNOWN, node)
        for name, node in cancellable(file.nodes.items() if file else ())
    }


def _take_attempt(node: RunNode, attempt: NodeAttempt, tolerance: str) -> None:
    node.job, node.retry, part = attempt.job, attempt.retry, attempt.part
    tolerance = (node.declared and node.declared.tolerance) or tolerance
    tolerated = int(tolerance.rstrip("%")) * (attempt.submitted / 100 if "%" in tolerance else 1)
    is_in_script = part in (NodePart.PRE, NodePart.POST)
    node.remark = "" if attempt.job else attempt.submit_error
    if part is None or (part is NodePart.PRE and attempt.has_ended and not attempt.script_exit):
        node.state = NodeState.READY
    elif not attempt.has_ended:
        node.state = NodeState(part.lower()) if is_in_script else NodeState.SUBMITTED
    # A POST script may wait for its turn, and a node that was skipped runs none.
    elif not is_in_script and node.declared and node.declared.has_post_script and attempt.submitted:
        node.state = NodeState.POST
    elif attempt.script_exit if is_in_script else attempt.failed_jobs > tolerated:
        node.state, node.failed_in = NodeState.FAILED, part
        node.exit = attempt.script_exit if is_in_script else attempt.job_exit
    elif part is NodePart.SUBMIT:
        node.state, node.failed_in = NodeState.FAILED, part
    else:
        node.state = NodeState.DONE
    if attempt.failed_jobs and node.failed_in is not NodePart.JOB:
        how = attempt.job_exit.predicate if attempt.job_exit else "was removed"
        node.remark = f"its job {how}"


def state_in_queue(job: Job) -> NodeState:
    if job.status is JobStatus.HELD:
        return NodeState.HELD
    return NodeState.RUNNING if job.status.is_on_a_slot else NodeState.IDLE


def _take_queue(nodes: dict[str, RunNode], queued: Iterable[Job]) -> None:
    """A node of several jobs is held if any of them is, or else runs if any does."""
    order = (NodeState.HELD, NodeState.RUNNING, NodeState.IDLE)
    for name, jobs in _by_node(job for job in queued if not job.status.is_finished).items():
        node = nodes.setdefault(name, RunNode(name))
        job = min(jobs, key=lambda job: order.index(state_in_queue(job)))
        node.state, node.job, node.queued = state_in_queue(job), job.id, jobs
        node.failed_in = node.exit = None


def queued_run(dag: Job, queued: Iterable[Job], *, is_logged: bool) -> DagRun:
    """With only the nodes that are in the queue."""
    run = DagRun(dag, is_logged=is_logged)
    _take_queue(run.nodes, queued)
    return run


def _in_order(nodes: dict[str, RunNode], dependencies: list[Dependency]) -> dict[str, RunNode]:
    for dependency in cancellable(dependencies):
        for child in dependency.children:
            nodes[child].dependencies.append(dependency)
    try:
        return {name: nodes[name] for name in in_order(nodes, dependencies)}
    except graphlib.CycleError:
        return nodes


def _settle_unstarted(
    nodes: Mapping[str, RunNode], started: Collection[str], *, is_over: bool
) -> None:
    """Give each node that has not begun the state that follows from its parents'."""
    ends = (NodeState.DONE, NodeState.FAILED, NodeState.FUTILE)
    outlooks: dict[Dependency, NodeState] = {}

    def outlook(dependency: Dependency) -> NodeState:
        if dependency not in outlooks:
            states = {nodes[name].state for name in dependency.parents} - {NodeState.DONE}
            states -= {NodeState.FAILED} if dependency.is_weak else set()
            waits = NodeState.WAITING if states else NodeState.READY
            outlooks[dependency] = waits if states.isdisjoint(ends) else NodeState.FUTILE
        return outlooks[dependency]

    for node in cancellable(nodes.values()):
        if node.state is NodeState.UNKNOWN and node.name not in started:
            found = {NodeState.WAITING} if _is_final(node) else set(map(outlook, node.dependencies))
            graver = (state for state in (NodeState.FUTILE, NodeState.WAITING) if state in found)
            node.state = next(graver, NodeState.READY)
        if is_over and node.state not in ends and not node.queued:
            node.state = NodeState.UNFINISHED


def run_of_jobs(
    dag: Job, queued: Sequence[Job], finished: Iterable[Job], file: Dag | None = None
) -> DagRun:
    """Without DAGMan's log. A job that failed may yet be retried, or overruled by a POST script."""
    nodes, dependencies = _declared(file), list(file.dependencies if file else ())
    jobs = {job.id: job for job in (*finished, *queued)}
    counted_at = dag.ad.integer("DAG_AdUpdateTime") if not dag.status.is_finished else 0
    suspects, parents = list[RunNode](), set[str]()
    for name, tries in cancellable(_by_node(jobs.values()).items()):
        node = nodes.setdefault(name, RunNode(name))
        # A retry is a new cluster with the same name, so only the newest counts.
        newest = [job for job in tries if job.id.cluster == tries[-1].id.cluster]
        last = min(newest, key=_blame)
        node.job, node.retry = last.id, len({job.id.cluster for job in tries}) - 1
        node.state = NodeState.DONE
        if _blame(last) < _NO_BLAME:
            node.state, node.failed_in = NodeState.UNKNOWN, NodePart.JOB
            node.exit = ProgramExit.of(last.ad) if last.status is JobStatus.COMPLETED else None
            if not counted_at or last.ad.integer("EnteredCurrentStatus") <= counted_at:
                suspects.append(node)
        named = last.ad.string("DAGParentNodeNames").split(",")
        if own := [each for each in named if each and not is_join_node(each)]:
            parents.update(own)
            dependencies += [] if file else [Dependency(own, [name], Place(""))]
    _take_queue(nodes, queued)
    for name in parents:
        node = nodes.setdefault(name, RunNode(name))
        node.state, node.failed_in, node.exit = NodeState.DONE, None, None
    suspects = [node for node in suspects if node.state is NodeState.UNKNOWN]
    failures = dag.ad.integer("DAG_NodesFailed")
    # DAGMan removes the jobs that are left when it is itself removed, or aborts.
    if len(suspects) > failures:
        suspects = [node for node in suspects if node.exit]
    for node in suspects if len(suspects) <= failures else ():
        node.state = NodeState.FAILED
    if dag.ad.integer("DAG_NodesDone") == dag.ad.integer("DAG_NodesTotal", -1):
        for node in nodes.values():
            node.state, node.failed_in, node.exit = NodeState.DONE, None, None
    return DagRun(dag, _in_order(nodes, dependencies), has_file=file is not None)


def _blame(job: Job) -> int:
    """A job that fails comes before the others of its node, which DAGMan then removes."""
    how = ProgramExit.of(job.ad) if job.status is JobStatus.COMPLETED else None
    return 0 if how and how.number else 1 if job.status is JobStatus.REMOVED else _NO_BLAME
