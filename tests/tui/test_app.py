import subprocess
import sys
import threading
from pathlib import Path

import pytest

from condor_tui.tui.app import CondorApp
from condor_tui.tui.run import run_app
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import JobId, Slot
from scheduler_core.pools import BadRequest, DumpPool, Unreachable
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import Terminal, running

HOSTILE = "[a=1; b=[c=2]] Args[i] [/x] \x1b[2J\x9b"
SHOWN = "[a=1; b=[c=2]] Args[i] [/x] ␛[2J�"


async def test_outside_text_is_shown_as_text_everywhere():
    wish = Expr(f'Name == "{HOSTILE}"')
    held = job(1, Args=HOSTILE, JobStatus=5, HoldReason=HOSTILE, Requirements=wish)
    pool = MemoryPool([held], [Slot.of(ClassAd({"Name": f"s@{HOSTILE}"}))], name=HOSTILE)
    async with running(pool, (200, 40)) as terminal:

        async def shows(*texts):
            await terminal.sees(*texts)
            assert "".join(terminal.lines).isprintable()

        await shows(f"{SHOWN} · live", f"sleep {SHOWN}")
        await terminal.press("enter")
        await shows(f'HoldReason "{SHOWN[:28]}')
        await terminal.press("escape", "d")
        await shows(f'Name == "{SHOWN[:28]}\\033[2J')
        await terminal.press("2")
        await shows(f"▾ {SHOWN}")
        await terminal.press("3")
        await terminal.is_on("▸")
        await terminal.press("right")
        await shows(f"1.0 {SHOWN}")
        await terminal.press("r")
        await shows(f"held {SHOWN}", f"on {SHOWN}")
        await terminal.press("n")
        terminal.app.main.pane.warn(HOSTILE)
        await shows(f"▌ {SHOWN}")


async def test_the_app_answers_keys_while_the_pool_opens_and_closes_it_afterwards():
    pool, may_open = MemoryPool([job(1)]), threading.Event()
    app = CondorApp(lambda: may_open.wait() and pool)
    async with app.run_test() as pilot:
        terminal = Terminal(pilot)
        await terminal.press("2", "3", "4", "d", "1", "enter", "h")
        await terminal.sees("opening the pool…", "[1 Queue]")
        may_open.set()
        await terminal.is_on("1.0")
    app.close_pool()
    assert pool.is_closed


async def test_a_pool_that_stops_answering_leaves_its_rows_on_screen():
    def silence(*, wait):
        raise Unreachable("nobody is there")

    pool = MemoryPool([job(1)])
    async with running(pool) as terminal:
        await terminal.is_on("1.0")
        pool.snapshot = silence
        await terminal.sees("✗ nobody is there", "1.0 alice")
        del pool.snapshot
        await terminal.sees(without=["nobody is there"])


async def test_a_job_that_leaves_the_queue_is_not_debugged_as_an_empty_ad():
    pool = MemoryPool([job(1)])
    async with running(pool) as terminal:
        await terminal.is_on("1.0")
        del pool.whole[JobId(1, 0)]
        await terminal.press("d")
        await terminal.sees("job 1.0 has left the queue", without=["undefined"])


async def test_a_bad_dump_ends_the_app_with_its_error(tmp_path):
    for name in ("jobs.ads", "slots.ads"):
        Path(tmp_path, name).write_text("Cpus = 1\n")
    app = CondorApp(lambda: DumpPool(tmp_path))
    async with app.run_test() as pilot:
        await Terminal(pilot).until(lambda: app.failure, "the failure")
    assert "these are not jobs" in str(app.failure)


def test_an_unknown_theme_is_refused_before_anything_starts():
    with pytest.raises(BadRequest, match=r"no theme 'pink'; use .*dark"):
        run_app(pytest.fail, read_only=False, theme="pink")


async def test_help_lists_the_keys_of_the_pane_that_is_shown():
    async with running(MemoryPool([job(1)]), (100, 70)) as terminal:
        await terminal.press("?")
        await terminal.sees("x Del remove", "b by batch, or flat", without=["drain"])
        await terminal.press("escape", "2", "?")
        await terminal.sees("D drain the machine", without=["by batch"])


async def test_one_key_goes_from_a_job_to_its_machine_and_on_to_that_machines_jobs():
    async with running("snapshots/dead-node") as terminal:
        await terminal.go_to("2.0")
        await terminal.press("m")
        await terminal.sees("[2 Slots]")
        await terminal.is_on("2.0")
        await terminal.press("m")
        await terminal.sees("[1 Queue]", "4 of 5 jobs", without=["5.0"])
        await terminal.is_on("2.0")


def test_starting_loads_neither_the_parser_nor_the_scheduler():
    probe = "import sys, condor_tui.cli, condor_tui.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "condor_tui.tui.main_screen" in loaded
    assert not {"lark", "scheduler_core.scheduler"} & set(loaded)
