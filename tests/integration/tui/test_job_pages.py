"""A job's pages, on a real daemon."""

from tests.support.tui import SMALL, running


async def test_from_the_history_to_a_jobs_ad_timeline_and_output(daemon):
    daemon.run("exit 0")
    daemon.run("echo last words; kill -9 $$", "output = out\nlog = log")
    async with running(daemon.pool, SMALL) as terminal:
        await terminal.show_pane("History")
        await terminal.sees("✓ 0", "✗ signal 9")
        await terminal.type("/ExitBySignal == true")
        await terminal.sees("signal 9 (SIGKILL)", without=["✓ 0"])
        await terminal.press("enter", "t")
        await terminal.sees("submitted", "started", "✗ failed")
        await terminal.press("l")
        await terminal.sees("last words")
        await terminal.press("escape", "enter")
        await terminal.sees("Job 2.0", "ATTRIBUTE", "attributes")
