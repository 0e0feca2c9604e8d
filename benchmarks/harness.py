"""Timing a process, and one row of the report."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

CONDOR_TUI = [sys.executable, "-m", "condor_tui"]

_MOST_TURNS, _SECONDS_FOR_TURNS = 5, 10


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Row:
    """Ours beside HTCondor's. Less is better, and the ratio is the peer's figure over ours."""

    work: str
    unit: str
    ours: float
    peer: float
    target: float

    def __str__(self) -> str:
        ratio = self.peer / self.ours
        figures = _figure(self.ours, self.unit), _figure(self.peer, self.unit)
        target = _verdict(f"{self.target:g}×", is_met=ratio >= self.target)
        return _line(self.work, *figures, f"{ratio:.1f}×", target)


@dataclass(frozen=True)
class Bounded:
    """A figure of ours that may be at most so many times another."""

    work: str
    unit: str
    ours: float
    base: float
    base_name: str
    most: float | None = 1

    def __str__(self) -> str:
        ratio = self.ours / self.base
        figures = _figure(self.ours, self.unit), f"{_figure(self.base, self.unit)} {self.base_name}"
        target = "none"
        if self.most is not None:
            target = _verdict(f"at most {self.most:g}×", is_met=ratio <= self.most)
        return _line(self.work, *figures, f"{ratio:.2f}×", target)


@dataclass(frozen=True)
class Figure:
    """One with nothing beside it, but perhaps a limit."""

    work: str
    unit: str
    ours: float
    most: float | None = None

    def __str__(self) -> str:
        target = "none"
        if self.most is not None:
            target = _verdict(f"at most {self.most:g} {self.unit}", is_met=self.ours <= self.most)
        return _line(self.work, _figure(self.ours, self.unit), "", "", target)


def _figure(value: float, unit: str) -> str:
    places = 2 if unit == "s" and value < 100 else 1 if 0 < value < 100 else 0
    return f"{value:,.{places}f} {unit}"


def _verdict(target: str, *, is_met: bool) -> str:
    return f"{target}, {'met' if is_met else 'MISSED'}"


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def measure(
    command: list[str], env: dict[str, str] | None = None, may_end_with: int = 0
) -> Measured:
    """Run a whole process. It must succeed, or else answer and end with that status."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        environment = os.environ | (env or {})
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        has_answered = os.fstat(output.fileno()).st_size
        if process.returncode and not (process.returncode == may_end_with and has_answered):
            errors.seek(0)
            raise SystemExit(f"{command} ended with {process.returncode}:\n{errors.read()}")
        output.seek(0)
        return Measured(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()
        )


def in_turns(*runs: Callable[[], Measured]) -> list[Measured]:
    """The median of each, by its time. They take turns, and more of them if they are short."""
    began, turns = time.monotonic(), list[list[Measured]]()
    while len(turns) % 2 == 0 or (
        len(turns) < _MOST_TURNS and time.monotonic() - began < _SECONDS_FOR_TURNS
    ):
        turns.append([run() for run in runs])
    by_run = zip(*turns, strict=True)
    return [sorted(each, key=lambda one: one.seconds)[len(turns) // 2] for each in by_run]


def agree(what: str, ours: object, peers: object) -> None:
    """A figure means nothing unless both sides did the same work."""
    if ours != peers:
        raise SystemExit(
            f"the answers differ on {what}: ours {ours!r:.300}, HTCondor's {peers!r:.300}"
        )
