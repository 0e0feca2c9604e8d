"""Acting safely: list exactly what an action will touch, then touch that and nothing else."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from scheduler_core.classad import Expr, parse, to_text
from scheduler_core.model import Factory, Feed, Job, JobId, JobRef, Listing, Outcome, Result
from scheduler_core.model.actions import (
    Edit,
    Hold,
    JobAction,
    Remove,
    factory_ruled_out,
    job_ruled_out,
)
from scheduler_core.model.job import JobStatus, spellings
from scheduler_core.model.units import pluralize
from scheduler_core.pools.change_context import having_read, one_change
from scheduler_core.pools.pool import BadRequest, Pool, PoolError, Refused, Unreachable, require

BATCH_SIZE = 500
#: A callback that is told how many jobs are done, and how many there are.
OnProgress = Callable[[int, int], None]


@dataclass(frozen=True, kw_only=True)
class Plan:
    action: JobAction
    #: The jobs that will be touched, as they were when the plan was made.
    jobs: tuple[Job, ...]
    #: The jobs that nobody named: they go because their DAGMan job is removed.
    dag_nodes: frozenset[JobId] = frozenset()
    #: The factories of the clusters that were named whole, or whose ads meet the constraint.
    factories: tuple[Factory, ...] = ()
    #: Chooses among the jobs that the factories make between the plan and carrying it out.
    constraint: Expr | None = None
    #: What was asked for, but is missing or in no state for the action.
    skipped: tuple[Result, ...] = ()
    #: Consequences that the person should know of before saying yes.
    notes: tuple[str, ...] = ()
    #: Whether a schedd that might hold more such jobs did not answer. A note names it.
    is_partial: bool = False
    #: Whether the jobs were chosen for whose they are, so that one which starts is still meant.
    is_by_owner: bool = False

    @property
    def jobs_by_owner(self) -> list[tuple[str, int]]:
        return Counter(job.owner for job in self.jobs).most_common()

    def without_wrong_state(self) -> "Plan":
        """Leave out the matching jobs that the action cannot apply to, as HTCondor does."""
        kept = tuple(each for each in self.skipped if each.outcome is not Outcome.WRONG_STATE)
        left_out = len(self.skipped) - len(kept)
        note = f"Leaving out {pluralize(left_out, 'matching job')} in no state for this."
        return replace(self, skipped=kept, notes=(*self.notes, note)) if left_out else self


def make_plan(
    pool: Pool,
    action: JobAction,
    refs: Collection[JobId | JobRef] | None = None,
    constraint: Expr | None = None,
) -> Plan:
    """Work out what `action` would touch. Nothing is changed, so a read-only pool will do."""
    if refs is None and constraint is None:
        raise BadRequest("name the jobs, or give a constraint")
    listing = pool.jobs(refs, constraint, whole=isinstance(action, Edit))
    return _plan_of(pool, action, listing, refs, constraint)


def plan_for_owners(pool: Pool, action: JobAction, owners: Collection[str]) -> Plan:
    """As `make_plan`, for all jobs of each `NAME` or `NAME@DOMAIN`. One with none is not found."""
    constraint = owned_by(owners)
    listing = pool.jobs(None, constraint, whole=isinstance(action, Edit))
    plan = _plan_of(pool, action, listing, None, constraint)
    found = {each.ad.string(name) for each in by_id(listing).values() for name in ("Owner", "User")}
    answer = Outcome.NOT_FOUND, "it is not a job, and no job in the queue has that owner"
    if listing.failures:
        answer = Outcome.UNKNOWN, _not_tried(listing.failures[0])
    missing = (Result(owner, *answer) for owner in dict.fromkeys(owners) if owner not in found)
    return replace(plan, skipped=(*missing, *plan.skipped), is_by_owner=True)


def owned_by(owners: Iterable[str]) -> Expr:
    """With `==`, bob would also mean Bob, who is another user."""
    tests = (f"{'User' if '@' in each else 'Owner'} =?= {to_text(each)}" for each in owners)
    return parse(" || ".join(tests) or "false")


def by_id(listing: Listing) -> dict[JobId, Job | Factory]:
    return {**listing.job_by_id, **{factory.id: factory for factory in listing.factories}}


def _plan_of(
    pool: Pool,
    action: JobAction,
    listing: Listing,
    refs: Collection[JobId | JobRef] | None,
    constraint: Expr | None,
) -> Plan:
    skipped = list(_check_refs(refs or (), listing, is_filtered=constraint is not None))
    named = {}
    for job in listing.jobs:
        if answer := job_ruled_out(action, job):
            skipped.append(Result(job.id, *answer))
        else:
            named[job.id] = job

    family = _dag_nodes(pool, named.values()) if isinstance(action, Hold | Remove) else []
    nodes = [job for job in family if job.id not in named and not job_ruled_out(action, job)]
    notes = listing.failure_notes
    if nodes and isinstance(action, Hold):
        notes.append(f"Holding DAGMan leaves its {pluralize(len(nodes), 'node job')} as they are.")
        nodes = []
    with_their_dag = {job.id for job in family}
    if isinstance(action, Remove) and any(
        job.dagman and job.id not in with_their_dag for job in named.values()
    ):
        notes.append("Removing a node job makes that node of its DAG fail.")

    factories = []
    for factory in listing.factories:
        unmade = f"{pluralize(factory.unmade, 'job')} that factory {factory.id} has yet to make"
        if not (answer := factory_ruled_out(action, factory)):
            factories.append(factory)
        elif answer[0] is Outcome.UNCHANGED:
            skipped += [Result(factory.id, *answer)] if refs else []
        elif factory.id in (refs or ()):
            skipped.append(Result(factory.id, Outcome.WRONG_STATE, f"cannot reach the {unmade}"))
        elif factory.unmade:
            notes.append(f"This does not reach the {unmade}.")
    return Plan(
        action=action,
        jobs=(*named.values(), *nodes),
        dag_nodes=frozenset(job.id for job in nodes),
        factories=tuple(factories),
        constraint=constraint,
        skipped=tuple(skipped),
        notes=tuple(notes),
        is_partial=any(refs is None or feed.schedd is not None for feed in listing.failures),
    )


def _check_refs(
    refs: Collection[JobId | JobRef], listing: Listing, *, is_filtered: bool
) -> Iterable[Result]:
    """Report the references that found nothing, and refuse those that could mean several jobs."""
    found: dict[JobRef, set[str]] = {}
    for each in by_id(listing).values():
        # With one schedd, ids leave out its name, but a person may still write it.
        name = each.id.schedd or each.ad.string("GlobalJobId").partition("#")[0]
        names = [name] if name else [feed.name for feed in listing.feeds if feed.schedd == ""]
        for spelling in spellings(each.id).union(
            *(spellings(each.id._replace(schedd=name)) for name in names)
        ):
            found.setdefault(spelling, set()).add(each.id.schedd)
    for ref in dict.fromkeys(JobRef(*ref) for ref in refs):
        schedds = found.get(ref, set())
        if len(schedds) > 1:
            choices = " or ".join(str(ref._replace(schedd=name)) for name in sorted(schedds))
            raise BadRequest(f"job {ref} is on several schedds; write {choices}")
        for feed in listing.failures:
            if feed.schedd is not None and not ref.schedd:
                # The job that was meant may be the one that we cannot see.
                raise Unreachable(f"job {ref} may be on {feed.name}: {feed.problem}")
        if schedds:
            continue
        if silent := [feed for feed in listing.failures if feed.schedd in (ref.schedd, "", None)]:
            yield Result(str(ref), Outcome.UNKNOWN, _not_tried(silent[0]))
        elif not is_filtered:
            yield Result(str(ref), Outcome.NOT_FOUND, "not in the queue")


def _not_tried(feed: Feed) -> str:
    return f"not tried, as {feed.name} failed: {feed.problem}"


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


@one_change()
def carry_out(pool: Pool, plan: Plan, on_progress: OnProgress | None = None) -> list[Result]:
    """Act in batches. A batch is read again first, and a job that has changed is skipped."""
    require(pool, plan.action.ability)
    # Stop the factories first, since they would replace the jobs that leave.
    factories = _act(pool, plan.action, [factory.id for factory in plan.factories])
    results = {result.subject: result for result in factories}
    stopped = [each for each in plan.factories if results[each.id].outcome is Outcome.DONE]
    if stopped and isinstance(plan.action, Hold | Remove):
        try:
            plan = replace(plan, jobs=(*plan.jobs, *_made_since(pool, plan, stopped)))
        except PoolError as error:
            unread = f"it is stopped, but may have made jobs since the preview: {error}"
            results |= {each.id: Result(each.id, Outcome.UNKNOWN, unread) for each in stopped}
    for batch in _batches(plan):
        results |= {each.subject: each for each in _carry_out_batch(pool, plan, batch, results)}
        if on_progress:
            on_progress(len(results) - len(factories), len(plan.jobs))
    return [*plan.skipped, *results.values()]


def _made_since(pool: Pool, plan: Plan, factories: Sequence[Factory]) -> list[Job]:
    """The jobs that these factories made after the plan, which counted them as yet to be made."""
    seen = {(each.id.schedd, each.id.cluster): each for each in factories}
    clusters = [JobRef(cluster, None, schedd) for schedd, cluster in seen]
    listing = pool.jobs(clusters, plan.constraint, whole=False)
    for feed in listing.failures:
        if any(feed.schedd == schedd for schedd, _ in seen):
            raise Unreachable(f"{feed.name}: {feed.problem}")
    known = {job.id for job in plan.jobs} | {result.subject for result in plan.skipped}
    return [
        job
        for job in listing.jobs
        if job.id not in known
        and not job_ruled_out(plan.action, job)
        and (factory := seen.get((job.id.schedd, job.id.cluster)))
        and factory.has_yet_to_make(JobRef(*job.id))
    ]


def _batches(plan: Plan) -> Iterable[Sequence[Job]]:
    """Batch the jobs, a DAGMan job before its nodes, whose outcome depends on its own."""
    waiting = list(plan.jobs)
    while waiting:
        ids = {job.id for job in waiting}
        ready = [job for job in waiting if job.dagman not in ids] or waiting
        for start in range(0, len(ready), BATCH_SIZE):
            yield ready[start : start + BATCH_SIZE]
        ids.difference_update(job.id for job in ready)
        waiting = [job for job in waiting if job.id in ids]


def _carry_out_batch(
    pool: Pool, plan: Plan, batch: Sequence[Job], earlier: Mapping[JobId | str, Result]
) -> list[Result]:
    try:
        current = pool.jobs([job.id for job in batch], whole=isinstance(plan.action, Edit))
    except PoolError as error:
        return [Result(job.id, Outcome.UNKNOWN, f"not tried: {error}") for job in batch]

    def goes_with_dag(job: Job) -> bool:
        """Whether the job's DAG was removed, in which case the schedd may remove it first."""
        manager = earlier.get(job.dagman or "")
        return isinstance(plan.action, Remove) and manager is not None and manager.outcome.succeeded

    results: dict[JobId | str, Result] = {}
    for job in batch:
        if goes_with_dag(job):
            continue
        if job.id in plan.dag_nodes:
            problem = "skipped: its DAG was not removed"
            results[job.id] = Result(job.id, Outcome.WRONG_STATE, problem)
        elif change := _change_since(job, current, plan):
            results[job.id] = change
    targets = [job for job in batch if job.id not in results]
    with having_read(current):
        answers = _act(pool, plan.action, [job.id for job in targets])
    for job, result in zip(targets, answers, strict=True):
        if goes_with_dag(job) and result.outcome in (Outcome.NOT_FOUND, Outcome.UNCHANGED):
            result = Result(job.id, Outcome.DONE, "removed with its DAG")
        results[job.id] = result
    return [results[job.id] for job in batch]


