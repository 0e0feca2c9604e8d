"""The app's memory over an hour of refreshes of a real schedd, on a clock that skips the waits.

`python -m benchmarks.hour SECONDS` is the measured process. It must hurry the clock before
anything that reads one is imported.
"""

import asyncio
import gc
import json
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import Bounded, measure

HOUR = 3600
CLUSTERS, JOBS_PER_CLUSTER = 8, 10
#: As many as the app keeps of the jobs that have left, so that this store is full from the start.
HISTORY = 1000
SECONDS_PER_REFRESH = 10
REFRESHES_PER_CHANGE = 2
PANES = ("queue", "slots", "holds", "debugger", "leases", "users", "doctor", "history")
#: Caches fill, and modules are imported, in the first part of the hour.
WARM_UP = 1 / 4
MOST_GROWTH = 1.05

_SECONDS_BETWEEN_LOOKS = 0.05
_DESCRIPTION = """
executable = /bin/sleep
arguments = {n} $(ProcId)
batch_name = batch-{n}
request_memory = {n} + 64
requirements = TARGET.Site =?= "site-{n}"
queue {count}
"""


def rows(scale: float) -> Iterator[Bounded]:
    from tests.support.real_condor import running_pool

    seconds = HOUR * scale
    with running_pool() as pool:
        output = measure([sys.executable, "-m", __name__, str(seconds)], pool.env).output
    refreshes, (early_blocks, early_mb), (blocks, mb) = json.loads(output)
    work = f"After {seconds / 60:g} minutes and {refreshes:,} refreshes"
    when = f"at {seconds * WARM_UP / 60:g} minutes"
    yield Bounded(f"{work}: memory", "MB", mb, early_mb, when, MOST_GROWTH)
    yield Bounded(f"{work}: objects", "k", blocks / 1000, early_blocks / 1000, when, MOST_GROWTH)


class _FastClock:
    def __init__(self) -> None:
        self.skipped, self._real, self._really_sleep = 0.0, time.monotonic, time.sleep

    def __call__(self) -> float:
        return self._real() + self.skipped

    def sleep(self, seconds: float) -> None:
        end = self() + seconds
        self._really_sleep(min(seconds, _SECONDS_BETWEEN_LOOKS))
        while (left := end - self()) > 0:
            self._really_sleep(min(left, _SECONDS_BETWEEN_LOOKS))


class _Queue:
    """It keeps its length, while no id, name or expression ever comes again."""

    def __init__(self) -> None:
        self._made, self._clusters = 0, deque[str]()
        _run("condor_rm", self._submit(HISTORY))
        for _ in range(CLUSTERS):
            self._clusters.append(self._submit())

    def change(self) -> None:
        self._clusters.append(self._submit())
        _run("condor_hold", "-reason", f"reason {self._made}", self._clusters[CLUSTERS // 4])
        _run("condor_rm", self._clusters.popleft())

    def _submit(self, count: int = JOBS_PER_CLUSTER) -> str:
        self._made += 1
        text = _DESCRIPTION.format(n=self._made, count=count)
        return _run("condor_submit", "-terse", "-", stdin=text).partition(".")[0]


def _run(*command: str, stdin: str = "") -> str:
    return subprocess.check_output(command, input=stdin, text=True, user="alice", cwd="/tmp")


def _memory() -> tuple[int, float]:
    gc.collect()
    return sys.getallocatedblocks(), psutil.Process().memory_info().rss / 2**20


async def _watch(seconds: float, clock: _FastClock) -> list[object]:
    from condor_tui.tui.app import CondorApp
    from condor_tui.tui.data.keymap import key_for
    from condor_tui.tui.runtime.console_tuning import tune_for_console
    from scheduler_core.pools import CondorPool
    from tests.support.tui import Terminal

    queue, app = _Queue(), CondorApp(CondorPool)
    tune_for_console()

    def read_at() -> float | None:
        state = app.main.pool_state
        return state.snapshot.feeds[0].read_at if state else None

    async def refresh() -> None:
        last = read_at()
        clock.skipped += SECONDS_PER_REFRESH
        while read_at() == last:
            app._read_now()
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async with app.run_test(size=(140, 40)) as pilot:
        terminal, refreshes = Terminal(pilot), 0
        samples: list[object] = []
        for span in (seconds * WARM_UP, seconds * (1 - WARM_UP)):
            # Whole rounds of the panes, so that both samples find the app in the same state.
            end = clock() + span
            while clock() < end:
                for pane in PANES:
                    if refreshes % REFRESHES_PER_CHANGE == 0:
                        await asyncio.to_thread(queue.change)
                    await terminal.press(key_for(f"pane.{pane}"), "down")
                    await refresh()
                    refreshes += 1
            samples.append(_memory())
        if "internal error" in (warnings := "".join(app.main._warnings)):
            raise SystemExit(warnings)
    app.close_pool()
    return [refreshes, *samples]


if __name__ == "__main__":
    fast_clock = _FastClock()
    time.monotonic, time.sleep = fast_clock, fast_clock.sleep  # type: ignore[assignment]
    with TemporaryDirectory() as home:
        os.environ |= {"XDG_CONFIG_HOME": home, "XDG_STATE_HOME": home}
        print(json.dumps(asyncio.run(_watch(float(sys.argv[1]), fast_clock))))
