"""The queue: by batch or flat, with a DAG's nodes under their DAGMan job."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from condor_tui.columns import jobs as job_columns
from condor_tui.columns.column import Cell, Column, ad_string, by_kind, member
from condor_tui.columns.jobs import batch_name, run_seconds, status_counts
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data import job_rows
from condor_tui.tui.data.job_rows import JobRow, JobRows, Parts, with_stale_schedds
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.export import items_of
from condor_tui.tui.data.table.table_data import Leaves, Row, SortOrder, TableData, TableRequest
from condor_tui.tui.panes.queue import batches
from condor_tui.tui.panes.queue.batches import BY_ID, Batch, Batches, Keep, SortKey
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import checkpoint, yielding

_ON_A_SLOT = frozenset(status for status in JobStatus if status.is_on_a_slot)
# Taking in a refresh costs about 2 ms for each thousand jobs.
_LONG_QUEUE = 5_000


def _name(job: Job, _: float) -> Line:
    if node := job.dagman and job.ad.string("DAGNodeName"):
        return node
    name = batch_name(job)
    if total := job.ad.integer("DAG_NodesTotal"):
        return [(name, ""), (f" {job.ad.integer('DAG_NodesDone')}/{total} done", "muted")]
    return name


def _size(batch: Batch, _: float) -> Line:
    unmade = f" + {batch.unmade:,} unmade" if batch.unmade else ""
    return [(pluralize(batch.counts.total(), "job") + unmade, "muted")]


def _factory_status(factory: Factory, _: float) -> Line:
    return [("+ paused" if factory.is_paused else "+ factory", "muted")]


def _unmade(factory: Factory, _: float) -> Line:
    return [(f"{pluralize(factory.unmade, 'job')} unmade", "muted")]


def _grouped(column: Column[Job], batch: Cell | None = None, factory: Cell | None = None) -> Column:
    """Give a column of jobs its cells for the rows of batches and factories."""
    return replace(column, cell=by_kind({Job: column.cell, Batch: batch, Factory: factory}))


def _request(column: Column[Job]) -> Column:
    return _grouped(
        column, lambda batch, now: column.cell(batch.first, now) if batch.has_one_request else ""
    )


_RUN_TIME = _grouped(job_columns.RUN_TIME)
_COLUMNS = (
    _grouped(job_columns.ID, lambda batch, _: [(batch.ids, "strong")], job_columns.ID.cell),
    _grouped(job_columns.OWNER, member("first.owner"), ad_string("Owner")),
    _grouped(job_columns.STATUS, lambda batch, _: status_counts(batch.counts), _factory_status),
    _grouped(job_columns.IN_STATUS),
    _grouped(replace(job_columns.BATCH, cell=_name), lambda batch, _: batch_name(batch.first)),
    _request(job_columns.CPUS),
    _request(job_columns.MEMORY),
    _grouped(job_columns.PRIORITY),
    _grouped(job_columns.SUBMITTED),
    _RUN_TIME,
    _grouped(job_columns.NEXT_RUN),
    _grouped(job_columns.SLOT),
    _grouped(job_columns.COMMAND, _size, _unmade),
)


def queue_columns(now: float, stale: Collection[str]) -> list[Column]:
    run_time = replace(_RUN_TIME, sort_key=lambda job: run_seconds(job, now))
    return with_stale_schedds([run_time if each is _RUN_TIME else each for each in _COLUMNS], stale)


class _Queue:
    """A snapshot's jobs, with the results of sorting and filtering them so far."""

    def __init__(self, jobs: Sequence[Job], rows: Sequence[JobRow]) -> None:
        self.jobs, self.rows = jobs, rows
        self.batches, self.filter = Batches(rows), job_rows.IncrementalFilter()
        self.is_read_ahead = False
        self._sorted: dict[str, Parts] = {BY_ID.title: [rows]}

    def flat(self, keep: Keep, key: SortKey, order: SortOrder) -> tuple[list[Row[Any]], int]:
        title = order.title
        if title not in self._sorted:
            self._sorted[title] = [sorted(self.rows, key=key)]
        rows: Any = Leaves(*keep(self._sorted[title]))
        if order.is_descending:
            rows.reverse()
        is_nested = title == BY_ID.title and self.batches.has_dags
        return [*batches.with_dags(rows)] if is_nested else rows, len(rows)


