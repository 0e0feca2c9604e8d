"""The queue: by batch or flat, with a DAG's nodes under their DAGMan job."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

from condor_tui import columns
from condor_tui.keymap import key_for
from condor_tui.views.batches import BY_ID, Batch, Batches, Keep, SortKey, factory_row, with_dags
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
from condor_tui.views.narrowing import Narrowing, Parts
from condor_tui.views.reading import Reading
from condor_tui.views.sheet import Column, Folds, Leaves, Order, Row, Sheet
from condor_tui.views.styled import Line, joined
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.model.units import counted
from scheduler_core.pacing import checkpoint, giving_way

_ON_A_SLOT = frozenset(status for status in JobStatus if status.is_on_a_slot)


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
        Column(BY_ID.title, by_kind(ids), 48, sort_key=attrgetter("id")),
        stale_column(stale),
        Column("OWNER", by_kind(owners), 20, 8, sort_key=attrgetter("owner")),
        Column("STATUS", by_kind(statuses), 32, sort_key=attrgetter("status")),
        plain(
            replace(columns.IN_STATUS, text=time_in_status),
            2,
            # Python compares floats far sooner than ints of this size.
            lambda job: -float(job.ad.integer("EnteredCurrentStatus")),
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
    """Makes the queue's sheets, and remembers what it can from one keystroke to the next."""

    def __init__(self) -> None:
        self._job_rows = JobRows()
        self._batches = Batches(())
        self._sorted: dict[str, Parts] = {}
        self._narrowing = Narrowing()
        self._ready: Batches | None = None

    def get_ready(self, now: float) -> None:
        """Read ahead what filtering and sorting need. It may run beside `make`."""
        if (batches := self._batches) is self._ready:
            return
        keys = [column.sort_key or _no_key for column in queue_columns(now, ())]
        unread = [row for row in giving_way(batches.every, 1000) if not row.keys]
        for row in giving_way(unread, 50):
            row.read_text()
        for row in giving_way(unread, 20):
            row.keyed_at, row.keys = now, tuple([key(row.item) for key in keys])
        self._ready = batches

    def make(self, reading: Reading, view: QueueView) -> Sheet:
        snapshot = reading.snapshot
        if (every := self._job_rows.of(snapshot.jobs)) is not self._batches.every:
            self._batches, self._sorted = Batches(every), {BY_ID.title: [every]}
        shown_columns = queue_columns(snapshot.now, reading.stale_schedds)
        key = _sort_key(shown_columns, view.order.title, snapshot.now)
        # A filter shows jobs, and what a factory has yet to make cannot be tested.
        factories = [] if view.filter else [each for each in snapshot.factories if each.unmade]
        keep = partial(self._narrowing.kept, words=view.filter.words, ids=view.matching)
        if view.is_grouped:
            roots, count = self._batches.rows(keep, key, view.order, factories)
        else:
            roots, count = self._flat(keep, key, view.order)
            roots += map(factory_row, factories)
        checkpoint()
        shown = f"{count:,} of " if view.filter else ""
        unmade = sum(factory.unmade for factory in factories)
        caption = joined([shown + counted(len(every), "job"), f"{unmade:,} unmade" * bool(unmade)])
        # A factory's row, and that of a DAGMan job, are made anew each time.
        find = None if factories or self._batches.has_dags else partial(_row_by_id, every)
        return Sheet(shown_columns, roots, view.folds, view.order, _empty(view), caption, find)

    def _flat(self, keep: Keep, key: SortKey, order: Order) -> tuple[list[Row[Any]], int]:
        title = order.title
        if title not in self._sorted:
            self._sorted[title] = [sorted(self._batches.every, key=key)]
        rows: Any = Leaves(*keep(self._sorted[title]))
        if order.is_descending:
            rows.reverse()
        is_nested = title == BY_ID.title and self._batches.has_dags
        return [*with_dags(rows)] if is_nested else rows, len(rows)


def _row_by_id(rows: Sequence[JobRow], row_id: Hashable) -> JobRow | None:
    at = bisect_left(rows, row_id, key=attrgetter("id")) if isinstance(row_id, JobId) else len(rows)
    return rows[at] if at < len(rows) and rows[at].id == row_id else None


def _no_key(_: Job) -> None:
    return None


def _sort_key(shown: Sequence[Column], title: str, now: float) -> SortKey:
    at = [column.title for column in shown].index(title)
    read = shown[at].sort_key or _no_key

    def run_time(row: JobRow) -> Any:
        if not row.keys:
            return read(row.item)
        return row.keys[at] + (now - row.keyed_at) * (row.kind.status in _ON_A_SLOT)

    if title == columns.RUN_TIME.title:
        return run_time
    return lambda row: row.keys[at] if row.keys else read(row.item)


def _empty(view: QueueView) -> str:
    if view.filter:
        return "No job passes the filter. Esc clears it."
    return (
        "The queue is empty. Submit with `condor-tui submit FILE`; "
        f"{key_for('pane.history')} lists the jobs that have finished."
    )
