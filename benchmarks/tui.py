"""From key press to paint, in the real app on a terminal, at the 95th percentile."""

import random
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import quantiles

from benchmarks.harness import Bounded
from benchmarks.screen import (
    BACKSPACE,
    DOWN,
    ENTER,
    HEIGHT,
    LEFT,
    PAGE_DOWN,
    PAGE_UP,
    UP,
    Screen,
    on_screen,
)

FEW_JOBS = 100
ROUNDS = 80
#: Between keys. The longer pauses let `why` start on the job under the cursor.
PAUSES = (0.02, 0.12)
MOST_TIMES_SLOWER = 1.5
MOST_MILLISECONDS = 100
FILTERS = ("123", "472", "905")
#: Clauses, of which what stands between the bars is typed key by key.
CLAUSES = {
    "many slots answer alike": (
        "TARGET.Memory >= |16384|",
        "TARGET.|HasSingularity|",
        'TARGET.Site == "|site03|"',
        'regexp("|Alma|", TARGET.OpSysAndVer)',
    ),
    "differs slot by slot": ('regexp("|slot1@n|", TARGET.Name)', "TARGET.Disk / 9 > |1234567|"),
}

_MAKE_POOL = Path(__file__).parents[1] / "tools" / "make-pool"
_DOCTOR_IS_DONE = re.compile(r"problem|✓ healthy|✗ ")
_chance = random.Random(1)


@dataclass
class Moves:
    cursor: list[float] = field(default_factory=list)
    scrolling: list[float] = field(default_factory=list)


def rows(scale: float) -> Iterator[Bounded]:
    with app_on(FEW_JOBS, FEW_JOBS) as screen:
        screen.wait_until(lambda: _DOCTOR_IS_DONE.search(screen.lines[0]))
        few = move_about(screen, FEW_JOBS)
        screen.process.send_signal(signal.SIGUSR1)
        few_changing = move_about(screen, FEW_JOBS)
    jobs = max(FEW_JOBS, int(100_000 * scale))
    with app_on(jobs, max(FEW_JOBS, int(10_000 * scale))) as screen:
        is_over = partial(is_examined, screen)
        yield from compared("while the doctor works", move_about(screen, jobs, is_over), few)
        screen.wait_until(is_over)
        yield from compared(f"with {jobs:,} jobs", move_about(screen, jobs), few)
        for layout, key in (("flat", "b"), ("in unfolded batches", "z"), ("in batches", "b")):
            yield within_budget(f"A sort, {layout}", sorts(screen))
            yield within_budget(f"A text filter's keystroke, {layout}", _filterings(screen))
            screen.press(key)
            screen.rest(1)
        yield from debugging(screen, "with nothing changing")
        screen.process.send_signal(signal.SIGUSR1)
        when = "during refreshes"
        yield from compared(when, move_about(screen, jobs), few_changing)
        yield within_budget(f"A sort, {when}", sorts(screen))
        yield within_budget(f"A text filter's keystroke, {when}", _filterings(screen))
        yield from debugging(screen, when)


@contextmanager
def app_on(jobs: int, slots: int) -> Iterator[Screen]:
    with tempfile.TemporaryDirectory() as folder:
        size = ["--jobs", str(jobs), "--slots", str(slots)]
        subprocess.run([sys.executable, _MAKE_POOL, folder, *size], check=True)
        with on_screen([sys.executable, "-m", "benchmarks.changing_pool", folder]) as screen:
            show_flat_list(screen)
            yield screen


def show_queue(screen: Screen) -> float:
    """Gives the seconds from the console's start until a job is drawn."""
    screen.wait_for("Overview")
    screen.press("1")
    return screen.wait_for(r"▌.* \d+\.[\d*]") - screen.started_at


def show_flat_list(screen: Screen) -> None:
    show_queue(screen)
    screen.seconds_to("b", lambda: not re.search(r"\d\.\* ", screen.text))


def is_examined(screen: Screen) -> bool:
    return _DOCTOR_IS_DONE.search(screen.lines[0]) is not None


