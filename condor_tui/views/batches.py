"""The queue's tree: jobs in batches, and a DAG's nodes under their DAGMan job."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeAlias

from condor_tui.views.jobs import JobRow, Kind
from condor_tui.views.sheet import Leaves, Order, Row
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.pacing import checked

SortKey: TypeAlias = Callable[[JobRow], Any]
_KIND, _ID, _DAGMAN = attrgetter("kind"), attrgetter("id"), attrgetter("kind.dagman")


class Batch:
    """Making one reads each of its jobs. The rest is worked out if its row is seen."""

    def __init__(self, jobs: Sequence[JobRow], factories: Sequence[Factory] = ()) -> None:
        self.jobs, self.factories = jobs, factories
        self.members: list[JobId] = [*map(_ID, jobs), *map(_ID, factories)]
        self._kinds: Counter[Kind] = Counter(map(_KIND, jobs))

    @cached_property
    def counts(self) -> Counter[JobStatus]:
        counts = Counter[JobStatus]()
        for kind, count in self._kinds.items():
            counts[kind.status] += count
        return counts

    @cached_property
    def first(self) -> Job:
        """The one that speaks for the batch: the first that is held, or else idle, or else any."""
        telling = next((s for s in (JobStatus.HELD, JobStatus.IDLE) if self.counts[s]), None)
        return next(row.item for row in self.jobs if telling in (row.kind.status, None))

    @cached_property
    def clusters(self) -> set[int]:
        return {kind.cluster for kind in self._kinds}

    @cached_property
    def has_one_request(self) -> bool:
        return len({kind.request for kind in self._kinds}) == 1

    @property
    def ids(self) -> str:
        lowest = JobId(min(self.clusters), -1, *self.schedds)
        return f"{lowest}.*" if len(self.clusters) == 1 else f"{lowest}…{max(self.clusters)}"

    @property
    def unmade(self) -> int:
        return sum(factory.unmade for factory in self.factories)

    @property
    def schedds(self) -> list[str]:
        return [self.jobs[0].item.id.schedd]


class Batches:
    """Filtering and sorting batch by batch is far quicker than grouping afresh at each key."""

    def __init__(self, every: Sequence[JobRow]) -> None:
        self.every = every

    @cached_property
    def has_dags(self) -> bool:
        return any(map(_DAGMAN, checked(self.every, 1000)))

    @cached_property
    def _parts(self) -> tuple[list[Batch], list[JobRow]]:
        """The batches that no DAG reaches into, and all other jobs."""
        in_dags: set[Hashable] = set()
        if self.has_dags:
            nodes = list(filter(_DAGMAN, checked(self.every, 1000)))
            managers = set(map(_DAGMAN, nodes))
            in_dags = {row.batch for row in nodes}
            in_dags |= {row.batch for row in checked(self.every) if row.id in managers}
        plain = {
            name: Batch(jobs)
            for name, jobs in checked(_by_batch(self.every).items(), 10)
            if len(jobs) > 1 and name not in in_dags
        }
        others = [row for row in checked(self.every, 1000) if row.batch not in plain]
        return list(plain.values()), others

    def rows(
        self,
        kept: Callable[[Sequence[JobRow]], Sequence[JobRow]],
        key: SortKey,
        order: Order,
        factories: Sequence[Factory],
    ) -> tuple[list[Row[Any]], int]:
        """The outermost rows, each placed by its first job, and how many jobs were kept."""

        def in_order(jobs: Sequence[JobRow]) -> Any:
            rows: Any = Leaves(jobs)
            rows.sort(key=key)
            if order.is_descending:
                rows.reverse()
            return rows

        plain, others = self._parts
        groups: list[tuple[list[JobRow], Batch | None]] = [
            (in_order(jobs), batch if len(jobs) == len(batch.jobs) else Batch(jobs))
            for batch in checked(plain, 5)
            if (jobs := kept(batch.jobs))
        ]
        loose = in_order(kept(others))
        count = len(loose) + sum(len(jobs) for jobs, _ in groups)
        groups += [(jobs, None) for jobs in _by_batch(with_dags(loose)).values()]
        groups.sort(key=lambda each: (key(each[0][0]), each[0][0].id), reverse=order.is_descending)
        waiting = {factory.id: factory for factory in factories}
        roots = [row for group in checked(groups) for row in _group_rows(*group, waiting)]
        return roots + [factory_row(factory) for factory in waiting.values()], count


def _by_batch(rows: Sequence[JobRow]) -> dict[Hashable, list[JobRow]]:
    """A job with others under it stands alone."""
    groups: dict[Hashable, list[JobRow]] = defaultdict(list)
    for row in checked(rows, 1000):
        groups[row.id if row.children else row.batch].append(row)
    return groups


def _group_rows(
    jobs: list[JobRow], batch: Batch | None, waiting: dict[JobId, Factory]
) -> Sequence[Row[Any]]:
    """It takes the factories of its clusters out of `waiting`."""
    lead, own = jobs[0], list[Factory]()
    if waiting:
        clusters = batch.clusters if batch else {row.kind.cluster for row in jobs}
        ids = (JobId(cluster, -1, lead.item.id.schedd) for cluster in sorted(clusters))
        own = [waiting.pop(each) for each in ids if each in waiting]
    rows: Sequence[Row[Any]] = [*jobs, *map(factory_row, own)] if own else jobs
    if len(rows) == 1 or lead.children:
        return rows
    if own or batch is None:
        batch = Batch(batch.jobs if batch else jobs, own)
    return [Row(lead.batch, batch, rows, batch.members)]


def factory_row(factory: Factory) -> Row[Factory]:
    return Row(factory.id, factory, members=(factory.id,))


def with_dags(rows: Sequence[JobRow]) -> Sequence[JobRow]:
    nodes: dict[Hashable, list[JobRow]] = defaultdict(list)
    for row in filter(_DAGMAN, checked(rows, 1000)):
        # A DAGMan job is always older than its nodes, so no cycle can hide jobs.
        if (dagman := row.kind.dagman) and dagman < row.item.id:
            nodes[dagman].append(row)
    if not nodes:
        return rows
    managers = {row: nodes[row.id] for row in checked(rows, 1000) if row.id in nodes}
    nested = set[JobRow]().union(*managers.values())

    def with_nodes(manager: JobRow) -> JobRow:
        twin = copy(manager)
        twin.children = tree_of(managers[manager])
        return twin

    def tree_of(some: Iterable[JobRow]) -> list[JobRow]:
        return [with_nodes(row) if row in managers else row for row in some]

    return tree_of(row for row in checked(rows, 1000) if row not in nested)
