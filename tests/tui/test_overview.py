import pytest

from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import SMALL, running


@pytest.mark.parametrize("size", [SMALL, (200, 60)])
async def test_the_console_opens_on_it_and_enter_leads_to_the_finding(size):
    async with running("snapshots/dead-node", size, pane=None) as terminal:
        await terminal.sees("[0 Overview]", "Needs attention", "Largest users", "Cores", "Held")
        await terminal.is_on("unresponsive")
        await terminal.press("enter")
        await terminal.sees("[7 Doctor]")
        await terminal.is_on("unresponsive")
        await terminal.press("escape")
        await terminal.sees("[0 Overview]", "A dump is one moment")


async def test_each_chart_and_each_user_leads_to_its_rows():
    odd = '[b]"ob\x1b'
    jobs = [job(1), job(2, JobStatus=2), job(3, JobStatus=5), job(4, JobStatus=7, Owner=odd)]
    pool = MemoryPool(jobs, MemoryPool.from_dump("snapshots/mixed").slots)
    async with running(pool, SMALL, pane=None) as terminal:
        await terminal.sees("Needs attention", without=["Examining"])
        for start, keys, shown, hidden in [
            ("Cores", [], ["[2 Slots]", "CPUS▼"], []),
            ("Cores", ["right"], ["[2 Slots]", "MEMORY▼"], []),
            ("Cores", ["down"], ["[1 Queue]", "1.0 alice"], ["2.0 alice", "3.0 alice"]),
            ("Idle 1", ["right"], ["2.0 alice", "4.0 [b]"], ["1.0 alice", "3.0 alice"]),
            ("Idle 1", ["right", "right"], ["[3 Holds]"], []),
            ('[b]"ob', [], ["[1 Queue]", "4.0 [b]"], ["alice"]),
        ]:
            await terminal.click(start)
            await terminal.press(*keys, "enter")
            await terminal.sees(*shown, without=hidden)
            await terminal.press("0")


async def test_it_follows_the_pool():
    pool = MemoryPool([job(1)])
    async with running(pool, SMALL, pane=None) as terminal:
        await terminal.sees("Idle 1 job", "alice 0 0 1 0", "GPUs none in the pool")
        pool.set_jobs([job(2, n, Owner="bob") for n in range(5)])
        await terminal.sees("Idle 5 jobs", "bob 0 0 5 0", without=["alice 0"])
