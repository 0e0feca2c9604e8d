"""The queue's tree: jobs in batches, and a DAG's nodes under their DAGMan job."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeAlias

from condor_tui.columns.jobs import ID
from condor_tui.tui.data.job_rows import JobRow, Parts, SharedCells
from condor_tui.tui.data.table.table_data import Leaves, Row, SortOrder
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.support.cancel import cancellable

SortKey: TypeAlias = Callable[[JobRow], Any]
Keep: TypeAlias = Callable[[Parts], Parts]
BY_ID = SortOrder(ID.title)
_SHARED, _ID, _DAGMAN = attrgetter("shared"), attrgetter("id"), attrgetter("shared.dagman")
_STEP = 1000


class _Ids(Sequence[Any]):
    """The ids of rows, without a copy of a long list."""

    def __init__(self, rows: Sequence[Row[Any]]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: int | slice) -> Any:
        return self._rows[at].id if isinstance(at, int) else list(map(_ID, self._rows[at]))

    def __iter__(self) -> Iterator[Any]:
        return map(_ID, self._rows)

    def __contains__(self, row_id: object) -> bool:
        return row_id in iter(self)


class Batch:
    """Jobs that fold into one row. Totals are lazy, since few batches are ever on the screen."""

    def __init__(
        self, jobs: Sequence[JobRow], split: Collection[int], factories: Sequence[Factory] = ()
    ) -> None:
        """`split` has the clusters whose jobs are in several batches."""
        self.jobs, self.factories, self._split = jobs, factories, split

    @cached_property
    def _shared_counts(self) -> Counter[SharedCells]:
        return Counter(map(_SHARED, self.jobs))

    @cached_property
    def counts(self) -> Counter[JobStatus]:
        counts = Counter[JobStatus]()
        for shared, count in self._shared_counts.items():
            counts[shared.status] += count
        return counts

    @cached_property
    def first(self) -> Job:
        """The job that represents the batch: the first held one, or else idle, or else any."""
        status = next((s for s in (JobStatus.HELD, JobStatus.IDLE) if self.counts[s]), None)
        return next(row.item for row in self.jobs if status in (row.shared.status, None))

    @cached_property
    def clusters(self) -> set[int]:
        return {shared.cluster for shared in self._shared_counts}

    @cached_property
    def has_one_request(self) -> bool:
        return len({shared.request for shared in self._shared_counts}) == 1

    @cached_property
    def ids(self) -> str:
        lowest = JobId(min(self.clusters), -1, *self.schedds)
        if len(self.clusters) > 1:
            return f"{lowest}…{max(self.clusters)}"
        if lowest.cluster not in self._split:
            return f"{lowest}.*"
        procs = [row.item.id.proc for row in self.jobs]
        return f"{lowest}.{min(procs)}…{max(procs)}"

    @property
    def unmade(self) -> int:
        return sum(factory.unmade for factory in self.factories)

    @property
    def schedds(self) -> list[str]:
        return [self.jobs[0].item.id.schedd]


class Batches:
    """The queue in batches. Sorting and filtering each is far quicker than grouping again."""

    def __init__(self, every: Sequence[JobRow]) -> None:
        self.every = every
        self._sorted: dict[str, list[Sequence[JobRow]]] = {}

    @cached_property
    def has_dags(self) -> bool:
        return any(map(_DAGMAN, cancellable(self.every, _STEP)))

    @cached_property
    def _split(self) -> set[int]:
        distinct = set(map(_SHARED, cancellable(self.every, _STEP)))
        clusters = Counter(cluster for cluster, _ in {(s.cluster, s.batch) for s in distinct})
        return {cluster for cluster, batches in clusters.items() if batches > 1}

    @cached_property
    def _parts(self) -> tuple[list[Batch], list[JobRow]]:
        """The batches that no DAG reaches into, and all other jobs."""
        in_dags: set[Hashable] = set()
        if self.has_dags:
            nodes = list(filter(_DAGMAN, cancellable(self.every, _STEP)))
            managers = set(map(_DAGMAN, nodes))
            in_dags = {row.batch for row in nodes}
            in_dags |= {row.batch for row in cancellable(self.every) if row.id in managers}
        plain = {
            name: Batch(jobs, self._split)
            for name, jobs in cancellable(_by_batch(self.every).items(), 10)
            if len(jobs) > 1 and name not in in_dags
        }
        others = [row for row in cancellable(self.every, _STEP) if row.batch not in plain]
        return list(plain.values()), others

    def _in_order(self, key: SortKey, title: str) -> list[Sequence[JobRow]]:
        """The jobs of each plain batch, and lastly the others."""
        if title not in self._sorted:
            plain, others = self._parts
            parts = [*(batch.jobs for batch in plain), others]
            if title != BY_ID.title:
                parts = [sorted(part, key=key) for part in cancellable(parts, 5)]
            self._sorted[title] = parts
        return self._sorted[title]

    def rows(
        self, keep: Keep, key: SortKey, order: SortOrder, factories: Sequence[Factory]
    ) -> tuple[list[Row[Any]], int]:
        """The outermost rows, each placed by its first job, and how many jobs were kept."""
        parts = keep(self._in_order(key, order.title))
        if order.is_descending:
            parts = [part[::-1] for part in cancellable(parts, 10)]
        *kept, loose = parts
        groups = [
            (jobs, batch if len(jobs) == len(batch.jobs) else Batch(jobs, self._split))
            for jobs, batch in zip(kept, self._parts[0], strict=True)
            if jobs
        ]
        for jobs in _by_batch(with_dags(loose)).values():
            groups.append((jobs, Batch(jobs, self._split)))
        groups.sort(key=lambda each: (key(each[0][0]), each[0][0].id), reverse=order.is_descending)
        waiting = {factory.id: factory for factory in factories}
        roots = [row for group in cancellable(groups) for row in self._rows_of(*group, waiting)]
        return [*roots, *map(factory_row, waiting.values())], sum(map(len, kept), len(loose))

    def _rows_of(
        self, jobs: Sequence[JobRow], batch: Batch, waiting: dict[JobId, Factory]
    ) -> Sequence[Row[Any]]:
        """The outermost rows for a batch. Its clusters' factories are taken out of `waiting`."""
        lead, rows = jobs[0], Leaves(jobs)
        if waiting:
            ids = (JobId(cluster, -1, *batch.schedds) for cluster in sorted(batch.clusters))
            if own := [waiting.pop(each) for each in ids if each in waiting]:
                batch = Batch(batch.jobs, self._split, own)
                rows += map(factory_row, own)
        stands_alone = len(rows) == 1 or lead.children
        return rows if stands_alone else [Row(lead.batch, batch, rows, _Ids(rows))]


