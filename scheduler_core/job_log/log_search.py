"""Which lines of a daemon's log are errors, have some words, or are about a job.

The patterns are for a line in lower case, and mean the same to awk and to Python.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler_core.model import JobId, JobRef
from scheduler_core.model.daemon_log import CutRequest, LogId

_ERROR = (
    "(^|[^a-z_])(errors?|failed|failures?|fatal|denied|exception|died|stack dump|timed out"
    "|can't|cannot|couldn't|could not|unable to)([^a-z_]|$)"
)
#: Said in the normal course of things, or caused by our own look for a rotated log.
_HARMLESS = (
    " 0 (failed|errors)|assuming (final_update|absent)|to read update ad|[)] error file: "
    "|siocethtool|safely ignore|handle_fetch_log: can't open"
)
_PID = re.compile(r"\(pid:(\d+)\)")


class LogLine(NamedTuple):
    log: LogId
    #: The file's fingerprint, and the line's number in it.
    place: tuple[str, int]
    text: str

    @property
    def is_error(self) -> bool:
        lower = self.text.lower()
        return bool(re.search(_ERROR, lower)) and not re.search(_HARMLESS, lower)


@dataclass(frozen=True, kw_only=True)
class LogSearch:
    #: In lower case. A line must have them all.
    words: Sequence[str] = ()
    only_errors: bool = False
    job: JobId | JobRef | None = None

    def __bool__(self) -> bool:
        return bool(self.words or self.only_errors or self.job)

    def request(self, most: int) -> CutRequest:
        wanted = [*map(_literal, self.words), *[_ERROR] * self.only_errors]
        if self.job:
            wanted.append(job_pattern(self.job))
        return CutRequest(wanted=wanted, unwanted=_HARMLESS * self.only_errors, most=most)

    def admits(self, line: LogLine) -> bool:
        """Whether the line has the words, and is an error if only those are wanted."""
        has_words = all(word in line.text.lower() for word in self.words)
        return has_words and (line.is_error or not self.only_errors)


def _literal(word: str) -> str:
    def pattern(letter: str) -> str:
        if not letter.isascii():  # awk reads bytes, and lowers only ASCII.
            return f"({letter}|{letter.upper()})"
        return "\\" * (letter in r"\.^$*+?(){}[]|") + letter.replace("\n", " ")

    return "".join(map(pattern, word))


def job_pattern(job: JobId | JobRef, before: str = "(^|[^0-9a-z./:-]|[^0-9]:)") -> str:
    """The job's id, but not as part of a longer number, an address, a time, or so many seconds."""
    proc, padded = ("[0-9]+",) * 2 if job.proc is None else (job.proc, f"{job.proc:05}")
    after = "($|[^0-9a-z.% ]|[.]($|[^0-9])| ($|[^s]|s[^e]|se[^c]))"
    return f"{before}{job.cluster}[.]{proc}{after}|request {job.cluster:05}[.]{padded}:"


@dataclass
class _Run:
    """What one starter wrote. Its lines wait until one of them names the job."""

    waiting: list[LogLine] = field(default_factory=list)
    is_wanted: bool = False


class StarterFilter:
    """Keeps all that a job's starters wrote, in a log that one job after another has used."""

    def __init__(self, job: JobId | JobRef) -> None:
        # A number that only looks like the id would bring in the whole run of another job.
        self._names_job = re.compile(job_pattern(job, before=r"(job |id:? |\()")).search
        self._newest = self._run = _Run()
        self._by_pid: dict[str, _Run] = {}

    def __call__(self, lines: Iterable[LogLine]) -> Iterator[LogLine]:
        for line in lines:
            if line.text.endswith("*****"):  # The banner's top comes before its starter is known.
                continue
            run = self._run_of(line.text)
            run.waiting.append(line)
            run.is_wanted = run.is_wanted or bool(self._names_job(line.text.lower()))
            if run.is_wanted:
                yield from run.waiting
                run.waiting.clear()

    def _run_of(self, text: str) -> _Run:
        """A line with no pid goes with the one before, and an unknown pid is a starter's child."""
        pid = found[1] if (found := _PID.search(text)) else ""
        if "STARTING UP" in text:
            # Only a few starters overlap, and a pid is used again in time.
            self._by_pid = dict(list(self._by_pid.items())[-20:])
            self._run = self._newest = self._by_pid[pid] = _Run()
        elif pid:
            self._run = self._by_pid.setdefault(pid, self._newest)
        return self._run
