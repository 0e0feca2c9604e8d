"""The console on a live collector whose wide slots are updated at a production pool's rate."""

import os
import random
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil

from benchmarks import tui
from benchmarks.harness import Bounded, Figure, agree, measure
from benchmarks.screen import BACKSPACE, ENTER, Screen, on_screen
from benchmarks.wide import LIVE, ads_in, advertise, dump, fill, live_pool
from tests.support.real_condor import RealCondor
from tests.support.waiting import wait_until

ROUNDS = 3
UPDATE_INTERVAL = 300
SETTLING_SECONDS = 10
_PEER = "`condor_status`"
# From the cursor to the table's end, since rows with long names may look alike.
_FROM_CURSOR = r"^▌(?s:.*?)^─"
_CLAUSES = {
    "many slots answer alike": ("TARGET.Memory >= |16384|", 'regexp("|Alma|", TARGET.OpSysAndVer)'),
    "differs slot by slot": tui.CLAUSES["differs slot by slot"],
    "names a new attribute": ("TARGET.|HasSingularity|",),
}


def rows(scale: float, given: Path | None) -> Iterator[Bounded | Figure]:
    with tui.app_on(tui.FEW_JOBS, tui.FEW_JOBS) as screen:
        screen.wait_until(lambda: tui.is_examined(screen))
        few = tui.move_about(screen, tui.FEW_JOBS)
    with dump(scale, given) as folder, live_pool() as pool:
        slots = fill(pool, folder)
        with updates(pool, folder, slots):
            before = _query_seconds(pool)
            peer = median(measure(["condor_status"]).seconds for _ in range(ROUNDS))
            peers_load = (_query_seconds(pool) - before) / ROUNDS
            jobs, machines = map(median, zip(*(_first_rows() for _ in range(ROUNDS)), strict=True))
            yield Figure(f"First rows of the queue, beside {slots:,} wide slots", "s", jobs)
            yield Bounded("First rows of those slots", "s", machines, peer, _PEER, None)

            with _logged_condor_status() as log, on_screen(LIVE) as screen:
                for pane, key in ("Overview", "0"), ("Queue", "1"), ("Slots", "2"):
                    screen.wait_until(lambda: tui.is_examined(screen))
                    screen.press(key)
                    screen.rest(SETTLING_SECONDS)
                    log.write_text("")
                    before = _query_seconds(pool)
                    yield from at_rest(screen, f"on its {pane} pane, wide slots", scale)
                    load = _query_seconds(pool) - before
                    yield from _per_refresh(load, log.read_text(), peers_load)
                screen.wait_for(f"{slots:,} slots")
                yield from _keys(screen, few)


def at_rest(screen: Screen, where: str, scale: float) -> Iterator[Figure]:
    console, seconds = psutil.Process(screen.process.pid), max(20, 60 * scale)
    # A tool's CPU time is added to the console's when the tool ends.
    before = sum(console.cpu_times()[:4])
    screen.rest(seconds)
    share = (sum(console.cpu_times()[:4]) - before) / seconds
    yield Figure(f"The console at rest {where}: CPU, with its tools", "%", 100 * share, 5)
    yield Figure("The same, resident memory", "MB", console.memory_info().rss / 2**20, 300)


def _per_refresh(seconds: float, queries: str, peers: float) -> Iterator[Bounded | Figure]:
    """All that the console asks is charged to its refreshes, which ask for slots by their time."""
    refreshes = len(re.findall(r"^-constraint\n.*LastHeardFrom", queries, re.MULTILINE))
    if refreshes:
        work = f"The collector's CPU for each of {refreshes} refreshes"
        yield Bounded(work, "ms", 1000 * seconds / refreshes, 1000 * peers, _PEER)
    else:
        yield Figure("The collector's CPU meanwhile, with no refresh seen", "s", seconds)


def _query_seconds(pool: RealCondor) -> float:
    """The collector takes updates itself, and forks to answer a query about slots."""
    collector = pool.daemon("collector")
    wait_until(lambda: not collector.children(), "the collector's queries to end")
    return float(sum(collector.cpu_times()[2:4]))


@contextmanager
def updates(pool: RealCondor, folder: Path, slots: int) -> Iterator[None]:
    """Meanwhile, each slot is advertised anew once in every UPDATE_INTERVAL."""
    is_over, chance = threading.Event(), random.Random(1)

    def keep_advertising() -> None:
        ads = chain.from_iterable(map(ads_in, repeat(folder / "slots.ads")))
        began, sent = time.monotonic(), 0
        while not is_over.wait(1):
            due = islice(ads, int((time.monotonic() - began) * slots / UPDATE_INTERVAL) - sent)
            sent += advertise(pool, (f"{ad}LoadAvg = {chance.random():.2f}\n" for ad in due))

    with ThreadPoolExecutor(1) as aside:
        advertising = aside.submit(keep_advertising)
        try:
            yield
        finally:
            is_over.set()
            advertising.result()


@contextmanager
def _logged_condor_status() -> Iterator[Path]:
    """The file that gets the arguments of each `condor_status`, one on a line."""
    with tempfile.TemporaryDirectory() as folder:
        log, wrapper = Path(folder, "log"), Path(folder, "condor_status")
        tool = shutil.which("condor_status")
        wrapper.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >>"{log}"\nexec "{tool}" "$@"\n')
        wrapper.chmod(0o755)
        with patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}"):
            yield log


def _first_rows() -> tuple[float, float]:
    """The seconds until jobs are drawn, and then slots."""
    with on_screen(LIVE) as screen:
        jobs = tui.show_queue(screen)
        screen.press("2")
        return jobs, screen.wait_for(r"\[2 Slots\](?s:.*)\n▌.* GB") - screen.started_at


def _keys(screen: Screen, few: tui.Moves) -> Iterator[Bounded]:
    machines = re.search(r"([\d,]+) machines", screen.lines[1])
    agree("whether the machines are counted", bool(machines), True)
    moves = tui.move_about(screen, int(machines[1].replace(",", "")), cursor=_FROM_CURSOR)
    yield from tui.compared("in wide slots", moves, few)
    yield tui.within_budget("A sort of wide slots", tui.sorts(screen))

    count, seconds = r"[\d,]+ of [\d,]+ slots", list[float]()
    screen.press("/slot1_")
    screen.rest(1)
    for digits in ("12", "21", "30") * 2:
        seconds += [tui.timed(screen, key, count) for key in digits + BACKSPACE * 2]
    screen.press(BACKSPACE * len("slot1_") + ENTER)
    yield tui.within_budget("A text filter's keystroke in wide slots", seconds)

    tui.show_flat_list(screen)
    yield from tui.debugging(screen, "on wide slots", _CLAUSES)
