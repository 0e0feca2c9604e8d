"""The Queue's column of forecasts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from condor_tui.columns.column import Column, TimeField
from condor_tui.common.styled_text import Line
from condor_tui.tui.data.kept_forecast import KeptForecast
from condor_tui.tui.data.table.table_data import Leaves, Row, SortOrder, TableData
from condor_tui.tui.panes.queue.batches import Batch
from scheduler_core.model import Job, JobStatus
from scheduler_core.support.cancel import cancellable

if TYPE_CHECKING:
    from scheduler_core.forecast.estimate import Estimate
    from scheduler_core.forecast.queue_forecast import JobForecast

TITLE, _PLACE_AFTER = "LIKELY START", "FOR"


def with_likely_start(
    table_data: TableData, forecast: KeptForecast | None, order: SortOrder
) -> TableData:
    """Add the column, and sort by it if `order` names it."""
    starts, columns = _LikelyStarts(forecast, table_data.roots), list(table_data.columns)
    columns.insert([each.title for each in columns].index(_PLACE_AFTER) + 1, starts.column)
    if order.title != TITLE:
        table_data.columns = columns
        return table_data
    roots = starts.in_order(table_data.roots, is_descending=order.is_descending)
    return replace(table_data, columns=columns, roots=roots, order=order)


class _LikelyStarts:
    def __init__(self, forecast: KeptForecast | None, roots: Sequence[Row[Any]]) -> None:
        self._forecast = forecast
        self._of_batches: dict[Batch, JobForecast | None] = {}
        for row in cancellable(roots if forecast else (), 5):
            if forecast and isinstance(batch := row.item, Batch):
                idle = (job.item for job in batch.jobs if job.shared.status is JobStatus.IDLE)
                self._of_batches[batch] = forecast.of_batch(idle, batch.first)

    @property
    def column(self) -> Column:
        def field(name: str) -> TimeField:
            return TimeField(lambda job, _: getattr(self._start(job), name, None))

        fields = {f"start_{name}": field(name) for name in ("p10", "p50", "p90")}
        return Column(TITLE, self._cell, sort_key=self._start, fields=fields, is_usual=False)

    def _times(self, item: object) -> "JobForecast | None":
        if isinstance(item, Batch):
            return self._of_batches.get(item)
        return self._forecast.of(item) if self._forecast and isinstance(item, Job) else None

    def _start(self, item: object) -> "Estimate | None":
        if self._forecast and isinstance(item, Job):
            return self._forecast.start_of(item)
        return times.start if (times := self._times(item)) else None

    def _cell(self, item: object, now: float) -> Line:
        is_idle = isinstance(item, Job) and item.status is JobStatus.IDLE
        if not (is_idle or (isinstance(item, Batch) and item.counts[JobStatus.IDLE])):
            return ""
        times = self._times(item)
        if times and times.start and times.start.p90 >= now:
            return times.start.phrase(now)
        return [("not known" if times and not times.start else "…", "muted")]

    def in_order(self, rows: Sequence[Row[Any]], *, is_descending: bool) -> list[Row[Any]]:
        """Rows with no forecast go last in either direction."""
        keyed, last = list[tuple[int, Row[Any]]](), list[Row[Any]]()
        for row in cancellable(rows, 20):
            if row.children:
                children = self.in_order(row.children, is_descending=is_descending)
                row = Row(row.id, row.item, children, row.members)
            if start := self._start(row.item):
                keyed.append((start.p50, row))
            else:
                last.append(row)
        keyed.sort(key=lambda pair: pair[0], reverse=is_descending)
        ordered = [row for _, row in keyed] + last
        return Leaves(ordered) if isinstance(rows, Leaves) else ordered
