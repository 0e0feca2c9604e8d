"""The Usage page."""

import json
from dataclasses import replace

from tests.support import ads
from tests.support.finished_jobs import (
    HOUR,
    NOW,
    PoolWithHistory,
    finished,
    oversized_batch,
    queued,
)
from tests.support.tui import running


def pool_of_two_users():
    bobs = finished(3, start=NOW - 50 * HOUR, extra='Owner = "bob"; JobBatchName = "[b]old[/b]"')
    return PoolWithHistory([*oversized_batch(), bobs], [queued(0), queued(1)], [ads.slot("n1")])


async def test_the_keys_change_the_period_and_the_grouping_and_the_list_exports(tmp_path):
    async with running(pool_of_two_users(), (80, 24), "Users") as terminal:
        await terminal.press("U")
        await terminal.sees("By user, the last day", "amy", "━" * 12, without=["bob", "reaches"])
        await terminal.press("p")
        await terminal.sees("the last 7 days", "bob", "the history reaches back only to")
        await terminal.press("b")
        await terminal.sees("By group", "<none>")
        await terminal.press("b")
        await terminal.sees("By batch", "[b]old[/b]", "640 MB")
        await terminal.press("X", "ctrl+u")
        await terminal.type(f"{tmp_path / 'out.json'}\r")
        await terminal.sees("Wrote 2 rows")
        first = json.loads((tmp_path / "out.json").read_text())[0]
        assert (first["name"], first["core_hours"], first["right_memory_mb"]) == ("fits", 10, 640)


async def test_the_fix_is_previewed_and_then_no_longer_offered():
    pool = pool_of_two_users()
    async with running(pool, (80, 24), "Users") as terminal:
        await terminal.press("U", "p", "p", "p", "b", "b")
        await terminal.sees("the whole history", "f fixes 2 idle jobs")
        await terminal.press("f")
        await terminal.sees("Right-size 2 idle jobs?", "RequestMemory 16384 → 640")
        assert pool.acts == []
        await terminal.press("y")
        await terminal.sees("By batch", "640 MB", without=["f fixes", "Right-size"])
        assert [job.ad.integer("RequestMemory") for job in pool.whole.values()] == [640, 640]


async def test_another_moment_is_read_afresh():
    async with running(pool_of_two_users(), pane="Users") as terminal:
        await terminal.press("U", "p", "p", "p")
        await terminal.sees("bob")
        pane = terminal.app.main.pane
        terminal.app.main.show_state = lambda *_: None
        other = PoolWithHistory([finished(extra='Owner = "eve"')])
        pane.change_moment(replace(pane.pool_state, pool=other))
        pane.show_state(pane.pool_state)
        await terminal.sees("eve", without=["bob"])
