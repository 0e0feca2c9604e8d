import asyncio
import threading
import time
from dataclasses import replace

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Factory, Feed, Hold, JobId
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import running

DAGMAN = {"JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman", "JobStatus": 2}


def ids(terminal):
    rows = [line[2:].strip("▾▸├└│ ") for line in terminal.lines[3:]]
    return [row.split()[0] for row in rows if row[:1].isdigit()]


async def lists(terminal, *wanted):
    await terminal.until(lambda: ids(terminal) == list(wanted), f"the rows {wanted}")


async def test_a_dump_shows_its_name_its_totals_and_its_jobs_at_80_by_24():
    async with running("snapshots/mixed", (80, 24)) as terminal:
        await terminal.sees("mixed · dump", " ago", "14 jobs", "3.0 alice ○ idle", "64 GB")
        assert "6" in terminal.lines[0]


async def test_batches_fold_and_the_flat_list_has_none():
    jobs = [job(1, n, JobBatchName="fit", JobStatus=1 + n % 2) for n in range(3)] + [job(2)]
    async with running(MemoryPool(jobs)) as terminal:
        await lists(terminal, "1.*", "1.0", "1.1", "1.2", "2.0")
        await terminal.sees("● 1 ○ 2 fit 3 jobs")
        await terminal.press("enter")
        await lists(terminal, "1.*", "2.0")
        await terminal.press("b")
        await lists(terminal, "1.0", "1.1", "1.2", "2.0")


async def test_a_dags_nodes_stand_under_their_dagman_job():
    jobs = [
        job(1, **DAGMAN),
        job(2),
        job(3, DAGManJobId=1, DAGNodeName="inner", **DAGMAN),
        job(4, DAGManJobId=3, DAGNodeName="leaf"),
        job(5, DAGManJobId=99),
    ]
    async with running(MemoryPool(jobs)) as terminal:
        await lists(terminal, "1.0", "3.0", "4.0", "2.0", "5.0")
        await terminal.sees("▾ 1.0", "└ 4.0 alice ○ idle leaf")


async def test_a_factorys_unmade_jobs_are_counted():
    ad = ClassAd({"ClusterId": 7, "TotalSubmitProcs": 1000, "JobMaterializeNextProcId": 2})
    async with running(MemoryPool([job(7, 0), job(7, 1)], factories=[Factory.of(ad)])) as terminal:
        await terminal.sees("2 jobs + 998 unmade", "998 jobs unmade")


async def test_a_paused_factory_says_so():
    ad = ClassAd({"ClusterId": 7, "TotalSubmitProcs": 5, "JobMaterializePaused": 1})
    async with running(MemoryPool([job(1)], factories=[Factory.of(ad)])) as terminal:
        await terminal.sees("+ paused", "5 jobs unmade")


async def test_a_request_that_is_an_expression_shows_its_value():
    jobs = [job(1, ImageSize=3072 * 1024, RequestMemory=Expr("ImageSize / 1024"))]
    async with running(MemoryPool(jobs)) as terminal:
        await terminal.sees("3 GB")


async def test_sorting_is_by_value_and_can_be_inverted():
    jobs = [job(n, Owner="x", RequestMemory=mb) for n, mb in ((1, 900), (2, 10240), (3, 2048))]
    async with running(MemoryPool(jobs)) as terminal:
        await lists(terminal, "1.0", "2.0", "3.0")
        await terminal.press("s", "s", "s")
        await terminal.sees("MEMORY▲")
        await lists(terminal, "1.0", "3.0", "2.0")
        await terminal.press("i")
        await lists(terminal, "2.0", "3.0", "1.0")


async def test_text_filters_as_it_is_typed_and_escape_clears_it():
    async with running("snapshots/mixed") as terminal:
        await terminal.type("/BOB")
        await lists(terminal, "2.0", "4.0", "5.0", "8.0", "12.0")
        await terminal.type(" held")
        await lists(terminal, "8.0", "12.0")
        await terminal.press("escape")
        await terminal.sees("14 jobs", without=["of 14"])


async def test_a_constraint_sees_attributes_that_the_listing_lacks():
    async with running(MemoryPool([job(1, Project="x"), job(2)])) as terminal:
        await terminal.type("/Project =?= undefined")
        await lists(terminal, "2.0")
        await terminal.type(" &&")
        await terminal.sees("✗ column")
        assert ids(terminal) == ["2.0"]


async def test_keys_typed_into_the_filter_are_only_text():
    pool = MemoryPool([job(1, Args="a/b?1 <q")])
    async with running(pool) as terminal:
        await terminal.type('/"a/b?1 <qx')
        await terminal.press("left", "delete")
        await terminal.sees("1 of 1 job", '"a/b?1 <q text')
        assert terminal.app.screen is terminal.app.main


async def test_the_cursor_and_the_marks_follow_ids_across_refreshes():
    pool = MemoryPool(map(job, (3, 4, 5, 6)))
    async with running(pool) as terminal:
        await terminal.is_on("3.0")
        await terminal.press("space", "space")
        await terminal.sees("2 marked")
        pool.set_jobs(map(job, (1, 2, 4, 5, 6)))
        await lists(terminal, "1.0", "2.0", "4.0", "5.0", "6.0")
        await terminal.sees("◆4.0", "1 marked")
        assert "5.0" in terminal.cursor
        await terminal.press("h")
        await terminal.sees("Hold 1 job?")
        await terminal.press("y")
        await terminal.sees("4.0 alice ■ held", without=["marked"])
        assert pool.acts == [(Hold(), [JobId(4, 0)])]


