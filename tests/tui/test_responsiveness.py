"""What makes a long queue quick must change no answer."""

import random
import threading
from dataclasses import replace

import pytest

from condor_tui.common.styled_text import plain
from condor_tui.tui.app import CondorApp
from condor_tui.tui.data.diagnosis_cache import DiagnosisCache
from condor_tui.tui.data.diagnosis_text import cause_lines
from condor_tui.tui.data.job_rows import JobRows
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import words_of
from condor_tui.tui.data.table.table_data import Folds, SortOrder, TableRequest
from condor_tui.tui.panes.queue.batches import BY_ID, Batch
from condor_tui.tui.panes.queue.rows import QueueTables, queue_columns
from scheduler_core.classad import parse
from scheduler_core.pools import DumpPool
from scheduler_core.support import cancel
from tests.support.memory_pool import MemoryPool, job
from tests.support.paths import DATA
from tests.support.tui import Terminal, running

NOW = 1_800_000_000


def random_job(chance, cluster, proc):
    return job(
        cluster,
        proc,
        Owner="ab"[cluster % 2],
        JobStatus=chance.choice([1, 2, 5]),
        JobBatchName=chance.choice(["", "fit", parse('strcat("part", ProcId % 2)')]),
        JobPrio=chance.randrange(3),
        RequestMemory=chance.choice([64, parse("ProcId * 10")]),
        JobCurrentStartDate=NOW - chance.randrange(500),
        RemoteWallClockTime=chance.randrange(500),
    )


def reading_of(pool):
    return PoolState.of(pool, pool.snapshot())


@pytest.mark.parametrize("seed", range(5))
def test_kept_keys_and_batches_give_what_a_plain_sort_and_filter_give(seed):
    chance, tables = random.Random(seed), QueueTables()
    pool = MemoryPool([random_job(chance, c, p) for c in range(1, 6) for p in range(6)], now=NOW)
    before = pool.snapshot()
    tables.make(PoolState.of(pool, before), TableRequest(order=BY_ID))
    tables.read_ahead(NOW)
    jobs = [*before.jobs[3:], *(random_job(chance, 6, proc) for proc in range(6))]
    chance.shuffle(jobs)
    pool_state = PoolState.of(pool, replace(before, jobs=tuple(jobs), now=NOW + 300))
    sortable = [column for column in queue_columns(NOW + 300, ()) if column.sort_key]
    for column in sortable:
        order, word = (
            SortOrder(column.title, chance.random() < 0.5),
            chance.choice(["", "held", ".1"]),
        )
        wanted = [each for each in jobs if word in f"{each.id} {each.status.label}"]
        wanted.sort(key=lambda each: (column.sort_key(each), each.id), reverse=order.is_descending)
        request = TableRequest(order=order, filter=words_of(word))
        flat = tables.make(pool_state, request, is_grouped=False)
        assert [row.item for row in flat.rows] == wanted
        assert [flat.position(each.id, 10**6) for each in wanted] == list(range(len(wanted)))

        batches = {}
        for each in wanted:
            name = each.ad.string("JobBatchName") or each.id.cluster
            batches.setdefault((each.owner, name), []).append(each.id)
        folded = tables.make(pool_state, request._replace(folds=Folds(open_by_default=False)))
        assert [list(row.members) for row in folded.rows] == list(batches.values())
        for index, row in enumerate(folded.rows):
            assert folded.position(row.members[-1]) == index
            assert not isinstance(row.item, Batch) or row.item.counts.total() == len(row.members)


@pytest.mark.parametrize("is_grouped", [True, False])
def test_a_filter_gives_the_same_whatever_was_typed_before(is_grouped):
    chance, kept = random.Random(1), QueueTables()
    jobs = [random_job(chance, c, p) for c in range(1, 13) for p in range(12)]
    pool_state, text = reading_of(MemoryPool(jobs, now=NOW)), ""
    for _ in range(150):
        at = chance.randint(0, len(text))
        text = (text[:at] + chance.choice(["", "", *"12.  el"]) + text[at + 1 :])[:5]
        order = SortOrder("ID" if chance.random() < 0.9 else "STATUS", chance.random() < 0.5)
        request = TableRequest(order=order, filter=words_of(text))
        ours, fresh = (
            tables.make(pool_state, request, is_grouped=is_grouped)
            for tables in (kept, QueueTables())
        )
        assert ours.members == fresh.members


async def test_a_key_does_not_wait_for_a_long_queues_refresh_which_then_follows(monkeypatch):
    monkeypatch.setattr("condor_tui.tui.panes.queue.rows._LONG_QUEUE", 2)
    pool, may_refresh, is_refreshing = (
        MemoryPool([job(1), job(2)]),
        threading.Event(),
        threading.Event(),
    )
    rows_of = JobRows.of

    def slowly(*arguments):
        is_refreshing.set()
        while not may_refresh.wait(0.01):
            cancel.checkpoint()
        return rows_of(*arguments)

    async with running(pool) as terminal:
        await terminal.sees("2 jobs")
        monkeypatch.setattr(JobRows, "of", slowly)
        try:
            pool.set_jobs([job(1), job(2), job(3)])
            await terminal.until(is_refreshing.is_set, "the refresh")
            await terminal.press("i")
            await terminal.sees("ID▼", "2 jobs")
        finally:
            may_refresh.set()
        await terminal.sees("ID▼", "3 jobs", "3.0 alice")


async def test_a_dump_that_is_being_read_shows_its_progress_and_takes_keys():
    may_go_on = threading.Event()

    class SlowDump(DumpPool):
        def snapshot(self, *, wait=None):
            self.progress(0.42)
            may_go_on.wait()
            return super().snapshot()

    app = CondorApp(lambda: SlowDump(DATA / "snapshots/mixed"))
    async with app.run_test(size=(80, 24)) as pilot:
        terminal = Terminal(pilot)
        try:
            await terminal.sees("42%")
            await terminal.show_pane("Slots")
            await terminal.sees("[2 Slots]", "42%")
        finally:
            may_go_on.set()
        await terminal.sees("NAME", without=["42%"])
    app.close_pool()


@pytest.mark.parametrize(("universe", "is_matched"), [(5, True), (7, False), (9, False)])
def test_matching_slots_are_counted_only_for_jobs_that_need_one(universe, is_matched):
    whole = job(1, JobUniverse=universe)
    explanation = DiagnosisCache().explain(reading_of(MemoryPool([whole])), whole)
    text = "\n".join(map(plain, cause_lines(explanation, in_full=True)))
    assert ("Matches now" in text) is is_matched