def _by_batch(rows: Sequence[JobRow]) -> dict[Hashable, list[JobRow]]:
    """Group rows by batch. A job with others under it is a group by itself."""
    groups: dict[Hashable, list[JobRow]] = defaultdict(list)
    for row in cancellable(rows, _STEP):
        groups[row.id if row.children else row.batch].append(row)
    return groups


def factory_row(factory: Factory) -> Row[Factory]:
    return Row(factory.id, factory, members=(factory.id,))


def with_dags(rows: Sequence[JobRow]) -> Sequence[JobRow]:
    nodes: dict[Hashable, list[JobRow]] = defaultdict(list)
    for row in filter(_DAGMAN, cancellable(rows, _STEP)):
        # A DAGMan job is always older than its nodes, so no cycle can hide jobs.
        if (dagman := row.shared.dagman) and dagman < row.item.id:
            nodes[dagman].append(row)
    if not nodes:
        return rows
    managers = {row: nodes[row.id] for row in cancellable(rows, _STEP) if row.id in nodes}
    nested = set[JobRow]().union(*managers.values())

    def with_nodes(manager: JobRow) -> JobRow:
        parent = copy(manager)
        parent.children = tree_of(managers[manager])
        return parent

    def tree_of(some: Iterable[JobRow]) -> list[JobRow]:
        return [with_nodes(row) if row in managers else row for row in some]

    return tree_of(row for row in cancellable(rows, _STEP) if row not in nested)