async def test_a_stale_schedd_shows_in_the_header_and_on_its_rows_alone():
    pool = MemoryPool([job(1, 0, "up"), job(1, 0, "down")])
    pool.feeds = (
        Feed(name="up", read_at=time.time(), schedd="up"),
        Feed(name="down", read_at=time.time() - 7200, schedd="down", problem="it hangs"),
    )
    async with running(pool, (80, 24)) as terminal:
        await terminal.sees("STALE 2 h", "down: stale for 2 h", "it hangs")
        await terminal.sees("down#1.0 stale alice", "up#1.0 alice")
        await terminal.go_to("down#1.0")
        await terminal.sees("job down#1.0 cannot be read: it hangs")
        pool.feeds = pool.feeds[:1]
        await terminal.sees("down#1.0 alice", without=["DATA"])


async def test_old_data_is_stale_and_its_schedd_is_still_asked():
    pool = MemoryPool([job(1, JobStatus=5, HoldReason="by hand", HoldReasonCode=1)])
    old = Feed(name="ap", read_at=time.time() - 134, schedd="")
    pool.feeds = (old,)
    async with running(pool, (80, 24)) as terminal:
        await terminal.sees("STALE 2 min")
        pool.feeds = (replace(old, problem="it is slow", is_only_old=True),)
        await terminal.sees("ap: stale for 2 min", "1.0 stale", "(on stale data) Held:")


async def test_a_constraints_old_answer_is_stale(monkeypatch):
    monkeypatch.setattr("condor_tui.tui.panes.job_query._LEAST_SECONDS_BETWEEN_QUERIES", 3600)
    async with running(MemoryPool([job(1), job(2)])) as terminal:
        await terminal.type("/ClusterId == 2")
        await terminal.sees("1 of 2 jobs", without=["stale"])
        monkeypatch.setattr("condor_tui.tui.panes.list_pane.STALE_SECONDS", 0)
        await terminal.sees("stale · 1 of 2 jobs")
        await terminal.press("escape")
        await terminal.sees("1.0", without=["stale"])


async def test_a_constraint_is_asked_again_as_soon_as_its_schedd_is_back(monkeypatch):
    monkeypatch.setattr("condor_tui.tui.panes.job_query._LEAST_SECONDS_BETWEEN_QUERIES", 3600)
    pool = MemoryPool([job(1), job(2)])
    pool.feeds = (Feed(name="ap", read_at=time.time(), schedd="", problem="it hangs"),)
    async with running(pool) as terminal:
        await terminal.sees("it hangs")
        await terminal.type("/JobStatus == 5")
        await terminal.sees("0 of 2 jobs")
        pool.set_jobs([job(1), job(2, JobStatus=5)])
        pool.feeds = None
        await terminal.sees("1 of 2 jobs")


async def test_a_constraint_typed_while_the_pool_opens_is_asked_once_it_is_open():
    may_open = threading.Event()
    async with running(MemoryPool()) as terminal:
        await terminal.app.switch_pool(lambda: may_open.wait() and MemoryPool([job(1), job(2)]))
        await terminal.type("1/ClusterId == 2")
        await terminal.sees("asking the pool…")
        has_paused = asyncio.Event()
        terminal.app.set_timer(0.2, has_paused.set)  # Later than the timer for quiet typing.
        await terminal.until(has_paused.is_set, "a pause in the typing")
        may_open.set()
        await terminal.sees("1 of 2 jobs")


async def test_an_answer_from_before_an_action_is_followed_by_a_new_one(monkeypatch):
    monkeypatch.setattr("condor_tui.tui.panes.job_query._LEAST_SECONDS_BETWEEN_QUERIES", 3600)
    pool, has_read, may_answer = MemoryPool([job(1), job(2)]), threading.Event(), threading.Event()
    async with running(pool) as terminal:

        def slowly(*args, **options):
            listing = MemoryPool.jobs(pool, *args, **options)
            if options.get("constraint"):
                has_read.set()
                may_answer.wait()
            return listing

        pool.jobs = slowly
        await terminal.type("/JobStatus == 5")
        await terminal.until(has_read.is_set, "the query")
        pool.act(Hold(""), [JobId(1, 0)])
        terminal.app.main.pane.after_acting()
        may_answer.set()
        await terminal.sees("1 of 2 jobs")


async def test_batches_that_share_a_cluster_name_their_own_jobs():
    jobs = [job(1, n, JobBatchName="ab"[n // 2]) for n in range(4)]
    async with running(MemoryPool(jobs)) as terminal:
        await lists(terminal, "1.0…1", "1.0", "1.1", "1.2…3", "1.2", "1.3")


async def test_enter_shows_the_whole_ad_searchable_with_units_and_times():
    async with running(MemoryPool.from_dump("snapshots/mixed")) as terminal:
        await terminal.go_to("3.0 alice")
        await terminal.press("enter")
        await terminal.sees("Job 3.0", "AutoClusterAttrs")
        await terminal.type("/requestmem")
        await terminal.sees("RequestMemory 65536 64 GB", without=["ClusterId 3"])
        await terminal.press("escape")
        await terminal.type("/qdate")
        await terminal.sees("1 min 8 s ago", "1 of ")
        await terminal.press("escape", "escape")
        await terminal.is_on("3.0 alice")
