"""The end of a job's file, as lines."""

from collections.abc import Sequence

from condor_tui.common.safe_text import escape_controls
from condor_tui.tui.data.table.text_lines import MOST_LINES, Output
from scheduler_core.job_log.tail import FileTail
from scheduler_core.model import Job, JobStatus, units
from scheduler_core.model.job import Universe
from scheduler_core.pools import Pool, PoolError
from scheduler_core.pools.pool import NotWritten, Stream
from scheduler_core.support.cancel import cancellable


class OutputReader:
    def __init__(self, pool: Pool, stream: Stream) -> None:
        self._follower = FileTail(pool, stream)
        self._kept = b""
        self._lines: Sequence[tuple[int, str]] = ()

    def read(self, job: Job) -> Output:
        follower, problem = self._follower, ""
        try:
            follower.catch_up(job)
        except NotWritten as error:
            problem = f"{error}.{_when_it_comes(job)}"
        except PoolError as error:
            problem = f"{error}."
        if follower.kept is not self._kept:
            self._kept, self._lines = follower.kept, _lines_of(follower)
        if not (problem or self._lines):
            empty = f"It is empty.{_when_it_comes(job)}"
            problem = "It has no event of this job." if follower.stream is Stream.LOG else empty
        return Output(self._lines, self._about(), problem[:1].upper() + problem[1:])

    def _about(self) -> str:
        follower = self._follower
        is_cut = follower.is_cut or len(self._lines) == MOST_LINES
        notes = (
            "" if follower.size is None else units.size(follower.size),
            "this job's events" * (follower.stream is Stream.LOG and bool(self._lines)),
            "its end only" * is_cut,
            "binary" * (b"\0" in follower.kept),
            follower.place,
        )
        return " · ".join(filter(None, notes))


def _when_it_comes(job: Job) -> str:
    if job.status.is_finished:
        return ""
    if job.ad.integer("JobUniverse") == Universe.GRID:
        return " The job runs elsewhere, and its output comes back only when it ends."
    return " The job is waiting to start." if job.status is JobStatus.IDLE else ""


def _lines_of(follower: FileTail) -> list[tuple[int, str]]:
    pieces = follower.kept.removesuffix(b"\n").split(b"\n") if follower.kept else []
    # Drop the first line of a cut file, since its start may be missing.
    pieces = pieces[follower.is_cut and len(pieces) > 1 :][-MOST_LINES:]
    end = follower.dropped + len(follower.kept.removesuffix(b"\n")) + 1
    place, lines = end - sum(map(len, pieces)) - len(pieces), []
    for piece in cancellable(pieces):
        # A progress bar draws over itself, so only its last state is worth seeing.
        text = piece.rstrip(b"\r").rpartition(b"\r")[2].decode("utf-8-sig", "replace")
        lines.append((place, escape_controls(text.expandtabs())))
        place += len(piece) + 1
    return lines
