"""The commands that look ahead: forecast and replay."""

import shutil
from collections.abc import Callable, Sequence

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.fixes import paragraph
from condor_tui.cli.output.forecast import ForecastRow, print_forecast
from condor_tui.cli.output.progress import show_share
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_line,
    report,
)
from condor_tui.columns.impacts import replay_lines, replay_period
from condor_tui.common.parse_input import typed_settings
from condor_tui.common.styled_text import plain
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.forecast.queue_forecast import QueueForecast
from scheduler_core.forecast.replay.results import UserResult
from scheduler_core.forecast.simulation import Answer, Progress
from scheduler_core.model import JobId
from scheduler_core.operations.lookup import one_job
from scheduler_core.pools import BadRequest

_RESULT_KEYS = (
    "name",
    "jobs",
    "core_hours",
    "median_wait",
    "p90_wait",
    "not_started",
    "median_wait_range",
)


def _with_progress_bar(work: Callable[[Progress], Answer]) -> Answer:
    show_share(0, 1)
    return work(show_share)


@collector_paused()
def forecast(run: Invocation) -> ExitStatus:
    named = _named_jobs(run)
    found = run.look_ahead.forecast(_with_progress_bar)
    jobs = [] if run.args.batches else [_job_row(found, each) for each in named or found.idle]
    if run.args.json:
        print_json(list(map(_encoded, _batch_rows(found, named) if run.args.batches else jobs)))
    else:
        batches = [each for each in _batch_rows(found, named) if each.jobs != 1 or not jobs]
        print_forecast(found, jobs, batches)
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


def _encoded_result(result: UserResult) -> dict[str, object]:
    return {key: getattr(result, key) for key in _RESULT_KEYS}


@collector_paused()
def replay(run: Invocation) -> ExitStatus:
    settings = typed_settings(run.args.set)
    found = run.look_ahead.replay(*run.period, settings, _with_progress_bar)
    if run.args.json:
        results = {"actual": found.actual, "unchanged": found.unchanged, "changed": found.changed}
        print_json(
            {"headline": found.headline, "since": int(found.since), "until": int(found.until)}
            | {name: list(map(_encoded_result, users)) for name, users in results.items()}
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
