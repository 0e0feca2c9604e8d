"""A pool is called healthy only on data that was read, and then it is."""

import time
from dataclasses import replace

import pytest

from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.model import Ability, Feed, Listing
from scheduler_core.pools.dump.pool import save_dump
from scheduler_core.pools.for_diagnosis import RecentHistory
from tests.support.ads import NOW, ad, analysis, job, slot
from tests.support.memory_pool import MemoryPool
from tests.support.paths import DATA
from tests.support.tui import running

SILENT = Feed(name="ap", read_at=None, problem="it does not answer", schedd="")


def mute_negotiator(cycle_seconds):
    cycle = f"LastNegotiationCycleEnd0 = {NOW}; LastNegotiationCycleDuration0 = {cycle_seconds}"
    return (ad(f'Name = "cm"; QueryFailed = true; {cycle}'),)


def test_the_startds_own_expression_is_no_finding(cli):
    ran = cli("--snapshot", DATA / "file-cases/doctor-blames-stock-expression", "doctor")
    assert (ran.status, ran.out) == (0, "No problems found.\n")


def test_the_same_expression_in_start_is_one():
    pool = analysis([], ['Start = Mode ?: "" != "none"'])
    assert [each.rule for each in doctor(pool)] == ["version-difference"]


@pytest.mark.parametrize(
    ("known", "severity"),
    [
        ({"feeds": (SILENT,)}, "error"),
        ({"negotiators": mute_negotiator(0)}, "warning"),
        ({"negotiators": mute_negotiator(90)}, "info"),
    ],
)
def test_a_daemon_that_did_not_answer_is_a_finding(cli, tmp_path, known, severity):
    save_dump(analysis([job()], [""], **known).snapshot, tmp_path)
    as_text, as_json = (cli("--snapshot", tmp_path, "doctor", *more) for more in ([], ["--json"]))
    assert "No problems" not in as_text.out
    assert [(each["rule"], each["severity"]) for each in as_json.json] == [
        ("unreachable", severity)
    ]
    assert (as_text.status, as_json.status) == (3, 3)


def test_a_dump_that_is_cut_short_is_not_healthy(cli, tmp_path):
    save_dump(analysis([job()], [""]).snapshot, tmp_path)
    with (tmp_path / "jobs.ads").open("a") as file:
        file.write('\nCmd = "/bin/true"\n')
    ran = cli("--snapshot", tmp_path, "doctor", "--json")
    assert (ran.status, {each["rule"] for each in ran.json}) == (1, {"incomplete"})


def test_idle_jobs_with_no_slot_in_sight_are_not_healthy():
    assert [(each.rule, each.jobs) for each in doctor(analysis([job()], []))] == [("no-slots", 1)]
    assert doctor(analysis([], [])) == []


def test_a_history_that_was_not_read_is_told_until_it_is():
    class WithHistory(MemoryPool):
        info = replace(MemoryPool().info, abilities=frozenset([Ability.HISTORY]))

        def history(self, *, limit):
            return listings.pop(0)

    listings, now = [Listing(feeds=(SILENT,)), Listing()], 0
    pool, history = WithHistory(), RecentHistory(lambda: now)
    for _ in range(2):
        assert history.added_to(pool, pool.snapshot()).warnings == (
            "the history was not read: ap: it does not answer",
        )
    now = 1000
    assert history.added_to(pool, pool.snapshot()).warnings == ()


async def test_the_console_stops_saying_healthy_when_a_source_falls_silent():
    pool = MemoryPool([], [slot("n")], now=NOW)
    async with running(pool) as terminal:
        await terminal.show_pane("Doctor")
        await terminal.sees("✓ healthy", "No problems found")
        pool.feeds = (replace(SILENT, read_at=time.time()),)
        await terminal.sees("1 problem", "✗ ap: it does not", without=["healthy", "No problems"])
        pool.feeds = None
        await terminal.sees("✓ healthy", "No problems found")
