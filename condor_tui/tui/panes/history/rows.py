"""Finished jobs, with how they ended and what they used."""

from collections.abc import Sequence

from condor_tui.columns.history import HISTORY_COLUMNS, ResourceUse, exit_text, outcome_of
from condor_tui.columns.jobs import batch_name
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData
from scheduler_core.job_log.timeline_entries import last_change
from scheduler_core.model import Job, units
from scheduler_core.support.cancel import cancellable

NEWEST_FIRST = SortOrder("ENDED", is_descending=True)
MOST_JOBS = 1000
_NONE_YET = "No job has finished yet. Jobs come here when they leave the queue."


def _text(job: Job) -> str:
    words = (job.id, job.owner, job.status.label, outcome_of(job)[0], exit_text(job), job.command)
    return f"{' '.join(map(str, words))} {batch_name(job)} {_machine(job)}".lower()


def _machine(job: Job) -> str:
    return job.ad.string("LastRemoteHost").rpartition("@")[2]


def history_table(jobs: Sequence[Job], order: SortOrder, wanted: Filter, empty: str) -> TableData:
    shown = wanted.keep(jobs, _text)
    rows = [Row(job.id, job, members=(job.id,)) for job in cancellable(shown)]
    failed = sum(outcome_of(job)[0] == "failed" for job in cancellable(shown))
    total = "the last " * (len(jobs) >= MOST_JOBS) + units.pluralize(len(jobs), "job")
    caption: list[Line] = [
        f"{len(shown):,} of {total}" if wanted.words else total,
        [(f"✗ {failed:,} failed", "bad")] if failed else "",
    ]
    return TableData(
        HISTORY_COLUMNS,
        order.sorted(rows, HISTORY_COLUMNS),
        order=order,
        empty=empty or ("No job passes the filter. Esc clears it." if wanted else _NONE_YET),
        caption=joined(caption),
    )


def _share_line(use: ResourceUse) -> Line:
    name = use.resource.lower()
    if use.used is None:
        return [(f"{name} not measured", "muted")]
    if use.share is None:
        return [(f"{name} ", "muted"), (use.amount(use.used), "")]
    return [(f"{name} ", "muted"), *bar(use.share, 1, 8), (f" {use.share:.0%}", "")]


def ending_lines(job: Job) -> list[Line]:
    _, sign, role = outcome_of(job)
    kind, how = last_change(job) or (job.status.label, "")
    ending = [(f"{sign} {kind}", role), (f": {how}" if how else "", "")]
    runs = job.ad.integer("NumJobStarts")
    place = f"on {_machine(job)}" if _machine(job) else ""
    facts = [place, units.pluralize(runs, "run") if runs != 1 else ""]
    shares = [_share_line(ResourceUse.of(job, each)) for each in ("Cpus", "Memory", "Disk")]
    return [
        joined([[(str(job.id), "key")], ending, *facts]),
        joined([[("Used:", "muted")], *shares], "  "),
        joined([batch_name(job), [(job.command, "muted")]]),
    ]
