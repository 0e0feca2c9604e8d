"""The Output, Timeline, History and Map screens, with real keys."""

from dataclasses import replace

from condor_tui.tui.panes.heat_map.pane import HeatPane
from scheduler_core.model import Ability, Listing
from tests.support import ads
from tests.support.file_pool import FilePool, own_job
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import SMALL, running


async def test_output_is_followed_paused_searched_and_stays_text(tmp_path):
    out = tmp_path / "out"
    pool = FilePool([own_job(Iwd=str(tmp_path), Out="out", Err="/dev/null")])
    async with running(pool, SMALL) as terminal:
        await terminal.is_on("1.0")
        await terminal.press("l")
        await terminal.sees("0 lines", "made")
        first = "".join(f"row {n}\r\n" for n in range(99)) + "\x1b[2J[bold]é\n10%\r100%\n"
        out.write_text(first + "w" * 80 + " tail\n")
        await terminal.sees("␛[2J[bold]é", "100%", "www tail", "following", without=["10%"])
        await terminal.press("w")
        await terminal.sees("w…", without=["tail"])
        await terminal.press("right")
        await terminal.sees("tail")
        await terminal.press("left", "up")
        await terminal.sees("paused")
        with out.open("a") as file:
            file.write("later\n")
        await terminal.press("G")
        await terminal.is_on("later")
        await terminal.type('/"row 17"')
        await terminal.sees("1 of 103 lines", without=["row 18"])
        await terminal.press("enter", "enter")
        await terminal.sees("row 18", "paused")
        await terminal.is_on("row 17")
        await terminal.press("tab")
        await terminal.sees("[error]", "needs `error = FILE`")
        await terminal.press("escape")
        await terminal.is_on("1.0")


async def test_a_dump_has_a_partial_timeline():
    async with running("snapshots/mixed", SMALL) as terminal:
        await terminal.sees("Why ")
        await terminal.press("t")
        await terminal.sees("submitted", "Partial.")


async def test_the_map_marks_machines_without_colour_and_leads_to_their_slots():
    looks = {0: "Cpus = 0; Memory = 16384", 1: "Cpus = 6", 2: "Draining = true"}
    slots = [ads.slot(f"node{n}", looks.get(n, "")) for n in range(1500)]
    pool = MemoryPool(slots=slots[:4], now=ads.NOW)
    async with running(pool, SMALL) as terminal:
        await terminal.press("M")
        await terminal.sees("# node0 2 node1 ▽ node2 · node3", "full: 1", "draining: 1")
        await terminal.press("tab")
        await terminal.sees("[memory]", "5 node0", "16/32 GB")
        await terminal.press("tab", "right")
        await terminal.sees("● node0 ▌● node1 ▽ node2 ○ node3")
        pool.slots = tuple(slots)
        await terminal.sees("free: 1,497", "●●▽○○○", "↓", "node1 ·")
        await terminal.press("G", "left")
        await terminal.sees("node1498 ·", "↑")
        await terminal.press("enter")
        await terminal.sees("Why slot1@node1498")
        await terminal.press("escape")
        assert isinstance(terminal.app.main.pane, HeatPane)


class _WithHistory(MemoryPool):
    @property
    def info(self):
        return replace(super().info, abilities=super().info.abilities | {Ability.HISTORY})

    def history(self, refs=None, constraint=None, *, limit=1000):
        return Listing(jobs=(job(9, JobStatus=4, ExitCode=3),))


async def test_a_job_from_the_history_opens_on_other_pages_without_the_keys_that_act():
    async with running(_WithHistory([job(1)])) as terminal:
        await terminal.show_pane("History")
        await terminal.is_on("9.0")
        await terminal.press("enter")
        await terminal.sees("ExitCode 3", "Why 9.0", without=["h hold", "✗ job 9.0"])
        await terminal.press("f")
        await terminal.sees("no fix is known that works for job 9.0")
        await terminal.press("escape", "d")
        await terminal.sees("MY job 9.0", without=["has left the queue"])
