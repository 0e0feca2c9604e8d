"""The queue: by batch or flat, with a DAG's nodes under their DAGMan job."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from condor_tui import columns
from condor_tui.views.filters import Filter
from condor_tui.views.jobs import (
    Cells,
    JobRow,
    JobRows,
    by_kind,
    stale_column,
    status_cell,
    status_counts,
    time_in_status,
)
from condor_tui.views.reading import Reading
from condor_tui.views.sheet import Column, Folds, Order, Row, Sheet, sorted_rows
from condor_tui.views.styled import Line, joined
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.model.units import counted
from scheduler_core.pacing import checkpoint

BY_ID = Order("ID")


@dataclass(frozen=True, slots=True)
class Batch:
    #: The one that speaks for the batch: the first that is held, or else idle, or else any.
    first: Job
    ids: str
    counts: Counter[JobStatus]
    unmade: int
    has_one_request: bool

    @property
    def schedds(self) -> list[str]:
        return [self.first.id.schedd]


def _name(job: Job, _: float) -> Line:
    if node := job.dagman and job.ad.string("DAGNodeName"):
        return node
    name = columns.batch_name(job)
    if total := job.ad.integer("DAG_NodesTotal"):
        return [(name, ""), (f" {job.ad.integer('DAG_NodesDone')}/{total} done", "muted")]
    return name


def _size(batch: Batch, _: float) -> Line:
    unmade = f" + {batch.unmade:,} unmade" if batch.unmade else ""
    return [(counted(batch.counts.total(), "job") + unmade, "muted")]


def _request(resource: str) -> Callable[[Job], float]:
    return lambda job: job.ad.number(f"Request{resource}") or 0


def queue_columns(now: float, stale: Collection[str]) -> list[Column]:
    def plain(
        shared: columns.Column[Job], expendable: int, key: Callable[[Job], Any], widest: int = 24
    ) -> Column:
        def of_batch(batch: Batch, now: float) -> str:
            is_common = batch.has_one_request and shared in (columns.CPUS, columns.MEMORY)
            return shared.text(batch.first, now) if is_common else ""

        cell = by_kind({Job: shared.text, Batch: of_batch})
        return Column(shared.title, cell, widest, None, shared.is_number, expendable, key)

    ids: Cells = {
        Job: columns.ID.text,
        Batch: lambda batch, _: [(batch.ids, "strong")],
        Factory: lambda factory, _: str(factory.id),
    }
    owners: Cells = {
        Job: columns.OWNER.text,
        Batch: lambda batch, _: batch.first.owner,
        Factory: lambda factory, _: factory.ad.string("Owner"),
    }
    statuses: Cells = {
        Job: lambda job, _: status_cell(job.status),
        Batch: lambda batch, _: status_counts(batch.counts),
        Factory: lambda factory, _: [("+ paused" if factory.is_paused else "+ factory", "muted")],
    }
    names: Cells = {Job: _name, Batch: lambda batch, _: columns.batch_name(batch.first)}
    commands: Cells = {
        Job: columns.COMMAND.text,
        Batch: _size,
        Factory: lambda factory, _: [(f"{counted(factory.unmade, 'job')} unmade", "muted")],
    }
    return [
        Column("ID", by_kind(ids), 48, sort_key=attrgetter("id")),
        stale_column(stale),
        Column("OWNER", by_kind(owners), 20, 8, sort_key=attrgetter("owner")),
        Column("STATUS", by_kind(statuses), 32, sort_key=attrgetter("status")),
        plain(
            replace(columns.IN_STATUS, text=time_in_status),
            2,
            lambda job: -job.ad.integer("EnteredCurrentStatus"),
        ),
        Column("BATCH", by_kind(names), 32, 16, expendable=1, sort_key=columns.batch_name),
        plain(columns.CPUS, 4, _request("Cpus")),
        plain(columns.MEMORY, 3, _request("Memory")),
        plain(columns.PRIORITY, 8, lambda job: job.ad.integer("JobPrio")),
        plain(columns.SUBMITTED, 9, lambda job: job.ad.integer("QDate")),
        plain(columns.RUN_TIME, 7, lambda job: columns.run_seconds(job, now)),
        plain(columns.NEXT_RUN, 5, lambda job: job.ad.integer("DeferralTime")),
        plain(columns.HOST, 6, lambda job: columns.HOST.text(job, now), 32),
        Column("COMMAND", by_kind(commands), 120, 16, sort_key=attrgetter("command")),
    ]


@dataclass(frozen=True, kw_only=True)
class QueueView:
    is_grouped: bool = True
    order: Order = BY_ID
    filter: Filter = Filter()  # noqa: RUF009  (it is frozen)
    #: The jobs that the pool says meet the filter's constraint.
    matching: Collection[JobId] | None = None
    folds: Folds = Folds()  # noqa: RUF009


class QueueSheets:
    """Makes the queue's sheets, and remembers the sorted rows from one keystroke to the next."""

    def __init__(self) -> None:
        self._job_rows = JobRows()
        self._sorted: dict[str, Sequence[Any]] = {BY_ID.title: ()}

    def _in_order(
        self, rows: Sequence[JobRow], shown: Sequence[Column], order: Order
    ) -> Sequence[JobRow]:
        if self._sorted[BY_ID.title] is not rows:
            self._sorted = {BY_ID.title: rows}
        if order.title not in self._sorted:
            self._sorted[order.title] = sorted_rows(rows, shown, Order(order.title))
        ascending = self._sorted[order.title]
        return ascending[::-1] if order.is_descending else ascending

    def make(self, reading: Reading, view: QueueView) -> Sheet:
        snapshot = reading.snapshot
        shown_columns = queue_columns(snapshot.now, reading.stale_schedds)
        every = self._job_rows.of(snapshot.jobs)
        in_order = self._in_order(every, shown_columns, view.order)
        rows = view.filter.keep(in_order, attrgetter("text"))
        if view.matching is not None:
            rows = [row for row in rows if row.id in view.matching]
        checkpoint()
        # A filter shows jobs, and what a factory has yet to make cannot be tested.
        factories = [] if view.filter else [each for each in snapshot.factories if each.unmade]
        roots: Sequence[Row[Any]]
        roots = _with_dags(rows) if view.is_grouped or view.order.title == "ID" else rows
        roots = _batched(roots, factories) if view.is_grouped else [*roots, *map(_row, factories)]
        checkpoint()
        shown = f"{len(rows):,} of " if view.filter else ""
        unmade = sum(factory.unmade for factory in factories)
        caption = joined([shown + counted(len(every), "job"), f"{unmade:,} unmade" * bool(unmade)])
        return Sheet(shown_columns, roots, view.folds, view.order, _empty(reading, view), caption)


