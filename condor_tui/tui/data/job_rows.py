"""Jobs as rows, with what sorting, grouping and searching need read once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from operator import attrgetter, le
from typing import Any, NamedTuple, TypeAlias

from condor_tui.columns.column import Column, with_stale_column
from condor_tui.columns.jobs import batch_name
from condor_tui.tui.data.table.filters import machine_word
from condor_tui.tui.data.table.table_data import Row
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.model.slot import startd_of
from scheduler_core.support.cancel import cancellable

_NAMING = ("owner", "user", "jobstatus", "jobbatchname", "dagnodename", "dagmanjobid")
_REQUESTS = ("requestcpus", "requestmemory")
_SHARED_ATTRIBUTES = (*_NAMING, *_REQUESTS)
_ID = attrgetter("id")
#: Lists of jobs that are filtered separately, such as one for each batch.
Parts: TypeAlias = Sequence[Sequence["JobRow"]]
_STEP = 1000
_MOST_REMEMBERED = 20
_MOST_ROWS_PER_JOB = 1.1


@dataclass(frozen=True, slots=True, eq=False)
class SharedCells:
    """What many jobs of a cluster share, so that it is read, and summed up, once for them all."""

    cluster: int
    status: JobStatus
    owner: str
    #: Equal for the jobs of one batch. A string, since those remember their hashes.
    batch: str
    #: Equal for jobs that ask for the same CPUs and memory.
    request: object
    dagman: JobId | None
    #: What a text filter finds in each of the jobs.
    words: str

    @classmethod
    def of(cls, job: Job) -> "SharedCells":
        status, owner, name, dagman = job.status, job.owner, batch_name(job), job.dagman
        batch = f"{job.id.schedd}\0{owner}\0{name}\0{'' if name else job.id.cluster}"
        words = f"{owner} {status.label} {name} {job.ad.string('DAGNodeName') if dagman else ''}"
        request = job.ad.lookup_all(_REQUESTS)
        return cls(job.id.cluster, status, owner, batch, request, dagman, words)


class JobRow(Row[Job]):
    __slots__ = ("batch", "keyed_at", "keys", "shared", "text")

    def __init__(self, job: Job, shared: SharedCells) -> None:
        self.id, self.item, self.children, self.members = job.id, job, (), (job.id,)
        self.shared, self.batch = shared, shared.batch
        #: What a text filter searches; empty until `read_text` is called.
        self.text = ""
        #: The job's key for each sortable column, once read ahead, and the pool's time then.
        self.keys: tuple[Any, ...] = ()
        self.keyed_at = 0.0

    def read_text(self) -> str:
        """What a text filter searches, in lower case."""
        job, status = self.item, self.shared.status
        detail = job.ad.string("HoldReason") if status is JobStatus.HELD else ""
        if status.is_on_a_slot and (slot := job.ad.string("RemoteHost")):
            detail = f"{slot} {machine_word(startd_of(slot))}"
        self.text = f"{job.id} {self.shared.words} {job.command} {detail}".lower()
        return self.text


class JobRows:
    """Keeps each job's row for as long as the pool keeps that job unchanged."""

    def __init__(self) -> None:
        #: Rows by the `id()` of their job, which the row keeps alive.
        self._known: dict[int, JobRow] = {}

    def of(self, jobs: Sequence[Job]) -> Sequence[JobRow]:
        """A row for each job, in the order of their ids."""
        find, cache = self._known.get, dict[object, SharedCells]()
        found = zip(map(find, map(id, jobs)), cancellable(jobs, 200), strict=True)
        rows = [row or self._new(job, cache) for row, job in found]
        if not all(starmap(le, pairwise(map(_ID, cancellable(rows, _STEP))))):
            rows.sort(key=_ID)
        # Making the index anew costs more than all the rest, so a few old rows may stay in it.
        if len(self._known) > len(rows) * _MOST_ROWS_PER_JOB:
            self._known = {id(row.item): row for row in cancellable(rows, _STEP)}
        return rows

    def _new(self, job: Job, cache: dict[object, SharedCells]) -> JobRow:
        sameness = job.id.cluster, job.id.schedd, job.ad.lookup_all(_SHARED_ATTRIBUTES)
        if (shared := cache.get(sameness)) is None:
            shared = SharedCells.of(job)
            # Share only literals, since an expression may have another value in each job.
            if all(expr.literal is not None for expr in filter(None, map(job.ad.lookup, _NAMING))):
                cache[sameness] = shared
        # Store the row at once, so that a cancelled pass does not lose it.
        row = self._known[id(job)] = JobRow(job, shared)
        return row


class _FilterStep(NamedTuple):
    words: Collection[str]
    parts: Parts

    def covers(self, words: Collection[str]) -> bool:
        """Whether this step kept every job that has `words`."""
        return all(any(ours in word for word in words) for ours in self.words)


class IncrementalFilter:
    """Filters jobs as a word is typed: each keystroke searches only what the last one left."""

    def __init__(self) -> None:
        #: The steps so far: all the jobs, then ever fewer of them.
        self._steps = [_FilterStep((), ())]

    def kept(self, parts: Parts, words: Collection[str], ids: Collection[JobId] | None) -> Parts:
        """The jobs that have all the words and, if `ids` are given, are among those."""
        steps = self._steps if self._steps[0].parts is parts else [_FilterStep((), parts)]
        steps = [step for step in steps[:_MOST_REMEMBERED] if step.covers(words)]
        parts = steps[-1].parts
        new_words = [word for word in words if word not in steps[-1].words]
        for word in new_words:
            parts = [
                [row for row in _paced(part) if word in (row.text or row.read_text())]
                for part in cancellable(parts, 10)
            ]
        self._steps = [*steps, _FilterStep(words, parts)] if new_words else steps
        if ids is None:
            return parts
        return [[row for row in _paced(part) if row.id in ids] for part in cancellable(parts, 10)]


def _paced(rows: Sequence[JobRow]) -> Iterable[JobRow]:
    return rows if len(rows) <= _STEP else cancellable(rows, _STEP)


def with_stale_schedds(columns: Sequence[Column], schedds: Collection[str]) -> list[Column]:
    """Mark the rows of these schedds. An item is a job or factory, or has a `job` or `schedds`."""

    def is_stale(item: Any) -> bool:
        own = getattr(item, "job", item)
        mine = [own.id.schedd] if isinstance(own, Job | Factory) else own.schedds
        return any(name in schedds for name in mine)

    return with_stale_column(columns, is_stale)
