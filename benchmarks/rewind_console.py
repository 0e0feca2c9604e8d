"""Stepping through a busy pool's recording in the console."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import tui
from benchmarks.harness import CONDOR_TUI, Figure
from benchmarks.recording import BEGINNING, JOBS, SLOTS, write_recording
from benchmarks.screen import Screen, on_screen

_STEPS, _MOST_MS = 15, 300
_SECONDS_BETWEEN_STEPS = 1


def rows(scale: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        write_recording(Path(name), scale, _STEPS + 1)
        yield from _steps(Path(name), scale)


def _steps(folder: Path, scale: float) -> Iterator[Figure]:
    size = f"{round(JOBS * scale):,} wide jobs and {round(SLOTS * scale):,} wide slots"
    with on_screen([*CONDOR_TUI, "--recording", str(folder), "--as-of", str(BEGINNING)]) as screen:
        tui.show_queue(screen)
        screen.wait_until(lambda: tui.is_examined(screen))
        for work, key in (f"A step to the next moment, with {size}", "."), ("A step back", ","):
            seconds = [_step(screen, key) for _ in range(_STEPS)]
            yield Figure(work, "ms", 1000 * median(seconds), _MOST_MS)
            yield Figure(f"The slowest of {_STEPS}", "ms", 1000 * max(seconds))


def _step(screen: Screen, key: str) -> float:
    """Until the batches' counts change, which is later than the header does."""

    def counts() -> list[str] | None:
        return re.findall(r"(?m)^.*\d\.\* .*?(○ [\d,]+(?: +● [\d,]+)?)", screen.text) or None

    screen.rest(_SECONDS_BETWEEN_STEPS)
    return screen.seconds_to_change(key, counts)
