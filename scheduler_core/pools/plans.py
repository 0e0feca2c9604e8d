"""Acting safely: list exactly what an action will touch, then touch that and nothing else."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from scheduler_core.classad import Expr, parse
from scheduler_core.model import (
    Edit,
    Factory,
    Hold,
    Job,
    JobAction,
    JobId,
    JobRef,
    Listing,
    Outcome,
    Release,
    Remove,
    Result,
)
from scheduler_core.model.actions import ruled_out
from scheduler_core.model.selection import spellings
from scheduler_core.model.units import counted
from scheduler_core.pools.pool import BadRequest, Pool, PoolError, Unreachable, refusal

BATCH_SIZE = 500


@dataclass(frozen=True, kw_only=True)
class Plan:
    action: JobAction
    #: The jobs that will be touched, as they were when the plan was made.
    jobs: tuple[Job, ...]
    #: Those of `jobs` that nobody named: they go because their DAGMan job is removed.
    dag_nodes: frozenset[JobId] = frozenset()
    #: The factories that will be touched. Naming a whole cluster includes its factory.
    factories: tuple[Factory, ...] = ()
    #: What was asked for, but is missing or in no state for the action.
    skipped: tuple[Result, ...] = ()
    #: Consequences that the person should know of before saying yes.
    notes: tuple[str, ...] = ()
    #: Whether a schedd that might hold more such jobs did not answer. A note names it.
    is_partial: bool = False

    @property
    def jobs_by_owner(self) -> list[tuple[str, int]]:
        return Counter(job.owner for job in self.jobs).most_common()


def make_plan(
    pool: Pool,
    action: JobAction,
    refs: Collection[JobId | JobRef] | None = None,
    constraint: Expr | None = None,
) -> Plan:
    """Work out what `action` would touch. It changes nothing, so it works when read-only too."""
    if refs is None and constraint is None:
        raise BadRequest("name the jobs, or give a constraint")
    listing = pool.jobs(refs, constraint, whole=isinstance(action, Edit))
    skipped = list(_check_refs(refs or (), listing, is_filtered=constraint is not None))
    jobs = []
    for job in listing.jobs:
        if verdict := ruled_out(action, job.status):
            skipped.append(Result(job.id, *verdict))
        else:
            jobs.append(job)

    named = {job.id for job in jobs}
    nodes = [job for job in _dag_nodes(pool, jobs) if job.id not in named]
    notes = [f"{feed.name} is left out: {feed.problem}" for feed in listing.failures]
    if isinstance(action, Remove):
        jobs += [job for job in nodes if not ruled_out(action, job.status)]
    elif nodes and isinstance(action, Hold):
        notes.append(f"Holding DAGMan leaves its {counted(len(nodes), 'node job')} as they are.")
    if isinstance(action, Remove) and any(
        job.dagman and job.dagman not in named for job in jobs[: len(named)]
    ):
        notes.append("Removing a node job makes that node of its DAG fail.")

    takes_factories = refs is not None and isinstance(action, Hold | Release | Remove)
    return Plan(
        action=action,
        jobs=tuple(jobs),
        dag_nodes=frozenset(job.id for job in jobs) - named,
        factories=listing.factories if takes_factories and constraint is None else (),
        skipped=tuple(skipped),
        notes=tuple(notes),
        is_partial=bool(listing.failures),
    )


def _check_refs(
    refs: Collection[JobId | JobRef], listing: Listing, *, is_filtered: bool
) -> Iterable[Result]:
    """Report the references that found nothing, and refuse those that could mean several jobs."""
    found: dict[JobRef, set[str]] = {}
    for job_id in [job.id for job in listing.jobs] + [each.id for each in listing.factories]:
        for spelling in spellings(job_id):
            found.setdefault(spelling, set()).add(job_id.schedd)
    for ref in (JobRef(*ref) for ref in refs):
        schedds = found.get(ref, set())
        if len(schedds) > 1:
            choices = " or ".join(str(ref._replace(schedd=name)) for name in sorted(schedds))
            raise BadRequest(f"job {ref} is on several schedds; write {choices}")
        silent = [feed for feed in listing.failures if ref.schedd in ("", feed.schedd)]
        if silent and not ref.schedd:
            # The job that was meant may be the one that we cannot see.
            raise Unreachable(f"job {ref} may be on {silent[0].name}: {silent[0].problem}")
        if silent:
            yield Result(str(ref), Outcome.UNKNOWN, f"not tried: {silent[0].problem}")
        elif not schedds and not is_filtered:
            yield Result(str(ref), Outcome.NOT_FOUND, "not in the queue")


def _dag_nodes(pool: Pool, jobs: Iterable[Job]) -> list[Job]:
    """The jobs under these DAGMan jobs, nested DAGs included."""
    nodes: dict[JobId, Job] = {}
    managers = {job.id for job in jobs if job.is_dagman}
    while managers:
        clusters = ", ".join(str(manager.cluster) for manager in managers)
        listing = pool.jobs(constraint=parse(f"member(DAGManJobId, {{{clusters}}})"), whole=False)
        for feed in listing.failures:
            if any(manager.schedd == feed.schedd for manager in managers):
                raise Unreachable(f"cannot list the DAG's nodes on {feed.name}: {feed.problem}")
        fresh = [job for job in listing.jobs if job.dagman in managers and job.id not in nodes]
        nodes.update((job.id, job) for job in fresh)
        managers = {job.id for job in fresh if job.is_dagman}
    return list(nodes.values())


def carry_out(
    pool: Pool, plan: Plan, on_progress: Callable[[int, int], None] | None = None
) -> list[Result]:
    """Act in batches. Each is read again first, and a job that has changed is skipped."""
    if plan.action.ability not in pool.info.abilities:
        raise refusal(pool.info, plan.action.ability)
    results = list(plan.skipped)
    if plan.factories:
        # First, or a factory would replace the jobs as they go.
        results += _act(pool, plan.action, [factory.id for factory in plan.factories])
    for start in range(0, len(plan.jobs), BATCH_SIZE):
        results += _carry_out_batch(pool, plan, plan.jobs[start : start + BATCH_SIZE], results)
        if on_progress:
            on_progress(min(start + BATCH_SIZE, len(plan.jobs)), len(plan.jobs))
    return results


def _carry_out_batch(
    pool: Pool, plan: Plan, batch: Sequence[Job], earlier: Sequence[Result]
) -> list[Result]:
    try:
        current = pool.jobs([job.id for job in batch], whole=isinstance(plan.action, Edit))
    except PoolError as error:
        return [Result(job.id, Outcome.UNKNOWN, f"not tried: {error}") for job in batch]
    results = {job.id: _change_since(job, current, plan.action) for job in batch}
    unchanged = [job_id for job_id, change in results.items() if change is None]
    results.update(zip(unchanged, _act(pool, plan.action, unchanged), strict=True))
    settled = [result for result in results.values() if result is not None]
    if not isinstance(plan.action, Remove):
        return settled
    removed = {result.subject for result in (*earlier, *settled) if result.outcome is Outcome.DONE}
    return [_credit(job, result, removed) for job, result in zip(batch, settled, strict=True)]


def _act(pool: Pool, action: JobAction, ids: Sequence[JobId]) -> list[Result]:
    """One result for each id, in order, whatever happens."""
    problem = "the pool gave no result for it"
    try:
        answers = {result.subject: result for result in pool.act(action, ids)} if ids else {}
    except Unreachable as error:
        answers, problem = {}, str(error)
    return [answers.get(job_id) or Result(job_id, Outcome.UNKNOWN, problem) for job_id in ids]


def _change_since(seen: Job, current: Listing, action: JobAction) -> Result | None:
    for feed in current.failures:
        if feed.schedd == seen.id.schedd:
            return Result(seen.id, Outcome.UNKNOWN, f"not tried: {feed.problem}")
    job = current.job_by_id.get(seen.id)
    if job is None or job.ad.get("GlobalJobId") != seen.ad.get("GlobalJobId"):
        return Result(seen.id, Outcome.NOT_FOUND, "it left the queue after the preview")
    if job.status is not seen.status:
        change = (
            f"skipped: it was {seen.status.label} at the preview, and is now {job.status.label}"
        )
        return Result(seen.id, Outcome.WRONG_STATE, change)
    watched = [action.attribute] if isinstance(action, Edit) else []
    for attribute in [*watched, "HoldReasonCode", "HoldReasonSubCode"]:
        if job.ad.get(attribute) != seen.ad.get(attribute):
            change = f"skipped: its {attribute} changed after the preview"
            return Result(seen.id, Outcome.WRONG_STATE, change)
    return None


def _credit(job: Job, result: Result, removed: set[JobId | str]) -> Result:
    """A schedd removes a DAG's nodes and a factory's jobs itself, often before we get to them."""
    is_gone = result.outcome in (Outcome.NOT_FOUND, Outcome.UNCHANGED) or (
        result.outcome is Outcome.WRONG_STATE and result.message.endswith("removed")
    )
    if is_gone and (job.dagman in removed or job.id._replace(proc=-1) in removed):
        removed.add(job.id)
        return Result(job.id, Outcome.DONE, "removed with its DAG or factory")
    return result