def _empty(reading: Reading, view: QueueView) -> str:
    if view.filter:
        return "No job passes the filter. Esc clears it."
    if not reading.is_complete:
        return "The queue has not been read yet."
    return "The queue is empty. Jobs appear here as they are submitted."


def _row(factory: Factory) -> Row[Factory]:
    return Row(factory.id, factory, members=(factory.id,))


def _with_dags(rows: Sequence[JobRow]) -> Sequence[Row[Job]]:
    nodes: dict[JobId, list[JobRow]] = {}
    for row in filter(attrgetter("dagman"), rows):
        # A DAGMan job is always older than its nodes, so no cycle can hide jobs.
        if row.dagman and row.dagman < row.item.id:
            nodes.setdefault(row.dagman, []).append(row)
    if not nodes:
        return rows
    managers = {row.item.id for row in rows if row.id in nodes}

    def nested(row: JobRow) -> Row[Job]:
        if row.id not in managers:
            return row
        return Row(row.id, row.item, [nested(node) for node in nodes[row.item.id]], row.members)

    nested_ids = {node.id for manager in managers for node in nodes[manager]}
    return [nested(row) for row in rows if row.id not in nested_ids]


def _batched(rows: Sequence[Row[Job]], factories: Sequence[Factory]) -> list[Row[Any]]:
    groups: dict[Hashable, list[Any]] = defaultdict(list)
    for row in rows:
        groups[row.batch if isinstance(row, JobRow) else row.id].append(row)
    waiting = {factory.id: factory for factory in factories}
    roots = []
    for key, jobs in groups.items():
        clusters = {row.id.cluster for row in jobs}
        ids = (JobId(cluster, -1, jobs[0].id.schedd) for cluster in clusters if waiting)
        own = [waiting.pop(each) for each in ids if each in waiting]
        is_alone = len(jobs) == 1 and not own
        if is_alone or not isinstance(jobs[0], JobRow):
            roots += [*jobs, *map(_row, own)]
        else:
            roots.append(_batch_row(key, jobs, clusters, own))
    return roots + [_row(factory) for factory in waiting.values()]


def _batch_row(
    key: Hashable, jobs: list[JobRow], clusters: set[int], factories: list[Factory]
) -> Row[Batch]:
    counts = Counter(map(attrgetter("status"), jobs))
    telling = next((s for s in (JobStatus.HELD, JobStatus.IDLE) if counts[s]), jobs[0].status)
    first = next(row.item for row in jobs if row.status is telling)
    ids = str(JobId(min(clusters), -1, first.id.schedd))
    ids += ".*" if len(clusters) == 1 else f"…{max(clusters)}"
    has_one_request = len(set(map(attrgetter("request"), jobs))) == 1
    batch = Batch(first, ids, counts, sum(factory.unmade for factory in factories), has_one_request)
    children: list[Row[Any]] = [*jobs, *map(_row, factories)]
    return Row(key, batch, children, list(map(attrgetter("id"), children)))
