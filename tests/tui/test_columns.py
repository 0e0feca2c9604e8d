"""Columns of the user's own, comparing and copying."""

import json
import threading
from dataclasses import replace

import pytest

from condor_tui.settings.file import load_settings
from scheduler_core.classad import ClassAd, read_ads
from scheduler_core.model import Job
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.pools import DumpPool
from scheduler_core.pools.wrapper import PoolWrapper
from tests.support.memory_pool import MemoryPool, job
from tests.support.settings import write_settings
from tests.support.tui import running


@pytest.fixture
def pool(tmp_path):
    ads = (
        f'ClusterId = {n}\nProcId = 0\nOwner = "{owner}"\nJobStatus = 1\n'
        f'Cmd = "run"\nSize = {size}\n'
        for n, owner, size in [(1, "ann", 30), (2, "bob", 200), (3, "ann", 4)]
    )
    (tmp_path / "jobs.ads").write_text("\n".join(ads) + "\n")
    (tmp_path / "slots.ads").write_text("")
    return DumpPool(tmp_path)


async def test_a_column_is_defined_sorted_by_exported_and_kept(pool, tmp_path):
    async with running(pool, (100, 30)) as terminal:
        await terminal.sees("3 jobs")
        await terminal.type("Cnowner = 1\r")
        await terminal.sees("there is a column OWNER already")
        await terminal.press("escape", "n")
        await terminal.type("twice = Size * 2\r")
        await terminal.sees("[x] TWICE Size * 2")
        await terminal.press("enter")
        await terminal.sees("OWNER TWICE STATUS", "bob 400")
        for title in ("OWNER▲", "TWICE▲"):
            await terminal.press("s")
            await terminal.sees(title)
        await terminal.type("/ann\r")
        await terminal.sees("2 of 3 jobs")
        await terminal.press("X", "ctrl+u")
        await terminal.sees("Export", without=["queue-"])
        await terminal.type(f"{tmp_path}/out.json\r")
        await terminal.sees("Wrote 2 rows")
    rows = json.loads((tmp_path / "out.json").read_text())
    assert [(row["job"], row["TWICE"], row["status"]) for row in rows] == [
        ("3.0", 8, "idle"),
        ("1.0", 60, "idle"),
    ]
    assert load_settings().preferences.expressions == {"queue": {"TWICE": "Size * 2"}}


class Listed(PoolWrapper):
    """Its snapshot has only the attributes that a live queue is listed with."""

    may_answer = None

    def snapshot_for(self, needs, *, wait=None):
        whole = super().snapshot()
        ads = (ClassAd({n: j.ad[n] for n in LISTING_ATTRIBUTES if n in j.ad}) for j in whole.jobs)
        return replace(whole, jobs=tuple(Job.of(ad, is_whole=False) for ad in ads))

    def jobs_for(self, expressions):
        self.may_answer.wait(90)
        return super().jobs_for(expressions)


async def test_what_was_not_fetched_is_not_undefined(pool):
    write_settings("[expressions.queue]\nbig = 'Size > 10'")
    listed = Listed(pool)
    listed.may_answer = threading.Event()
    async with running(listed) as terminal:
        await terminal.sees("BIG", "run …", without=["undefined"])
        listed.may_answer.set()
        await terminal.sees("run true", "run false", without=["run …"])


async def test_finished_jobs_get_their_values_too(pool, tmp_path):
    ad = 'ClusterId = 9\nProcId = 0\nOwner = "ann"\nJobStatus = 4\nSize = 7\n\n'
    (tmp_path / "history.ads").write_text(ad)
    write_settings("expressions.history.twice = 'Size * 2'\ncolumns.history = ['twice']")
    async with running(DumpPool(tmp_path)) as terminal:
        await terminal.show_pane("History")
        await terminal.is_on("9.0 14")


async def test_comparing_and_copying(pool):
    async with running(pool, (80, 24)) as terminal:
        await terminal.is_on("1.0")
        await terminal.press("=", "down", "=")
        await terminal.sees("1.0 and 2.0", '≠ Owner "ann" "bob"', "3 differ, 3 are the same")
        assert terminal.text.rindex("≠ Size 30 200") < terminal.text.index("= Cmd")
        await terminal.press("escape", "space", "space", "=")
        await terminal.sees("2.0 and 3.0")
        await terminal.press("escape", "Y")
        await terminal.is_on("the whole ad")
        await terminal.press("enter")
        await terminal.until(lambda: terminal.app.clipboard, "the ad")
        assert [ad.integer("Size") for ad in read_ads(terminal.app.clipboard).ads] == [4]
        await terminal.press("Y")
        await terminal.go_to("STATUS")
        await terminal.press("enter")
        await terminal.until(lambda: terminal.app.clipboard == "idle", "the cell")


async def test_a_copy_holds_no_control_character():
    async with running(MemoryPool([job(1, Args="a\x1b[201~\rb\tc")])) as terminal:
        await terminal.is_on("1.0")
        await terminal.press("Y")
        await terminal.go_to("COMMAND")
        await terminal.press("enter")
        await terminal.until(lambda: terminal.app.clipboard, "the cell")
        assert terminal.app.clipboard == "sleep a␛[201~␍b\tc"
