"""A forecast as text: its tables, and each basis once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from condor_tui.cli.output.fixes import paragraph
from condor_tui.cli.output.streams import print_line, print_note, print_table
from condor_tui.columns.column import Column, member
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.queue_forecast import JobForecast, QueueForecast
from scheduler_core.recording.moment import local_time

_BETWEEN_CLAUSES = "; "


class ForecastRow(NamedTuple):
    times: JobForecast
    owner: str
    batch: str
    #: The size of the batch, if the row is for its last job.
    jobs: int | None = None


def _phrase(estimate: Estimate | None, now: float) -> str:
    return estimate.phrase(now) if estimate else "not known"


def _count(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def _columns(forecast: QueueForecast) -> list[Column[ForecastRow]]:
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


def _shared_clauses(bases: Iterable[str]) -> str:
    """Those with which they all begin."""
    places = zip(*(each.split(_BETWEEN_CLAUSES) for each in bases), strict=False)
    shared = takewhile(lambda clauses: len(set(clauses)) == 1, places)
    return _BETWEEN_CLAUSES.join(clauses[0] for clauses in shared)


def print_forecast(
    found: QueueForecast, jobs: Sequence[ForecastRow], batches: Sequence[ForecastRow]
) -> None:
    if not (rows := [*jobs, *batches]):
        print_line("No job is idle.")
        return
    print_note(f"Counted from {local_time(found.now)}. Each range is from p10 to p90.")
    lead = _shared_clauses({row.times.basis for row in rows if row.times.start})
    notes, numbers = dict[str, int](), dict[str, str]()
    for basis in dict.fromkeys(row.times.basis for row in rows):
        own = basis.removeprefix(lead).removeprefix(_BETWEEN_CLAUSES)
        numbers[basis] = f"[{notes.setdefault(own, len(notes) + 1)}]" if own else ""
    note = Column[ForecastRow]("NOTE", lambda row, _: numbers[row.times.basis])
    job_id, *others = _columns(found)
    for title, some in ((job_id.title, jobs), ("LAST JOB", batches)):
        if some:
            print_table([replace(job_id, title=title), *others, note], some, found.now)
            print_line()
    if lead:
        paragraph(f"Basis: {lead}.", "")
    for own, number in notes.items():
        paragraph(f"{own[0].upper()}{own[1:]}.", f"[{number}] ")
