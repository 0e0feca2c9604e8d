"""Jobs as rows, with what sorting, grouping and searching need read once."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from condor_tui import columns
from condor_tui.views.filters import machine_word
from condor_tui.views.sheet import Column, Row
from condor_tui.views.styled import Line, Span, joined
from scheduler_core.model import Factory, Job, JobId, JobStatus, units
from scheduler_core.pacing import checked

Cells: TypeAlias = Mapping[type, Callable[[Any, float], Line]]

_LOOKS = {
    JobStatus.RUNNING: ("●", "good"),
    JobStatus.TRANSFERRING_OUTPUT: ("»", "good"),
    JobStatus.SUSPENDED: ("‖", "warning"),
    JobStatus.IDLE: ("○", ""),
    JobStatus.HELD: ("■", "warning"),
    JobStatus.COMPLETED: ("✓", "muted"),
    JobStatus.REMOVED: ("✗", "muted"),
    JobStatus.UNKNOWN: ("?", "muted"),
}


@dataclass(slots=True, eq=False)
class JobRow(Row[Job]):
    status: JobStatus = JobStatus.UNKNOWN
    owner: str = ""
    #: Equal for the jobs of one batch. A string, since those remember their hashes.
    batch: str = ""
    #: Equal for jobs that ask for the same CPUs and memory.
    request: str = ""
    dagman: JobId | None = None
    #: What a text filter searches, in lower case.
    text: str = ""

    @classmethod
    def of(cls, job: Job) -> "JobRow":
        status, owner, batch, ad = job.status, job.owner, columns.batch_name(job), job.ad
        detail = ad.string("HoldReason") if status is JobStatus.HELD else ""
        if status.is_on_a_slot and (slot := ad.string("RemoteHost")):
            detail = f"{slot} {machine_word(slot.partition('@')[2] or slot)}"
        node = ad.string("DAGNodeName") if (dagman := job.dagman) else ""
        text = f"{job.id} {owner} {status.label} {batch} {node} {job.command} {detail}".lower()
        key = sys.intern(f"{job.id.schedd}\0{owner}\0{batch}\0{'' if batch else job.id.cluster}")
        request = sys.intern(f"{ad.lookup('requestcpus')}\0{ad.lookup('requestmemory')}")
        return cls(job.id, job, (), (job.id,), status, owner, key, request, dagman, text)


class JobRows:
    """Keeps each job's row for as long as the pool keeps that job unchanged."""

    def __init__(self) -> None:
        self._jobs: Sequence[Job] = ()
        self._rows: Sequence[JobRow] = ()
        self._by_id: dict[JobId, JobRow] = {}

    def of(self, jobs: Sequence[Job]) -> Sequence[JobRow]:
        """In the order of their ids."""
        if jobs is not self._jobs:
            rows = sorted(map(self._row, checked(jobs)), key=lambda row: row.item.id)
            self._jobs, self._rows, self._by_id = jobs, rows, {row.item.id: row for row in rows}
        return self._rows

    def _row(self, job: Job) -> JobRow:
        row = self._by_id.get(job.id)
        if row is None or row.item is not job:
            row = self._by_id[job.id] = JobRow.of(job)
        return row


def status_cell(status: JobStatus) -> list[Span]:
    sign, role = _LOOKS[status]
    return [(f"{sign} {status.label.split()[0]}", role)]


def status_counts(counts: Counter[JobStatus]) -> list[Span]:
    parts = ([(f"{sign} {counts[s]:,}", role)] for s, (sign, role) in _LOOKS.items() if counts[s])
    return joined(parts, " ")


def time_in_status(job: Job, now: float) -> str:
    """Seconds show only for the first minute, so that a steady queue stands still."""
    entered = job.ad.integer("EnteredCurrentStatus")
    seconds = max(0, now - entered)
    return units.duration(seconds if seconds < 60 else seconds // 60 * 60) if entered else ""


def by_kind(cells: Cells) -> Callable[[Any, float], Line]:
    """A cell for a table whose rows are of several kinds. It is blank for the others."""
    return lambda item, now: cell(item, now) if (cell := cells.get(type(item))) else ""


def stale_column(schedds: Collection[str]) -> Column:
    """For jobs, factories, what has a `job`, and groups, which have `schedds`."""

    def cell(item: Any, _: float) -> Line:
        own = getattr(item, "job", item)
        mine = [own.id.schedd] if isinstance(own, Job | Factory) else own.schedds
        return [("stale", "bad")] if any(name in schedds for name in mine) else ""

    return Column("DATA", cell)
