"""Reading a DAG's run from a pool: DAGMan's files where they can be read, or else the schedd."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.past.dag_nodes import (
    DEEPEST_NESTING,
    by_dagman,
    has_succeeded,
    nodes_to_examine,
)
from scheduler_core.diagnosis.past.dag_run import (
    DagRun,
    NodeState,
    logged_run,
    node_name,
    queued_run,
    run_of_jobs,
)
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.files.dag import Dag
from scheduler_core.files.dagman_out import LoggedRun
from scheduler_core.files.macros.lines import FileError
from scheduler_core.model import Ability, Job, JobId, JobStatus, Listing, units
from scheduler_core.operations.dags.files import DagFiles
from scheduler_core.operations.lookup import raise_if_unreachable
from scheduler_core.pools.pool import Pool, PoolError

#: By DAGMan job, the jobs of its nodes in the queue.
Queued = Mapping[JobId, Sequence[Job]]
_MOST_NESTED_DAGS = 20
_SECONDS_TO_EXIT = 2


def queued_nodes(pool: Pool, job: Job, queue: Listing | None = None) -> Queued:
    """A listing for each level of nesting, unless `queue` is at hand, and a few whole ads.

    A DAG whose nodes could not be listed is left out.
    """
    nodes: dict[JobId, list[Job]] = {}
    dags, examined = [] if job.status.is_finished else [job], list[Job]()
    whole: Mapping[JobId, Job] = {}
    with suppress(PoolError):
        for _ in range(DEEPEST_NESTING):
            if not dags:
                break
            is_node = Expr(" || ".join(f"DAGManJobId == {dag.id.cluster}" for dag in dags))
            listing = queue or pool.jobs(constraint=is_node, whole=False)
            found = by_dagman(listing.jobs)
            # A dump may hold only some jobs, and a schedd that failed gave none.
            is_silent = any(feed.schedd == job.id.schedd for feed in listing.failures)
            is_complete = pool.info.kind != "dump" and not is_silent
            level = {d.id: found.get(d.id, []) for d in dags if is_complete or d.id in found}
            picked = [node for some in level.values() for node in nodes_to_examine(some)]
            nodes, examined = nodes | level, examined + picked
            dags = [node for node in picked if node.is_dagman][:_MOST_NESTED_DAGS]
        if listed := [node.id for node in examined if not node.is_whole]:
            whole = pool.jobs(listed).job_by_id
    return {dag: [whole.get(node.id, node) for node in some] for dag, some in nodes.items()}


class DagReader:
    """Reads one DAG again and again, and each time only what is new. For one thread at a time."""

    def __init__(self, pool: Pool, depth: int = 1) -> None:
        self._pool, self._depth = pool, depth
        self._files: DagFiles | None = None
        self._log = LoggedRun()
        self._inner: dict[JobId, DagReader] = {}
        self._history: dict[JobId, Job] = {}
        self._history_read_at = 0.0
        self._whole: dict[JobId, Job | None] = {}

    def read(self, dag: Job, queued: Queued, *, in_full: bool = True) -> DagRun:
        """Unless `in_full`, a DAG's nodes are read only where its counts leave something open."""
        if dag.status in (JobStatus.IDLE, JobStatus.HELD) and "JobStartDate" not in dag.ad:
            return DagRun(dag)
        self._files = files = self._files or DagFiles(self._pool, dag)
        own = queued.get(dag.id, ())
        subdags = (job for job in nodes_to_examine(own) if job.is_dagman and job.is_whole)
        inner = self._inner_runs(subdags, queued)
        if not in_full and not any(run.is_doomed for run in inner.values()):
            counts: dict[str, int] = {}
            with suppress(PoolError):
                counts = files.latest_counts() if dag.status.is_on_a_slot else {}
            run = queued_run(_with_counts(dag, counts), own, is_logged=bool(counts))
            # DAGMan leaves SERVICE nodes out of its counts, and only the DAG file names them.
            has_uncounted = run.is_logged and len(run.nodes) > run.count("Queued")
            is_well = not run.count("Failed") and (has_succeeded(dag) or not dag.status.is_finished)
            if is_well and not has_uncounted:
                return run
        run = self._in_full(files, dag, own)
        if run.count("Queued") and dag.id not in queued and not dag.status.is_finished:
            run.gaps.append("The jobs of its nodes in the queue were not read.")
        failed = [node for node in run.nodes.values() if node.state is NodeState.FAILED]
        ids = [n.job for n in failed if n.job and (not n.declared or n.declared.kind == "SUBDAG")]
        ended = self.finished_jobs(ids[:_MOST_NESTED_DAGS], own).values()
        inner |= self._inner_runs((job for job in ended if job.is_dagman), queued)
        for name in inner.keys() & run.nodes.keys():
            run.nodes[name].inner = inner[name]
        if run.is_doomed and run.is_logged and not run.rescue_file:
            with suppress(PoolError):
                run.next_rescue_file = files.next_rescue(self._log)
        return run

    def _inner_runs(self, subdags: Iterable[Job], queued: Queued) -> dict[str, DagRun]:
        runs = {}
        for job in subdags if self._depth < DEEPEST_NESTING else ():
            reader = self._inner.setdefault(job.id, DagReader(self._pool, self._depth + 1))
            runs[node_name(job)] = reader.read(job, queued, in_full=False)
        return runs

    def _in_full(self, files: DagFiles, dag: Job, queued: Sequence[Job]) -> DagRun:
        gaps = list[str]()
        try:
            self._log = log = files.logged(dag)
            problem = "DAGMan's log has no counts of its nodes"
        except PoolError as error:
            self._log = log = LoggedRun()
            problem = f"DAGMan's log was not read: {error}"
        dag = _with_counts(dag, log.counts)
        file = _dag_file(files, dag, log, gaps if log.names else [])
        rescue_file, done = rescue_files(files, dag, log, gaps)
        if log.counts:
            run = logged_run(dag, queued, file, log, done)
        elif log.has_exited and not log.attempts and "DAG_NodesTotal" not in dag.ad:
            run, gaps = DagRun(dag), []
        else:
            gaps.insert(0, f"{problem}. {_what_jobs_lack(dag)}")
            run = run_of_jobs(dag, queued, self._node_history(dag, gaps), file)
            unsure = (n for n in run.nodes.values() if n.failed_in and n.state is NodeState.UNKNOWN)
            if endings := join_names((node.described(node.name) for node in unsure), 5):
                gaps.append(f"It is not known whether these failures are final: {endings}.")
            seen = sum(bool(node.failed_in) for node in run.nodes.values())
            if (unseen := run.count("Failed") - seen) > 0:
                gaps.append(
                    f"No job tells of {units.pluralize(unseen, 'failure')}, so a node's state "
                    "may differ from its job's."
                )
        if run.failed and log.names and files.has_later_run(log):
            gaps.append("The DAG was run again, which may have overwritten its nodes' errors.")
        return replace(run, errors=log.errors, rescue_file=rescue_file, gaps=gaps)

    def _node_history(self, dag: Job, gaps: list[str]) -> Iterable[Job]:
        if Ability.HISTORY not in self._pool.info.abilities:
            gaps.append("There is no history, so the nodes that have ended are not known.")
        elif self._history_read_at < math.inf:
            try:
                since = self._history_read_at or dag.ad.integer("QDate")
                listing = self._pool.node_history(dag, since)
                raise_if_unreachable(listing)
            except PoolError as error:
                gaps.append(f"The history was not read: {error}.")
            else:
                self._history |= {job.id: job for job in listing.jobs if _is_node_of(job, dag)}
                now = dag.ad.integer("ServerTime")
                self._history_read_at = math.inf if dag.status.is_finished else now
        return self._history.values()

    def finished_jobs(self, ids: Sequence[JobId], queued: Iterable[Job]) -> dict[JobId, Job]:
        """The whole ads of those jobs that are on record. Each is sought only once."""
        wanted = set(ids) - self._whole.keys()
        staying = wanted.intersection(job.id for job in queued) if wanted else set()
        with suppress(PoolError):
            self._whole |= self._pool.jobs(staying).job_by_id if staying else {}
            if wanted := wanted - self._whole.keys():
                listing = self._pool.history(wanted, limit=len(wanted))
                raise_if_unreachable(listing)
                self._whole |= dict.fromkeys(wanted) | {j.id: j for j in listing.jobs if j.dagman}
        return {each: job for each in ids if (job := self._whole.get(each))}


