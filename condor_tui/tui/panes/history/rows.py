"""Finished jobs, with how they ended and what they used."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from condor_tui.columns import jobs_and_slots
from condor_tui.columns.column import Column
from condor_tui.columns.history import HISTORY_COLUMNS, RESOURCES, ResourceUse, exit_text
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, sorted_rows
from scheduler_core.job_log.timeline_entries import EntryKind, last_change
from scheduler_core.model import Job, JobStatus, units
from scheduler_core.support.cancel import cancellable

NEWEST_FIRST = SortOrder("ENDED", is_descending=True)
MOST_JOBS = 1000
_EXPENDABLE = {"STATUS": 7, "SUBMITTED": 6, "COMMAND": 5, "BATCH": 4, "DISK": 3, "RUN TIME": 2}
# Usage is rounded up, and sampled, so a little over is no excess.
_EXCESS = 1.05


def _outcome(job: Job) -> tuple[str, str, str]:
    """A word, a sign and a role."""
    if job.status is not JobStatus.COMPLETED:
        return job.status.label, "–", "muted"
    kind, _ = last_change(job) or (None, "")
    return ("failed", "✗", "bad") if kind is EntryKind.FAILED else ("succeeded", "✓", "good")


def _exit(job: Job, _: float) -> Line:
    word, sign, role = _outcome(job)
    return [(f"{sign} {exit_text(job) or word}", role)]


def _use(resource: str, job: Job, _: float) -> Line:
    use = ResourceUse.of(job, resource)
    if (use.share or 0) > _EXCESS:
        return [(f"! {use}", "warning")]
    used, slash, requested = str(use).partition("/")
    return [(used, ""), (slash + requested, "muted")]


def _share(resource: str, job: Job) -> float:
    return -1 if (share := ResourceUse.of(job, resource).share) is None else share


_CELLS: dict[str, Callable[[Job, float], Line]] = {
    "EXIT": _exit,
    **{title: partial(_use, resource) for title, resource in RESOURCES.items()},
}
_SORT_KEYS: dict[str, Callable[[Job], Any]] = {
    "ID": attrgetter("id"),
    "OWNER": attrgetter("owner"),
    "STATUS": attrgetter("status"),
    "EXIT": lambda job: (_outcome(job)[0], exit_text(job).zfill(12)),
    "SUBMITTED": lambda job: job.ad.integer("QDate"),
    "ENDED": lambda job: job.ad.integer("EnteredCurrentStatus"),
    "RUN TIME": lambda job: jobs_and_slots.run_seconds(job, 0),
    **{title: partial(_share, resource) for title, resource in RESOURCES.items()},
    "BATCH": jobs_and_slots.batch_name,
    "COMMAND": attrgetter("command"),
}
_COLUMNS = [
    Column(
        shared.title,
        _CELLS.get(shared.title, shared.text),
        widest=80 if shared.title == "COMMAND" else 32,
        narrowest=12 if shared.title in ("COMMAND", "BATCH") else None,
        is_numeric=shared.is_numeric,
        expendable=_EXPENDABLE.get(shared.title, 0),
        sort_key=_SORT_KEYS[shared.title],
    )
    for shared in HISTORY_COLUMNS
]


def _text(job: Job) -> str:
    words = (job.id, job.owner, job.status.label, _outcome(job)[0], exit_text(job), job.command)
    return f"{' '.join(map(str, words))} {jobs_and_slots.batch_name(job)} {_machine(job)}".lower()


def _machine(job: Job) -> str:
    return job.ad.string("LastRemoteHost").rpartition("@")[2]


def history_table(jobs: Sequence[Job], order: SortOrder, wanted: Filter, empty: str) -> TableData:
    shown = wanted.keep(jobs, _text)
    rows = [Row(job.id, job, members=(job.id,)) for job in cancellable(shown)]
    failed = sum(_outcome(job)[0] == "failed" for job in cancellable(shown))
    total = "the last " * (len(jobs) >= MOST_JOBS) + units.pluralize(len(jobs), "job")
    caption: list[Line] = [
        f"{len(shown):,} of {total}" if wanted.words else total,
        [(f"✗ {failed:,} failed", "bad")] if failed else "",
    ]
    return TableData(
        _COLUMNS,
        sorted_rows(rows, _COLUMNS, order),
        order=order,
        empty=empty or ("No job passes the filter. Esc clears it." if wanted else _NONE_YET),
        caption=joined(caption),
    )


_NONE_YET = "No job has finished yet. Jobs come here when they leave the queue."


def _share_line(name: str, use: ResourceUse) -> Line:
    if use.used is None:
        return [(f"{name} not measured", "muted")]
    if use.share is None:
        return [(f"{name} ", "muted"), (use.amount(use.used), "")]
    return [(f"{name} ", "muted"), *bar(use.share, 1, 8), (f" {use.share:.0%}", "")]


def ending_lines(job: Job) -> list[Line]:
    _, sign, role = _outcome(job)
    kind, how = last_change(job) or (job.status.label, "")
    ending = [(f"{sign} {kind}", role), (f": {how}" if how else "", "")]
    runs = job.ad.integer("NumJobStarts")
    place = f"on {_machine(job)}" if _machine(job) else ""
    facts = [place, units.pluralize(runs, "run") if runs != 1 else ""]
    shares = [
        _share_line(title.lower(), ResourceUse.of(job, each)) for title, each in RESOURCES.items()
    ]
    return [
        joined([[(str(job.id), "key")], ending, *facts]),
        joined([[("Used:", "muted")], *shares], "  "),
        joined([jobs_and_slots.batch_name(job), [(job.command, "muted")]]),
    ]
