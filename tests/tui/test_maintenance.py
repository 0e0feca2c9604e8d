from scheduler_core.model import Drain
from tests.support.ads import NOW, job, slot
from tests.support.memory_pool import MemoryPool
from tests.support.tui import SMALL, running

BUSY = 'State = "Claimed"; Activity = "Busy"; JobId = "9.0"'


async def test_a_drain_a_few_at_a_time_takes_a_reason_and_can_be_stopped():
    pool = MemoryPool(slots=[slot("a", BUSY), slot("b", BUSY)], now=NOW)
    async with running(pool, SMALL, pane="Slots") as terminal:
        await terminal.sees("1 busy")
        await terminal.press("a", "N", "0", "enter")
        await terminal.sees("a whole number from 1 up")
        await terminal.press("backspace", "1", "enter")
        await terminal.sees("At most 1 at a time", "9.0 waited for", "MAXJOBRETIREMENTTIME")
        await terminal.press("r")
        await terminal.type("[b]kernel\r")
        await terminal.sees("Reason: [b]kernel", "y yes")
        await terminal.press("y")
        await terminal.sees("Draining a (1 job); 1 machine to go")
        await terminal.press("escape")
        await terminal.sees("1 done, 1 wrong-state", "b: not begun")
        assert pool.acts == [(Drain(reason="[b]kernel"), ["a"])]


async def test_slots_shows_why_a_machine_drains():
    note = f'Draining = true; DrainReason = "[b]disk (by bob)"; LastDrainStartTime = {NOW - 60}'
    pool = MemoryPool(slots=[slot("a"), slot("b", note)], now=NOW)
    async with running(pool, (200, 60), pane="Slots") as terminal:
        await terminal.sees("[b]disk (by bob, 1 min ago)")


async def test_a_shell_needs_a_running_job_and_a_pool_that_may_be_changed():
    async with running(MemoryPool([job()])) as terminal:
        await terminal.sees("1.0")
        await terminal.press("S")
        await terminal.sees("job 1.0 is idle, not running")
    async with running(MemoryPool([job()]), read_only=True) as terminal:
        await terminal.sees("1.0")
        await terminal.press("S")
        assert terminal.app.screen is terminal.app.main
