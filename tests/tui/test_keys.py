"""Keys that are rebound, the command palette, the mouse and pausing."""

from dataclasses import replace

import pytest

from condor_tui.previews.preview import preview_machines
from condor_tui.settings.file import change_settings, load_settings
from condor_tui.tui.dialogs.ssh_login import LoginDialog
from scheduler_core.model import Drain
from scheduler_core.pools import BadRequest, DumpPool
from scheduler_core.pools.wrapper import PoolWrapper
from scheduler_core.transport.ssh.connection import Challenge, ReplyKind
from tests.support.memory_pool import MemoryPool, job
from tests.support.paths import DATA
from tests.support.settings import DUMP, write_settings
from tests.support.tui import running


async def test_rebound_keys_work_and_are_shown_and_a_bad_one_is_located():
    write_settings(
        '[Keys]\r\nlist.filter = "F4"\r\n"Pane.Slots" = ["F2", "0"]\r\n\r\napp.quit = "w"\r\n'
        'app.help = "F1"\r\nlist.saved_filters = "F6"\r\n[expressions.queue]\r\nodd = "1 +"'
    )
    async with running("snapshots/dead-node", (250, 40)) as terminal:
        await terminal.sees(
            "settings.toml:5: keys.app.quit: w is also the key of",
            "settings.toml:9: expressions.queue.ODD: column",
            *("F4 filter", "F2 Slots", "F1 help", "q quit"),
        )
        await terminal.press("/", "2", "f6")
        await terminal.sees("Type a filter with F4, then press F6")
        await terminal.press("escape", "f1")
        await terminal.sees("F4 filter as you type")
        await terminal.press("escape", "0")
        await terminal.sees("[F2 Slots]")
    before = load_settings()
    change_settings(lambda old: old)
    assert load_settings() == before


async def test_the_palette_has_actions_panes_themes_and_pools():
    write_settings(f"[profiles.other]\nsnapshot = '{DUMP}'")
    async with running("snapshots/mixed", (80, 24)) as terminal:
        await terminal.type(":remove")
        await terminal.sees("Nothing like that can be done here")
        await terminal.press("escape")
        await terminal.type(":slots\r")
        await terminal.sees("[2 Slots]")
        await terminal.type(":columns")
        await terminal.is_on("C choose the columns")
        await terminal.press("enter")
        await terminal.sees("[x] STATE")
        await terminal.press("escape")
        await terminal.type(":light\r")
        await terminal.until(lambda: load_settings().preferences.theme, "the saved theme")
        assert terminal.app.theme == load_settings().preferences.theme == "light"
        await terminal.type(":pool other\r")
        await terminal.sees(DUMP.name, "5 jobs")


async def test_the_mouse_reaches_tabs_titles_rows_keys_and_dialogs():
    async with running("snapshots/mixed") as terminal:
        await terminal.sees("14 jobs", "problem")
        await terminal.is_on("1.0")
        await terminal.click("3.0")
        await terminal.is_on("3.0")
        await terminal.click("OWNER")
        await terminal.sees("OWNER▲")
        await terminal.click("problem")
        await terminal.sees("[7 Doctor]")
        await terminal.click(": menu")
        await terminal.sees("Commands")
        await terminal.type("pane")
        await terminal.sees("Slots pane", without=["filter as you type"])
        await terminal.click("Slots pane", times=2)
        await terminal.sees("[2 Slots]")
        await terminal.click("? help")
        await terminal.sees("Keys")
        await terminal.click_at(0, 0)
        await terminal.sees("[2 Slots]")
        await terminal.click("Holds")
        await terminal.sees("[3 Holds]")


async def test_a_click_below_the_rows_chooses_none():
    async with running("snapshots/mixed") as terminal:
        await terminal.type(":slots pane")
        await terminal.sees("Slots pane", without=["Queue pane"])
        await terminal.click_at(60, terminal.app.screen._table.region.y + 3, times=2)
        await terminal.press("ctrl+u")
        await terminal.sees("Commands", "filter as you type")


class Shrinking(PoolWrapper):
    gone = 0

    @property
    def info(self):
        return replace(super().info, is_live=True)

    def snapshot_for(self, needs, *, wait=None):
        whole = super().snapshot()
        return replace(whole, jobs=whole.jobs[self.gone :], slots=() if self.gone else whole.slots)


async def test_a_paused_screen_stands_still_and_says_so():
    pool = Shrinking(DumpPool(DATA / "snapshots/mixed"))
    async with running(pool, (80, 24)) as terminal:
        await terminal.sees("14 jobs")
        await terminal.press("Z")
        pool.gone, console = 2, terminal.app.main
        await terminal.until(lambda: len(console.rewinder.newest.snapshot.jobs) == 12, "a reading")
        await terminal.sees("PAUSED", "14 jobs")
        assert console.pool_state.snapshot.machines
        names = [machine.name for machine in console.pool_state.snapshot.machines]
        with pytest.raises(BadRequest, match="no longer in the pool"):
            preview_machines(console.pool_state.pool, Drain(), names)
        await terminal.press("Z")
        await terminal.sees("12 jobs", without=["PAUSED"])


async def test_a_command_is_for_the_job_that_the_palette_was_opened_on():
    pool = Shrinking(DumpPool(DATA / "snapshots/mixed"))
    first = str(pool.snapshot().jobs[0].id)
    async with running(pool, (80, 24)) as terminal:
        await terminal.go_to(first)
        await terminal.press(":")
        await terminal.sees("Commands")
        pool.gone, console = 2, terminal.app.main
        await terminal.until(lambda: len(console.rewinder.newest.snapshot.jobs) == 12, "a reading")
        await terminal.type("copy the ids\r")
        await terminal.sees("12 jobs")
        assert terminal.app.clipboard == first


async def test_the_bar_says_what_enter_does_while_a_filter_is_typed():
    async with running("snapshots/mixed", (160, 24)) as terminal:
        await terminal.sees("14 jobs", "Enter open")
        await terminal.type("/bob")
        await terminal.sees("Enter keep the filter")
        await terminal.press("enter")
        await terminal.sees("Enter open")


async def test_editing_keys_keep_their_place_in_a_burst_of_letters():
    async with running(MemoryPool([job(1)])) as terminal:
        await terminal.is_on("1.0")
        await terminal.type("Xold\x15mine.cvs\x7f\x7fsv\x01all-")
        await terminal.sees("Export", "│ all-mine.csv │")
        answers = []
        challenge = Challenge(host="head", text="Password:", reply=ReplyKind.SECRET)
        await terminal.app.push_screen(LoginDialog(challenge), answers.append)
        await terminal.type("wrong\x15sex\x7fcret\r")
        await terminal.until(lambda: answers, "the password")
        assert answers == ["secret"]
