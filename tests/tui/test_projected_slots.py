"""The console on slots of which only some attributes were fetched."""

import threading
from dataclasses import replace

import pytest

from condor_tui.tui.data.diagnosis_cache import DiagnosisCache
from tests.support.ads import NOW, job, slot
from tests.support.memory_collector import ProjectingPool
from tests.support.memory_pool import MemoryPool
from tests.support.settings import write_settings
from tests.support.tui import running


@pytest.fixture
def pool():
    """It gives Shelf only once `may_answer` is set."""
    computed = 'Shelf = 7; OpSysAndVer = eval(strcat("Dis", "tro")); Distro = "Plan9"'
    computed += '; EC2InstanceName = "i-1"'
    slots = [*(slot(f"n{number:02}") for number in range(35)), slot("a", computed)]
    pool = ProjectingPool(MemoryPool([job()], slots, now=NOW))
    pool.may_answer = threading.Event()
    pool.collector.before_answering = lambda names: "Shelf" in names and pool.may_answer.wait(90)
    return pool


async def test_a_filter_fetches_a_new_name_and_says_so(pool):
    async with running(pool, size=(200, 36)) as terminal:
        await terminal.show_pane("Slots")
        await terminal.sees("36 slots", "Plan9")
        await terminal.press("/")
        await terminal.type("Shelf")
        await terminal.sees("No slot passes")
        await terminal.type(" == 7")
        await terminal.sees("fetching Shelf of the slots…", without=["No slot passes", "0 of"])
        pool.may_answer.set()
        await terminal.sees("1 of 36 slots", without=["fetching"])


async def test_the_debugger_fetches_a_new_name_and_says_so(pool):
    async with running(pool) as terminal:
        await terminal.go_to("1.0")
        await terminal.press("d")
        await terminal.sees("TARGET slot1@")
        await terminal.press("n")
        await terminal.type("TARGET.Shelf == 7")
        await terminal.sees("fetching Shelf of the slots…")
        pool.may_answer.set()
        await terminal.sees("1 of 36", without=["fetching"])


async def test_a_column_is_not_undefined_while_it_is_fetched(pool):
    write_settings("[expressions.slots]\nhigh = 'Shelf * 111'")
    async with running(pool, size=(200, 36)) as terminal:
        await terminal.show_pane("Slots")
        await terminal.sees("HIGH", "…", without=["undefined", "777"])
        pool.may_answer.set()
        await terminal.sees("777", "undefined")


async def test_only_a_slot_that_is_opened_is_read_whole(pool):
    async with running(pool) as terminal:
        await terminal.show_pane("Slots")
        await terminal.go_to("slot1")
        await terminal.sees("Why slot1@a")
        await terminal.press("enter", "/")
        await terminal.type("shel")
        await terminal.sees("Shelf 7")
    assert {ads for _, names, ads in pool.collector.queries if not names} == {1}


async def test_an_old_diagnosis_says_its_age(pool, monkeypatch):
    explain = DiagnosisCache.explain
    monkeypatch.setattr(DiagnosisCache, "explain", lambda *it: replace(explain(*it), age=180))
    async with running(pool) as terminal:
        await terminal.sees("Why 1.0, as of 3 min ago")
