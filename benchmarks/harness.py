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
        cells = [
            f"{each:,.{2 if each < 100 else 0}f} {self.unit}" for each in (self.ours, self.peer)
        ]
        cells += [f"{self.ratio:.1f}×", f"{self.target:g}×, {verdict}"]
        return f"| {self.work} | {' | '.join(cells)} |"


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
