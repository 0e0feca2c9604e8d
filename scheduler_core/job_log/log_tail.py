"""Following daemons' logs through their rotations: one log, or all that tell of a job."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import itemgetter

from scheduler_core.job_log.log_search import LogLine, LogSearch, StarterFilter, job_pattern
from scheduler_core.model import Job, JobId, JobRef, Slot
from scheduler_core.model.daemon_log import CutRequest, LogCut, LogFiles, LogId, LogKind
from scheduler_core.model.slot import startd_of
from scheduler_core.model.units import natural_order
from scheduler_core.pools.pool import NotWritten, Pool, PoolError, Unreachable
from scheduler_core.support.poller import at_once
from scheduler_core.support.throttle import Throttle

GAP = "[Lines may be missing here: the log was emptied, or rotated too often, between two reads.]"
_MOST_STARTERS = 4
_MOST_LINES_OF_JOB = 5000
_STARTED_ON = re.compile(r"Started shadow for job \S+ on (\S+) |match \((\S+) .* switching to job")
_TIME = re.compile(r"(\d\d/\d\d)/(\d\d) (\d\d:\d\d:\d\d)")


def log_throttle() -> Throttle:
    """A daemon does nothing else while it sends its whole log, so the rests are long."""
    return Throttle(20, shortest=2, longest=60)


class LogTail:
    """Gives the last `most` lines that a search finds in one log, and then each new one."""

    def __init__(self, pool: Pool, log: LogId, search: LogSearch, most: int) -> None:
        self._pool, self.log, self._search, self._most = pool, log, search, most
        self._files: LogFiles | None = None
        self._mark: str | None = None
        self._request, self._starters = search.request(most), None
        if log.kind is LogKind.STARTER and search.job:
            self._request = CutRequest(wanted=[job_pattern(search.job)], by_starter=True)
            self._starters = StarterFilter(search.job)
        #: What went wrong in the last read, which may have given lines all the same.
        self.problem: PoolError | None = None
        #: Whether the first read left out earlier lines.
        self.is_cut = False

    @property
    def has_given_up(self) -> bool:
        """A denial does not pass by itself, and each try would add to the daemon's log."""
        return not isinstance(self.problem, NotWritten | Unreachable | None)

    def read(self) -> list[LogLine]:
        if self.has_given_up:
            return []
        try:
            files = self._files = self._files or self._pool.open_log(self.log)
            self.log = files.log
            lines = self._read(files)
            self.problem = Unreachable(files.outage) if files.outage else None
        except PoolError as error:
            lines, self.problem = [], error
        if isinstance(self.problem, Unreachable):  # The daemon may come back at another address.
            self._files = None
        return lines

    def _read(self, files: LogFiles) -> list[LogLine]:
        is_first = self._mark is None
        request = (
            self._request if is_first else replace(self._request, after=self._mark or "", most=0)
        )
        cuts = list(self._newest_first(files, request))
        has_gap = bool(request.after) and not cuts[-1].has_mark
        if has_gap:
            # Only a rotation leads back to unread lines. What lies before a truncation was read.
            cuts = cuts[: len(list(takewhile(lambda cut: cut.rotation, cuts))) + 1]
        self._mark = next((cut.mark for cut in cuts if cut.mark), request.after)
        lines = [
            LogLine(self.log, (cut.fingerprint, number), text)
            for cut in reversed(cuts)
            for number, text in cut.lines
        ]
        if self._starters:
            lines = list(self._starters(lines))
        if is_first:
            self.is_cut = cuts[-1].has_more or len(lines) >= self._most
            return lines[-self._most :]
        if has_gap and self._mark != request.after:
            lines.insert(0, LogLine(self.log, (self._mark, 0), GAP))
        return lines

    def _newest_first(self, files: LogFiles, request: CutRequest) -> Iterator[LogCut]:
        seen, count = set(), 0
        for cut in files.cuts(request):
            if cut.fingerprint in seen:  # The log was rotated between two fetches.
                continue
            yield cut
            seen.add(cut.fingerprint)
            count += len(cut.lines)
            # A daemon logs each request for a file that is not there, so we ask only with reason.
            has_reason = cut.rotation or request.after or self._search
            if cut.has_mark or 0 < request.most <= count or not has_reason:
                return


