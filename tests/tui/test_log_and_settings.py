"""The Log and Settings pages, with real keys."""

from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_config import DaemonConfig, DaemonSetting
from scheduler_core.pools import BadRequest
from tests.support import ads
from tests.support.log_pool import LogPool
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import SMALL, running

NODE = DaemonId(DaemonKind.STARTD, "node1")


async def show(terminal, title, subject):
    await terminal.press("1")
    terminal.app.main.show_page(title, subject)


async def test_a_log_is_followed_marked_and_searched_beyond_what_came(tmp_path):
    pool = LogPool(tmp_path, [], [ads.slot("node1", "")])
    early = ["12/31/26 01:00:01 before", "12/31/26 01:00:02 a needle", "12/31/26 01:00:30 apart"]
    pool.write("startd", *early, *(f"row {n}" for n in range(3000)), "ERROR \x1b[2J[bold]")
    pool.write("slot1_1", "from a starter")
    async with running(pool, SMALL) as terminal:
        assert pool.fetched == []
        await show(terminal, "Log", NODE)
        await terminal.sees("Log of startd node1", "✗ ERROR ␛[2J[bold]", "its end only")
        pool.rotate("startd")
        pool.write("startd", "later")
        await terminal.is_on("later")
        await terminal.type("/needle")
        await terminal.sees("No line has that text", "Enter searches all")
        await terminal.press("enter")
        await terminal.sees("a needle", "whole log", without=["before"])
        await terminal.press("enter")
        await terminal.sees("before", without=["apart"])
        await terminal.is_on("a needle")
        await terminal.press("escape")
        await terminal.is_on("later")
        await terminal.press("e")
        await terminal.sees("only errors", "✗ ERROR", without=["row 2"])
        await terminal.press("e", "tab")
        await terminal.sees("[slot1_1]", "from a starter")


async def test_one_key_shows_a_jobs_lines_and_names_the_log_that_is_missing(tmp_path):
    pool = LogPool(tmp_path, [job(1)])
    pool.write("schedd", "Started shadow for job 1.0 on slot1_1@node1 <a>", "job 11.0 is another")
    pool.write("shadow", "(1.0) was ACCEPTED")
    async with running(pool, SMALL) as terminal:
        await terminal.press("1")
        await terminal.is_on("1.0")
        await terminal.press("L")
        await terminal.sees(
            "schedd Started", "shadow (1.0)", "✗ starter slot1_1@node1: there is", without=["11.0"]
        )
        await terminal.press("tab", "tab")
        await terminal.sees("[shadow]", "ACCEPTED", without=["Started", "✗"])
        await terminal.press("escape")
        await terminal.is_on("1.0")


async def test_a_dump_says_what_it_lacks():
    async with running("snapshots/mixed", SMALL) as terminal:
        await show(terminal, "Log", NODE)
        await terminal.sees("has none of its daemons' logs", without=["following"])
        await show(terminal, "Settings", NODE)
        await terminal.sees("knows only the knobs")


class TwoMachines(MemoryPool):
    def daemon_config(self, daemon):
        if daemon.name not in ("node1", "node2"):
            raise BadRequest(f"none is called {daemon.name}")
        source = "/etc/condor/config.d/10-site, line 7"
        settings = [
            DaemonSetting(knob="START", value=f"[b]{daemon.name}", raw="$(MINE)", source=source),
            DaemonSetting(knob="RANK", value="0", raw="0", source="<Default>", default="0"),
        ]
        return DaemonConfig(*daemon, settings)


async def test_settings_are_searched_read_in_full_and_compared():
    async with running(TwoMachines(), SMALL) as terminal:
        await show(terminal, "Settings", NODE)
        await terminal.sees("START [b]node1 10-site:7", "written $(MINE)", "2 knobs, 1 changed")
        await terminal.type("/config.d")
        await terminal.sees("1 knob,", without=["RANK"])
        await terminal.press("enter", "enter")
        await terminal.sees("set at /etc/condor/config.d/10-site, line 7", without=["KNOB"])
        await terminal.press("escape", "escape", "c")
        await terminal.type("node")
        await terminal.press("enter")
        await terminal.sees("none is called node")
        await terminal.press("2", "enter")
        await terminal.sees("START [b]node1 [b]node2", without=["RANK"])
        await terminal.press("escape")
        await terminal.sees("RANK", "SOURCE")