class QueueTables:
    """Makes the queue's tables, and remembers what it can from one keystroke to the next."""

    def __init__(self) -> None:
        self._job_rows = JobRows()
        #: The queue of the last finished table, and the newest, whose table may be cancelled.
        self._last = self._newest = _Queue((), ())

    def read_ahead(self, now: float) -> None:
        """Read ahead what filtering and sorting need. It may run beside `make`."""
        if (queue := self._last).is_read_ahead:
            return
        keys = list(_sort_keys(queue_columns(now, ())).values())
        unread = [row for row in yielding(queue.rows, 1000) if not row.keys]
        for row in yielding(unread, 50):
            row.read_text()
        for row in yielding(unread, 20):
            row.keyed_at, row.keys = now, tuple([key(row.item) for key in keys])
        queue.is_read_ahead = True

    def lags_behind(self, pool_state: PoolState) -> bool:
        return self._last.jobs is not pool_state.snapshot.jobs

    def make(
        self,
        pool_state: PoolState,
        request: TableRequest,
        *,
        is_grouped: bool = True,
        may_lag: bool = False,
    ) -> TableData:
        """Make the table. `may_lag` reuses the last table's jobs in a long queue, for speed."""
        wanted, folds, order = request
        snapshot = pool_state.snapshot
        lags = may_lag and len(self._last.rows) >= _LONG_QUEUE
        if not lags and snapshot.jobs is not self._newest.jobs:
            self._newest = _Queue(snapshot.jobs, self._job_rows.of(snapshot.jobs))
        queue = self._last if lags else self._newest
        columns = queue_columns(snapshot.now, pool_state.stale_schedds)
        key = _row_key(columns, order.title, snapshot.now)
        factories = [
            factory
            for factory in wanted.keep(snapshot.factories, _factory_text)
            if factory.unmade and wanted.admits(factory.id)
        ]
        keep = partial(queue.filter.kept, words=wanted.words, ids=wanted.job_ids)
        if is_grouped:
            roots, count = queue.batches.rows(keep, key, order, factories)
        else:
            roots, count = queue.flat(keep, key, order)
            roots += map(batches.factory_row, factories)
        checkpoint()
        self._last = queue
        shown = (f"{count:,} of " if wanted else "") + pluralize(len(queue.rows), "job")
        unmade = sum(factory.unmade for factory in factories)
        caption = joined([shown, f"{unmade:,} unmade" * bool(unmade)])
        empty = "No job passes the filter. Esc clears it."
        if not wanted:
            history = f"{key_for('pane.history')} lists the jobs that have finished"
            empty = f"The queue is empty. Submit with `condor-tui submit FILE`; {history}."
        # A factory's row, and that of a DAGMan job, are made anew each time.
        find = None if factories or queue.batches.has_dags else partial(_row_by_id, queue.rows)
        return TableData(columns, roots, folds, order, empty, caption, find, items_of(Job))


def _factory_text(factory: Factory) -> str:
    """What a text filter searches: the words that its jobs will have, apart from their status."""
    job = Job(factory.id, factory.ad)
    state = "paused factory" if factory.is_paused else "factory"
    return f"{factory.id} {job.owner} {state} {batch_name(job)} {job.command}".lower()


def _row_by_id(rows: Sequence[JobRow], row_id: Hashable) -> JobRow | None:
    at = bisect_left(rows, row_id, key=attrgetter("id")) if isinstance(row_id, JobId) else len(rows)
    return rows[at] if at < len(rows) and rows[at].id == row_id else None


def _sort_keys(columns: Sequence[Column]) -> dict[str, Callable[[Job], Any]]:
    return {column.title: column.sort_key for column in columns if column.sort_key}


def _row_key(columns: Sequence[Column], title: str, now: float) -> SortKey:
    """The sort key of a row, taken from the keys that were read ahead if it has them."""
    keys = _sort_keys(columns)
    at, read = list(keys).index(title), keys[title]

    def run_time(row: JobRow) -> Any:
        if not row.keys:
            return read(row.item)
        if row.shared.status in _ON_A_SLOT:
            return row.keys[at] + now - row.keyed_at
        return row.keys[at]

    if title == _RUN_TIME.title:
        return run_time
    return lambda row: row.keys[at] if row.keys else read(row.item)
