"""The columns of the `forecast` command."""

from typing import NamedTuple

from condor_tui.columns.column import Column, member
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.queue_forecast import JobForecast, QueueForecast

UNKNOWN = "not known"


class ForecastRow(NamedTuple):
    times: JobForecast
    owner: str
    batch: str
    #: The size of the batch, if the row is for its last job.
    jobs: int | None = None


def _phrase(estimate: Estimate | None, now: float) -> str:
    return estimate.phrase(now) if estimate else UNKNOWN


def _count(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def forecast_columns(forecast: QueueForecast) -> list[Column[ForecastRow]]:
    def start(row: ForecastRow, now: float) -> str:
        has_started = row.times.start and not (row.jobs or forecast.jobs[row.times.job].is_idle)
        return "has started" if has_started else _phrase(row.times.start, now)

    return [
        Column("ID", lambda row, _: str(row.times.job)),
        Column("OWNER", member("owner")),
        Column("BATCH", member("batch")),
        Column("JOBS", lambda row, _: _count(row.jobs), is_numeric=True),
        Column("AHEAD", lambda row, _: _count(row.times.ahead), is_numeric=True),
        Column("START", start),
        Column("FINISH", lambda row, now: _phrase(row.times.finish, now)),
    ]