class LogFollower:
    """Follows some logs, and gives their lines in the order of time.

    A starter's log with no slot stands for those of the slots that the search's job has run on:
    on the machine that it names, or on any.
    """

    def __init__(
        self,
        pool: Pool,
        logs: Sequence[LogId],
        search: LogSearch,
        most: int,
        job: Job | None = None,
    ) -> None:
        self._pool, self._search, self._most = pool, search, most
        self._kinds = {log.kind for log in logs}
        sought = [log for log in logs if log.kind is LogKind.STARTER and not log.slot]
        self._sought = sought[0] if sought else None
        self._tails = [self._tail(log) for log in logs if log is not self._sought]
        self._last_slot = (
            job.ad.string("RemoteHost") or job.ad.string("LastRemoteHost") if job else ""
        )
        self._slots: set[str] = set()
        if search.job and self._sought and LogKind.SCHEDD not in self._kinds:
            # Only the schedd's log tells of the slots before the last one.
            self._tails.append(self._tail(LogId(LogKind.SCHEDD, search.job.schedd)))
        self._is_first = True
        #: Whether earlier lines, or earlier starters, were left out.
        self.is_cut = False

    def _tail(self, log: LogId) -> LogTail:
        if job := self._search.job:
            # A job has few lines, and each may be needed to find its starters.
            most = max(self._most, _MOST_LINES_OF_JOB)
            return LogTail(self._pool, log._replace(job=_number(job)), LogSearch(job=job), most)
        return LogTail(self._pool, log, self._search, self._most)

    @property
    def problems(self) -> list[PoolError]:
        problems = [tail.problem for tail in self._tails if tail.problem]
        if self._kinds == {LogKind.STARTER} and self._sought:
            if self._slots:
                return [tail.problem for tail in self._tails[1:] if tail.problem]
            where = self._sought.name or "any slot"
            return problems or [
                NotWritten(f"job {self._search.job} is not known to have run on {where}")
            ]
        return problems

    @property
    def has_given_up(self) -> bool:
        return all(tail.has_given_up for tail in self._tails)

    @property
    def caveat(self) -> str:
        job, own = self._search.job, {LogKind.SCHEDD, LogKind.SHADOW}
        is_ambiguous = job and job.schedd and not self._kinds <= own
        return f"another schedd's {_number(job)} would match too" if job and is_ambiguous else ""

    def read(self) -> list[LogLine]:
        batches = at_once(LogTail.read, self._tails)
        if self._sought:
            new = self._new_starters(batches)
            self._tails += new
            batches += at_once(LogTail.read, new)
        merged = heapq.merge(*map(_with_times, batches), key=itemgetter(0))
        lines = [line for _, line in merged if line.log.kind in self._kinds]
        if self._search.job:
            lines = list(filter(self._search.admits, lines))
        if self._is_first:
            self.is_cut |= len(lines) > self._most or any(tail.is_cut for tail in self._tails)
            self._is_first, lines = False, lines[-self._most :]
        return lines

    def _new_starters(self, batches: Iterable[Sequence[LogLine]]) -> list[LogTail]:
        starts = (_STARTED_ON.search(line.text) for lines in batches for line in lines)
        slots = [*(found[1] or found[2] for found in starts if found), self._last_slot]
        if self._sought and self._sought.name:
            slots = [slot for slot in slots if startd_of(slot) == self._sought.name]
        newest = list(dict.fromkeys(filter(None, reversed(slots))))
        self.is_cut |= len(newest) > _MOST_STARTERS
        new = [slot for slot in newest[:_MOST_STARTERS] if slot not in self._slots]
        self._slots.update(new)
        return [self._tail(starter_log(slot)) for slot in new]


def _number(job: JobId | JobRef) -> str:
    return f"{job.cluster}.{job.proc or 0}"


def _with_times(lines: Iterable[LogLine]) -> Iterator[tuple[str, LogLine]]:
    """A line with no time of its own has that of the one before."""
    time = ""
    for line in lines:
        if found := _TIME.match(line.text):
            time = found[2] + found[1] + found[3]
        yield time, line


def has_many_logs(pool: Pool) -> bool:
    """The embedded pool has one log, whichever is asked for, and a dump has none."""
    return pool.info.kind == "live HTCondor"


def job_logs(schedd: str, *, is_typed: bool = False) -> list[LogId]:
    kinds = (LogKind.SCHEDD, LogKind.SHADOW)
    return [*(LogId(kind, schedd, is_typed=is_typed) for kind in kinds), LogId(LogKind.STARTER)]


def starter_log(slot: str) -> LogId:
    return LogId(LogKind.STARTER, startd_of(slot), slot.partition("@")[0])


def starter_logs(slots: Iterable[Slot], startd: str) -> list[LogId]:
    """Those of a startd's slots. Where none has been cut, that of the first dynamic slot."""
    own = [slot for slot in slots if slot.startd == startd]
    names = [slot.name for slot in own if not slot.is_partitionable]
    names = names or [slot.name.replace("@", "_1@", 1) for slot in own]
    return [starter_log(name) for name in sorted(names, key=natural_order)]
