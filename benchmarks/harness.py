"""Timing a process, and one row of the report."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

CONDOR_TUI = [sys.executable, "-m", "condor_tui"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Row:
    """Less is better. The ratio is the peer's figure over ours."""

    work: str
    unit: str
    ours: float
    peer: float
    target: float

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    def __str__(self) -> str:
        verdict = "met" if self.ratio >= self.target else "MISSED"
        cells = [_figure(self.ours, self.unit), _figure(self.peer, self.unit)]
        cells += [f"{self.ratio:.1f}×", f"{self.target:g}×, {verdict}"]
        return f"| {self.work} | {' | '.join(cells)} |"


@dataclass(frozen=True)
class Growth:
    """Our figure for a larger job, over our figure for a smaller."""

    work: str
    unit: str
    before: float
    after: float
    most: float

    def __str__(self) -> str:
        ratio = self.after / self.before
        ours = f"{_figure(self.after, self.unit)} against {_figure(self.before, self.unit)}"
        verdict = "met" if ratio <= self.most else "MISSED"
        return f"| {self.work} | {ours} | | {ratio:.1f}× | at most {self.most:g}×, {verdict} |"


@dataclass(frozen=True)
class Alone:
    """A run with neither a peer nor a target."""

    work: str
    run: Measured

    def __str__(self) -> str:
        ours = f"{_figure(self.run.seconds, 's')}, {_figure(self.run.peak_mb, 'MB')}"
        return f"| {self.work} | {ours} | | | |"


def _figure(value: float, unit: str) -> str:
    return f"{value:,.{2 if value < 100 else 0}f} {unit}"


def measure(command: list[str], env: dict[str, str] | None = None) -> Measured:
    """Run a whole process. It must succeed."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.monotonic()
        process = subprocess.Popen(command, stdout=output, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()
        )


def agree(what: str, ours: object, peers: object) -> None:
    """A figure means nothing unless both sides did the same work."""
    if ours != peers:
        raise SystemExit(
            f"the answers differ on {what}: ours {ours!r:.300}, HTCondor's {peers!r:.300}"
        )
