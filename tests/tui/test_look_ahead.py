"""Forecasts in the why line, the Queue and a drain's preview, and the replay in what-if."""

import json
import re
import threading
from dataclasses import replace

import pytest

from condor_tui.tui.runtime import child_process
from scheduler_core.forecast.simulation import no_progress
from scheduler_core.pools import Unreachable
from scheduler_core.support.cancel import checkpoint
from tests.support.busy_pool import busy_pool, edit
from tests.support.finished_jobs import HOUR, NOW
from tests.support.tui import running
from tests.support.waiting import wait_until

LIKELY = "Likely to start"


class Simulations:
    """In place of the child process. While `may_end` is clear, work waits, and can be cancelled."""

    def __init__(self):
        self.begun = self.ended = 0
        self.may_end = threading.Event()
        self.may_end.set()

    def __call__(self, work, progress=no_progress):
        self.begun += 1
        try:
            while not self.may_end.wait(0.01):
                progress(1, 4)
                checkpoint()
            return work(progress)
        finally:
            self.ended += 1


@pytest.fixture
def simulations(monkeypatch):
    monkeypatch.setattr(child_process, "in_child_process", stand_in := Simulations())
    monkeypatch.setattr("condor_tui.tui.widgets.why_panel._SHORTEST_REST", 0.1)
    return stand_in


async def choose_the_column(terminal):
    await terminal.press("C")
    await terminal.go_to("[ ] LIKELY START")
    await terminal.press("space", "enter")
    await terminal.sees("LIKELY START", without=["Columns, for"])


async def test_the_why_line_of_a_waiting_job_has_its_forecast_from_a_real_child():
    async with running(busy_pool()) as terminal:
        await terminal.go_to("2.1")
        await terminal.sees("Waiting:", f"{LIKELY} in ", "35 minutes.", without=["LIKELY START"])
        await terminal.press("w")
        await terminal.sees("Likely to finish in", "basis:")
        await terminal.press("escape")
        await terminal.go_to("3.0")
        await terminal.sees("Never:", without=[LIKELY])


async def test_it_is_worked_out_only_when_wanted_and_follows_the_pools_clock(simulations):
    pool = busy_pool()
    async with running(pool, (160, 36)) as terminal:
        await terminal.press("end")
        await terminal.sees("Never:")
        assert simulations.begun == 0
        await terminal.press("up", "up")
        await terminal.sees(LIKELY, "35 minutes.")
        simulations.may_end.clear()
        pool.now += 20 * 60
        await terminal.sees("minutes, by a forecast of 20 min ago.", without=["35 minutes"])
        pool.now += 20 * 60
        await terminal.sees("Waiting:", without=[LIKELY])


async def test_with_no_history_the_detail_gives_the_reason(simulations):
    pool = busy_pool()
    pool.records = []
    async with running(pool) as terminal:
        await terminal.go_to("2.1")
        await terminal.until(lambda: terminal.app.main.forecasts.latest, "the forecast")
        await terminal.press("w")
        await terminal.sees("No forecast:", "fewer than 5", without=[LIKELY])


async def test_a_job_that_is_edited_elsewhere_loses_its_forecast_and_so_does_its_batch(simulations):
    pool = busy_pool()
    async with running(pool) as terminal:
        await choose_the_column(terminal)
        await terminal.go_to("2.1")
        await terminal.sees(LIKELY)
        simulations.may_end.clear()
        edit(pool, "2.1", "JobPrio = -5")
        await terminal.sees("Waiting:", "○ 2 … fits", without=[LIKELY, "35 minutes"])


async def test_an_action_drops_the_forecast_of_every_job(simulations):
    async with running(busy_pool()) as terminal:
        await terminal.go_to("2.2")
        await terminal.sees(LIKELY)
        simulations.may_end.clear()
        await terminal.press("R")
        await terminal.sees("y yes")
        await terminal.press("y")
        await terminal.sees("Why 2.2", "Waiting:", without=[LIKELY])
        simulations.may_end.set()
        await terminal.sees(LIKELY)