def _found(pattern: str, screen: Screen) -> str | None:
    match = re.search(pattern, screen.text, re.MULTILINE)
    return match[0] if match else None


def timed(screen: Screen, key: str, pattern: str) -> float:
    screen.rest(_chance.uniform(*PAUSES))
    return screen.seconds_to_change(key, partial(_found, pattern, screen))


def move_about(
    screen: Screen, rows: int, is_over: Callable[[], object] = bool, cursor: str = r"^▌ +\S+"
) -> Moves:
    """Page on to rows that have not been seen, as far as there are any."""
    press, moves = partial(timed, screen, pattern=cursor), Moves()
    pages = rows // HEIGHT
    screen.press("g")
    screen.rest(0.3)
    for turn in range(ROUNDS):
        is_back = turn // pages % 2
        moves.scrolling.append(press(PAGE_UP if is_back else PAGE_DOWN))
        moves.cursor += map(press, (DOWN, UP) if is_back else (UP, DOWN))
        if turn and is_over():
            break
    return moves


def compared(when: str, moves: Moves, few: Moves) -> Iterator[Bounded]:
    for what, ours, base in (
        ("Moving the cursor", moves.cursor, few.cursor),
        ("Scrolling a page", moves.scrolling, few.scrolling),
    ):
        work, name = f"{what} {when} ({len(ours)} keys)", f"with {FEW_JOBS} jobs"
        yield Bounded(work, "ms", _p95(ours), _p95(base), name, MOST_TIMES_SLOWER)


def _p95(seconds: Sequence[float]) -> float:
    return quantiles(seconds, n=20, method="inclusive")[-1] * 1000


def within_budget(work: str, seconds: Sequence[float]) -> Bounded:
    work = f"{work} ({len(seconds)} keys)"
    return Bounded(work, "ms", _p95(seconds), MOST_MILLISECONDS, "allowed")


def sorts(screen: Screen) -> list[float]:
    """By each column, both ways, and so back to the first."""
    arrow, seconds = r"\w+[▲▼]", list[float]()
    first = _found(arrow, screen)
    while not seconds or _found(arrow, screen) != first:
        screen.press("g")
        seconds += [timed(screen, key, arrow) for key in "is"]
    return seconds


def _filterings(screen: Screen) -> list[float]:
    """After a word that every job has, so that each keystroke searches them all twice."""
    count = r"[\d,]+ of [\d,]+ jobs"
    screen.press("/")
    seconds = [timed(screen, ".", count)]
    screen.press(" ")
    for digits in FILTERS:
        seconds += [timed(screen, key, count) for key in digits + BACKSPACE * len(digits)]
    screen.press(BACKSPACE * 2)
    screen.wait_until(lambda: not _found(count, screen))
    screen.press(ENTER)
    return seconds


def debugging(
    screen: Screen, when: str, kinds: Mapping[str, Sequence[str]] = CLAUSES
) -> Iterator[Bounded]:
    screen.press("gd")
    screen.wait_for(r"SLOTS[^$]* of [\d,]+")
    for kind, clauses in kinds.items():
        seconds = [each for clause in clauses for each in _keystrokes(screen, clause)]
        yield within_budget(f"A debugger keystroke in a clause that {kind}, {when}", seconds)
    screen.press("1")
    screen.wait_for("ID▲")


def _keystrokes(screen: Screen, clause: str) -> Iterator[float]:
    """The seconds until the tree has the clause as it then reads, with its count of slots."""
    head, typed, tail = clause.split("|")
    screen.press("n")
    screen.rest(0.3)
    screen.press(f"MY.Requirements && {head}{tail}" + LEFT * len(tail))
    screen.rest(1)
    for length, key in enumerate(typed, 1):
        row = rf"└.{{1,6}}{re.escape(head + typed[:length] + tail)} .* of [\d,]+"
        screen.rest(_chance.uniform(*PAUSES))
        yield screen.seconds_to(key, partial(_found, row, screen))
    screen.press(ENTER)
    screen.rest(0.3)
