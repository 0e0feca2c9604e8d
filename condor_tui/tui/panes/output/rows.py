"""The end of a job's file, as lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import chop_cells

from condor_tui.columns.column import Column
from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.job_log.tail import FileTail
from scheduler_core.model import Job, JobStatus, units
from scheduler_core.model.job import Universe
from scheduler_core.pools import Pool, PoolError
from scheduler_core.pools.pool import NotWritten, Stream
from scheduler_core.support.cancel import cancellable

_MOST_LINES = 10_000
_UNLIMITED = 10**6


@dataclass(frozen=True)
class Output:
    #: The lines, each with its offset in the file, which stays the same as the file grows.
    lines: Sequence[tuple[int, str]] = ()
    #: Where the file comes from, and notes on it, such as its size.
    about: str = ""
    #: Why there is nothing, or nothing new.
    problem: str = ""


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
        is_cut = follower.is_cut or len(self._lines) == _MOST_LINES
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
    pieces = pieces[follower.is_cut and len(pieces) > 1 :][-_MOST_LINES:]
    end = follower.dropped + len(follower.kept.removesuffix(b"\n")) + 1
    place, lines = end - sum(map(len, pieces)) - len(pieces), []
    for piece in cancellable(pieces):
        # A progress bar draws over itself, so only its last state is worth seeing.
        text = piece.rstrip(b"\r").rpartition(b"\r")[2].decode("utf-8-sig", "replace")
        lines.append((place, escape_controls(text.expandtabs())))
        place += len(piece) + 1
    return lines


def _highlighted(text: str, words: Sequence[str]) -> Line:
    if not words:
        return text
    parts = re.split(f"({'|'.join(map(re.escape, words))})", text, flags=re.IGNORECASE)
    return [(part, "key" if i % 2 else "") for i, part in enumerate(parts)]


def _wrapped(text: str, width: int) -> Iterator[str]:
    """Wrap a line, in blocks that can be cancelled, since one line may be the whole file."""
    if len(text) * (1 if text.isascii() else 2) <= width:
        yield text
        return
    for start in cancellable(range(0, len(text), 100 * width), 1):
        yield from chop_cells(text[start : start + 100 * width], width)


def output_table(output: Output, wanted: Filter, *, width: int, left: int | None) -> TableData:
    """`left` is how far the table is scrolled sideways; None wraps the lines."""
    lines = wanted.keep(output.lines, lambda line: line[1].lower())
    rows = [
        Row((place, part), piece)
        for place, text in cancellable(lines)
        for part, piece in enumerate(_wrapped(text, width) if left is None else [text])
    ]
    shown = slice(left or 0, (left or 0) + width + 1)
    total = units.pluralize(len(output.lines), "line")
    column = Column("LINE", lambda text, _: _highlighted(text[shown], wanted.words), _UNLIMITED, 1)
    return TableData(
        [column],
        rows,
        empty="No line has that text. Esc clears the search." if output.lines else output.problem,
        caption=f"{len(lines):,} of {total}" if wanted else total,
    )