async def test_another_moment_has_its_own_forecast_and_leaving_cancels_it(simulations):
    async with running(busy_pool()) as terminal:
        await terminal.go_to("2.1")
        await terminal.sees(LIKELY)
        simulations.may_end.clear()
        main = terminal.app.main
        terminal.app._reader.close()
        await terminal.press("ctrl+l")
        main.show_state(replace(main.pool_state, pool=busy_pool()))
        await terminal.until(lambda: simulations.begun == 2, "a second forecast")
        await terminal.sees("Waiting:", without=[LIKELY])
    wait_until(lambda: simulations.ended == 2, "the end of the simulation")


async def test_the_column_gives_a_batch_its_last_job_and_sorts_and_exports(simulations, tmp_path):
    def ids():
        return [each for line in terminal.lines[:9] for each in re.findall(r" (\d\.\d) ", line)]

    async with running(busy_pool()) as terminal:
        await choose_the_column(terminal)
        await terminal.sees("95 minutes fits 2", "not known [b]odd")
        await terminal.press("home")
        assert "2.*" in terminal.cursor and "95 minutes" in terminal.cursor
        await terminal.click("LIKELY START")
        await terminal.until(lambda: ids() == ["2.1", "2.2", "2.0", "3.0"], "the earliest first")
        await terminal.press("i", "b")
        await terminal.until(lambda: ids() == ["2.2", "2.1", "2.0", "3.0"], "the latest first")
        await terminal.press("X", "ctrl+u")
        await terminal.type(f"{tmp_path / 'out.json'}\r")
        await terminal.sees("Wrote 4 rows")
        await terminal.press("C")
        await terminal.sees("[x] LIKELY START")
        await terminal.press("u", "enter")
        await terminal.sees("BATCH", without=["LIKELY START"])
    rows = json.loads((tmp_path / "out.json").read_text())
    assert rows[1]["start_p50"] - NOW == pytest.approx(HOUR / 2, abs=180)
    assert (rows[3]["start_p10"], rows[3]["start_p90"]) == (None, None)


async def test_a_drain_says_when_the_machine_will_be_empty():
    async with running(busy_pool(), (80, 24), "Slots") as terminal:
        await terminal.sees("n1")
        await terminal.press("D")
        await terminal.sees("probably empty in", "35 minutes")
        await terminal.press("tab")
        await terminal.sees("evicted", without=["probably empty"])


@pytest.mark.parametrize("hangs", [False, True])
async def test_a_history_that_fails_or_hangs_does_not_stop_a_drain(monkeypatch, hangs):
    monkeypatch.setattr("condor_tui.tui.actions.drain_options._SECONDS_FOR_THE_HISTORY", 0.5)
    pool, is_over = busy_pool(), threading.Event()

    def scan_history(*_, **__):
        is_over.wait(120 * hangs)
        raise Unreachable("no answer")

    pool.scan_history = scan_history
    async with running(pool, pane="Slots") as terminal:
        await terminal.sees("n1")
        await terminal.press("D")
        await terminal.sees("time to empty not known")
        await terminal.press("y")
        await terminal.until(lambda: pool.acts, "the drain")
    is_over.set()


async def test_what_if_draws_a_replay_and_comes_back_for_another_try():
    async with running(busy_pool(), (80, 24), None) as terminal:
        await terminal.press("W")
        await terminal.type('START = Owner != "a;b"')
        await terminal.press("tab")
        await terminal.sees("over a past period", "a;b")
        await terminal.type("; n1.Count = 0;\r")
        await terminal.sees("amy would lose", "amy − loses", "model, new ━", "for ever")
        await terminal.press("escape")
        await terminal.sees("over a past period")
        await terminal.press("tab", "ctrl+u")
        await terminal.type("1h TO 2h\r")
        await terminal.sees("✗", "is later than")


async def test_a_replay_shows_its_progress_and_can_be_stopped(simulations):
    simulations.may_end.clear()
    async with running(busy_pool(), pane=None) as terminal:
        await terminal.press("W", "tab")
        await terminal.sees("over a past period")
        await terminal.press("enter")
        await terminal.sees("25%", "Esc stops it")
        await terminal.press("escape")
        await terminal.until(lambda: simulations.ended == 1, "the end of the simulation")
        await terminal.sees("over a past period", without=["25%"])