def _act(pool: Pool, action: JobAction, ids: Sequence[JobId]) -> list[Result]:
    """A result for each id, in order. Never raises, or earlier batches would go unreported."""
    outcome, problem = Outcome.UNKNOWN, "the pool gave no result for it"
    try:
        answers = {result.subject: result for result in pool.act(action, ids)} if ids else {}
    except PoolError as error:
        answers, problem = {}, str(error)
        if isinstance(error, BadRequest | Refused):
            outcome = Outcome.DENIED
    return [answers.get(job_id) or Result(job_id, outcome, problem) for job_id in ids]


def _change_since(seen: Job, current: Listing, plan: Plan) -> Result | None:
    for feed in current.failures:
        if feed.schedd == seen.id.schedd:
            return Result(seen.id, Outcome.UNKNOWN, _not_tried(feed))
    job = current.job_by_id.get(seen.id)
    if job is None or job.ad.get("GlobalJobId") != seen.ad.get("GlobalJobId"):
        return Result(seen.id, Outcome.NOT_FOUND, "it left the queue after the preview")
    is_active = job.status is JobStatus.IDLE or job.status.is_on_a_slot
    if job.status is not seen.status and not (plan.is_by_owner and is_active):
        change = f"it was {seen.status.label} at the preview, and is now {job.status.label}"
        return Result(seen.id, Outcome.WRONG_STATE, f"skipped: {change}")
    watched = [plan.action.attribute] if isinstance(plan.action, Edit) else []
    for attribute in [*watched, "HoldReasonCode", "HoldReasonSubCode"]:
        if job.ad.get(attribute) != seen.ad.get(attribute):
            change = f"skipped: its {attribute} changed after the preview"
            return Result(seen.id, Outcome.WRONG_STATE, change)
    return None