def _is_node_of(job: Job, dag: Job) -> bool:
    """A schedd that was set up afresh uses its numbers again."""
    ended = job.ad.integer("EnteredCurrentStatus")
    return job.dagman == dag.id and not 0 < ended < dag.ad.integer("QDate")


def _with_counts(dag: Job, counts: Mapping[str, int]) -> Job:
    return replace(dag, ad=dag.ad.updated(counts))


def _what_jobs_lack(dag: Job) -> str:
    age = dag.ad.integer("ServerTime") - dag.ad.integer("DAG_AdUpdateTime", 2**63)
    lag = f" DAGMan's counts are {units.duration(age)} old." if age > 0 else ""
    return (
        "The schedd alone knows nothing of PRE and POST scripts, retries that remain or a FINAL "
        f"node.{'' if dag.status.is_finished else lag}"
    )


def _dag_file(files: DagFiles, dag: Job, log: LoggedRun, gaps: list[str]) -> Dag | None:
    try:
        file = files.dag_file()
    except FileError as error:
        gaps.append(f"Only the nodes that have begun are known: {error.problem}.")
        return None
    counted = sum(node.kind != "SERVICE" for node in file.nodes.values())
    joins = sum(len(each.parents) > 1 < len(each.children) for each in file.dependencies)
    total = dag.ad.integer("DAG_NodesTotal", counted)
    if counted <= total <= counted + joins and log.attempts.keys() <= file.nodes.keys():
        return file
    gaps.append("Only the nodes that have begun are known: the DAG file has changed since.")
    return None


def rescue_files(
    files: DagFiles, dag: Job, log: LoggedRun, gaps: list[str]
) -> tuple[str | None, set[str]]:
    """The rescue file that this run wrote, and the nodes that it or the one before marks done."""
    began = dag.ad.integer("JobCurrentStartDate")
    # A DAGMan that is removed writes the file a moment after its status has changed.
    left = dag.ad.integer("EnteredCurrentStatus") + _SECONDS_TO_EXIT
    ended = math.inf if log.counts and not files.has_later_run(log) else left
    used = written = None
    with suppress(PoolError):
        used = files.rescue([log.rescue_used], 0, began)
        is_untold = dag.status.is_finished and not (log.counts or has_succeeded(dag))
        names = files.rescue_names()[:-1] if is_untold else []
        written = files.rescue([log.rescue_written, *names], began, ended)
    for name, found in ((log.rescue_used, used), (log.rescue_written, written)):
        if name and not found:
            gaps.append(f"The rescue file {name} is gone, or cannot be read.")
    done = {name for found in (used, written) if found for name in found.done}
    return written.path if written else None, done
