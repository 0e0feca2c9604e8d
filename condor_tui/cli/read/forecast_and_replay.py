"""The commands that look ahead: forecast and replay."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.fixes import paragraph
from condor_tui.cli.output.progress import show_share
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_line,
    print_note,
    print_table,
    report,
)
from condor_tui.columns.column import Column
from condor_tui.columns.forecast import ForecastRow, forecast_columns
from condor_tui.columns.impacts import replay_lines, replay_period
from condor_tui.common.parse_input import typed_settings
from condor_tui.common.styled_text import plain
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.forecast.queue_forecast import QueueForecast
from scheduler_core.forecast.simulation import Answer, Progress
from scheduler_core.model import JobId
from scheduler_core.operations.lookup import one_job
from scheduler_core.pools import BadRequest
from scheduler_core.recording.moment import local_time

_BETWEEN_CLAUSES = "; "


def _with_progress_bar(work: Callable[[Progress], Answer]) -> Answer:
    show_share(0, 1)
    return work(show_share)


@collector_paused()
def forecast(run: Invocation) -> ExitStatus:
    named = _named_jobs(run)
    found = run.look_ahead.forecast(_with_progress_bar)
    if run.args.batches:
        _print(run, found, [], _batch_rows(found, named))
    else:
        jobs = [_job_row(found, each) for each in named or found.idle]
        batches = [] if run.args.json else _batch_rows(found, named)
        _print(run, found, jobs, [each for each in batches if each.jobs != 1])
    return report(found.sources)


def _named_jobs(run: Invocation) -> list[JobId]:
    ids = list[JobId]()
    for ref in dict.fromkeys(run.refs or ()):
        listing = run.pool.jobs([ref], whole=False)
        one_job(ref, listing)  # It refuses an id that is unknown, or is on several schedds.
        ids += sorted(job.id for job in listing.jobs)
    return list(dict.fromkeys(ids))


def _job_row(found: QueueForecast, job_id: JobId) -> ForecastRow:
    if (times := found.of(job_id)) is None:
        raise BadRequest(f"job {job_id} has just left the queue")
    return ForecastRow(times, found.jobs[job_id].owner, found.jobs[job_id].batch)


def _batch_rows(found: QueueForecast, named: Sequence[JobId]) -> list[ForecastRow]:
    wanted = {(job.owner, job.batch) for job in filter(None, map(found.jobs.get, named))}
    return [
        ForecastRow(each.last, each.owner, each.batch, each.jobs)
        for each in found.batches()
        if not named or (each.owner, each.batch) in wanted
    ]


def _encoded(row: ForecastRow) -> dict[str, object]:
    job, ahead, start, finish, basis = row.times
    return (
        {"job": str(job), "owner": row.owner, "batch": row.batch, "ahead": ahead}
        | {"start": start and start._asdict(), "finish": finish and finish._asdict()}
        | {"basis": basis}
        | ({"jobs": row.jobs} if row.jobs else {})
    )


def _shared_clauses(bases: Iterable[str]) -> str:
    """Those with which they all begin."""
    places = zip(*(each.split(_BETWEEN_CLAUSES) for each in bases), strict=False)
    shared = takewhile(lambda clauses: len(set(clauses)) == 1, places)
    return _BETWEEN_CLAUSES.join(clauses[0] for clauses in shared)


def _print(
    run: Invocation, found: QueueForecast, jobs: list[ForecastRow], batches: list[ForecastRow]
) -> None:
    rows = [*jobs, *batches]
    if run.args.json:
        print_json(list(map(_encoded, rows)))
        return
    if not rows:
        print_line("No batch has an idle job." if run.args.batches else "No job is idle.")
        return
    print_note(f"Counted from {local_time(found.now)}. Each range is from p10 to p90.")
    lead = _shared_clauses({row.times.basis for row in rows if row.times.start})
    notes, numbers = dict[str, int](), dict[str, str]()
    for basis in dict.fromkeys(row.times.basis for row in rows):
        own = basis.removeprefix(lead).removeprefix(_BETWEEN_CLAUSES)
        numbers[basis] = f"[{notes.setdefault(own, len(notes) + 1)}]" if own else ""
    note = Column[ForecastRow]("NOTE", lambda row, _: numbers[row.times.basis])
    job_id, *others = forecast_columns(found)
    for title, some in ((job_id.title, jobs), ("LAST JOB", batches)):
        if some:
            print_table([replace(job_id, title=title), *others, note], some, found.now)
            print_line()
    if lead:
        paragraph(f"Basis: {lead}.", "")
    for own, number in notes.items():
        paragraph(f"{own[0].upper()}{own[1:]}.", f"[{number}] ")


@collector_paused()
def replay(run: Invocation) -> ExitStatus:
    settings = typed_settings(run.args.set)
    found = run.look_ahead.replay(*run.period, settings, _with_progress_bar)
    if run.args.json:
        results = {"actual": found.actual, "unchanged": found.unchanged, "changed": found.changed}
        print_json(
            {"headline": found.headline, "since": int(found.since), "until": int(found.until)}
            | {name: [each._asdict() for each in users] for name, users in results.items()}
            | {"notes": found.notes}
        )
        return report(found.sources)
    paragraph(found.headline, "")
    print_line(replay_period(found))
    for line in replay_lines(found, min(100, shutil.get_terminal_size().columns)):
        print_line(plain(line).rstrip())
    print_line()
    for note in found.notes:
        paragraph(note, "- ")
    return report(found.sources)
