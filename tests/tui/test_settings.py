"""Switching pools, saving profiles, filters and columns, and copying, with real keys."""

import pytest

from condor_tui.settings.file import load_settings
from condor_tui.settings.model import Profile
from condor_tui.settings.source_spec import DumpSource
from tests.support.paths import SNAPSHOTS
from tests.support.settings import DUMP, write_settings
from tests.support.tui import running

OTHER = next(each for each in sorted(SNAPSHOTS.iterdir()) if each.is_dir() and each != DUMP)


@pytest.fixture(autouse=True)
def _no_local_pool(monkeypatch):
    monkeypatch.setattr("condor_tui.tui.dialogs.pools.default_source", lambda: None)


async def choose(terminal, name):
    await terminal.go_to(name)
    await terminal.press("enter")


async def test_switching_takes_the_profiles_marks_and_leaves_the_last_pools_behind(tmp_path):
    write_settings(
        f"[profiles.first]\nsnapshot = '{DUMP}'\n[profiles.broken]\nsnapshot = '{tmp_path}'\n"
        f"[profiles.prod]\nsnapshot = '{OTHER}'\nproduction = true\ntheme = 'light'\n"
    )
    async with running(load_settings().profile("first")) as terminal:
        await terminal.go_to("2.0")
        await terminal.press("space")
        await terminal.sees("1 marked", without=["PRODUCTION"])
        await terminal.press("P")
        await choose(terminal, "prod")
        await terminal.sees("PRODUCTION", OTHER.name, "[0 Overview]", without=[DUMP.name])
        await terminal.show_pane("Queue")
        await terminal.sees("jobs", without=["marked"])
        assert terminal.app.theme == "light"
        await terminal.press("P")
        await choose(terminal, "broken")
        await terminal.sees("✗", "jobs.ads", "Pools")
        await choose(terminal, "first")
        await terminal.sees(DUMP.name, "Largest users", without=["PRODUCTION", "jobs.ads"])
        assert terminal.app.theme == "dark"


async def test_what_is_saved_is_there_the_next_time():
    async with running(Profile.unsaved(DumpSource(DUMP)), read_only=True) as terminal:
        await terminal.press("T", "P", "w")
        await terminal.type("mine\r")
        await terminal.go_to("mine in use read-only")
        await terminal.press("p")
        await terminal.sees("PRODUCTION")
        await terminal.press("d")
        await terminal.sees("PRODUCTION read-only default")
        await terminal.press("escape")
        await terminal.sees("PRODUCTION", "[1 Queue]")
        await terminal.type("/ClusterId == 2\r")
        await terminal.sees("1 of 5 jobs")
        await terminal.press("F", "w")
        await terminal.type("[b]two\r")
        await terminal.sees("[b]two ClusterId == 2")
        await terminal.press("escape", "C")
        await terminal.go_to("[x] COMMAND")
        await terminal.press("space")
        await terminal.go_to("[x] OWNER")
        await terminal.type("]\r")
        await terminal.sees("STATUS OWNER", without=["COMMAND"])
        theme = terminal.app.theme
    settings = load_settings()
    assert settings.marks(settings.profile("mine")) == ["PRODUCTION", "read-only", "default"]
    async with running(settings.profile("mine")) as terminal:
        await terminal.sees("PRODUCTION", "STATUS OWNER", "5 jobs")
        assert terminal.app.theme == theme != "dark"
        await terminal.press("F")
        await choose(terminal, "[b]two")
        await terminal.sees("1 of 5 jobs")
        await terminal.press("F")
        await terminal.is_on("two")
        await terminal.press("x")
        await terminal.sees("None yet")
    assert not load_settings().preferences_of("mine").filters


async def test_a_production_pool_is_marked_however_it_is_named():
    write_settings(f"[profiles.prod]\nsnapshot = '{DUMP}'\nproduction = true\n")
    async with running(Profile.unsaved(DumpSource(DUMP)), (80, 24)) as terminal:
        await terminal.sees("PRODUCTION", DUMP.name)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("them = 1", "them: unknown key"),
        ("theme = 'pink'", "pink"),
        ("columns.queue = 'HUE'", "HUE"),
        ("\n[filters.qeue]\na = 'b'", "settings.toml:2: filters.qeue: no such pane"),
        ("\nexpressions.queue.'a: b' = '1 +'", "settings.toml:2: expressions.queue.A: B: column"),
    ],
)
async def test_bad_settings_only_warn_when_the_pool_is_named(text, said):
    write_settings(text)
    async with running(Profile.unsaved(DumpSource(DUMP)), (200, 30)) as terminal:
        await terminal.sees(said, "5 jobs")


async def test_copying_the_marked_jobs():
    async with running("snapshots/dead-node") as terminal:
        await terminal.go_to("2.0")
        await terminal.press("space")
        await terminal.go_to("5.0")
        await terminal.press("space", "y")
        await terminal.sees("Copied")
        assert terminal.app.clipboard == "2.0 5.0"
