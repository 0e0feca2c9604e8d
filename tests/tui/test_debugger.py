import threading

from condor_tui.settings.debugger_history import load_expressions
from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.debug_tree import DebugStep
from scheduler_core.model import Edit, JobId
from tests.support.memory_pool import MemoryPool
from tests.support.tui import running


async def debug(terminal, row):
    await terminal.go_to(row)
    await terminal.press("d")
    await terminal.sees("[4 Debugger]", "EXPRESSION")


async def test_one_key_shows_the_deciding_clause_of_a_job_that_was_only_listed():
    async with running(MemoryPool.from_dump("snapshots/mixed"), (80, 24)) as terminal:
        await debug(terminal, "4.0 bob")
        await terminal.is_on('OpSysAndVerr == "Debian12" undefined ← decides 0 of 5')
        await terminal.sees("MY job 4.0 TARGET slot1@localhost", "no ad defines it", "5 of 5")
        await terminal.press("escape")
        await terminal.is_on("4.0 bob")


async def test_every_keystroke_gives_new_values_and_counts():
    async with running("snapshots/mixed") as terminal:
        await debug(terminal, "4.0 bob")
        await terminal.type("nTARGET.Memory/1 > 20")
        await terminal.sees("true", "5 of 5")
        await terminal.type("0")
        await terminal.sees("3 of 5")
        await terminal.type(" &&")
        await terminal.sees("✗ expected a value", "3 of 5")
        await terminal.type(" true || false")
        await terminal.sees("reads as (TARGET.Memory/1 > 200 && true) || false")


async def test_slow_counts_follow_the_tree(monkeypatch):
    may_count = threading.Event()
    accepted = DebugStep.accepted
    monkeypatch.setattr(DebugStep, "accepted", lambda *args: may_count.wait() and accepted(*args))
    async with running("snapshots/mixed") as terminal:
        try:
            await terminal.go_to("4.0 bob")
            await terminal.press("d")
            await terminal.sees("TARGET.Memory", "counting…")
        finally:
            may_count.set()
        await terminal.sees("SLOTS", " of ", without=["counting…"])


async def test_completion_and_history():
    async with running("snapshots/mixed") as terminal:
        await debug(terminal, "4.0 bob")
        await terminal.press("n", *"tar", "tab", *"opsysa", "tab")
        await terminal.sees("┃ TARGET.OpSysAndVer ┃", '"Debian12"')
        await terminal.press("enter", "n", "7", "ctrl+p")
        await terminal.sees("┃ TARGET.OpSysAndVer ┃")
        await terminal.press("ctrl+n")
        await terminal.sees("┃ 7 ┃")
        await terminal.press("enter")
        await terminal.until(lambda: load_expressions()[-1:] == ["7"], "the history to be saved")
    async with running("snapshots/mixed") as terminal:
        await terminal.show_pane("Debugger")
        box = terminal.app.main.pane.editor
        await terminal.until(lambda: "7" in box._past, "the history to be read")
        await terminal.press("n", *["ctrl+p"] * 5)
        await terminal.sees("┃ TARGET.OpSysAndVer ┃")


async def test_an_override_changes_the_result_and_can_be_dropped():
    async with running("snapshots/mixed") as terminal:
        await debug(terminal, "3.0 alice")
        await terminal.is_on("TARGET.Memory >= RequestMemory false")
        await terminal.press("o", "ctrl+u", *"RequestMemory = 1024", "enter")
        await terminal.sees("as if job: RequestMemory = 1024", "✓ && true 2 of 5")
        await terminal.press("u")
        await terminal.sees("✗ && false 0 of 5", without=["as if"])


async def test_an_edit_inside_a_reference_shows_in_the_outer_expression():
    async with running("snapshots/mixed") as terminal:
        await debug(terminal, "3.0 alice")
        await terminal.go_to("= RequestMemory 65536")
        await terminal.press("enter")
        await terminal.sees("Requirements › RequestMemory", "│ 65536 │")
        await terminal.press("e", "backspace", "backspace", "backspace", "enter")
        await terminal.sees("= 65 65")
        await terminal.press("escape")
        await terminal.sees("as if job: RequestMemory = 65", "✓ && true 5 of 5")


async def test_moving_the_clock_opens_a_night_window_in_the_machines_zone():
    async with running("snapshots/night-window") as terminal:
        await terminal.press("2")
        await debug(terminal, "slot1")
        await terminal.press("t", *"+6h", "enter")
        await terminal.sees("in 6 h", "✗ || false 0 of 1", without=["at now"])
        await terminal.press("]")
        await terminal.sees("in 7 h", "✓ || true 1 of 1")


async def test_a_key_does_not_overtake_the_answer_of_a_dialog_that_has_just_closed():
    async with running("snapshots/night-window") as terminal:
        await terminal.press("2")
        await debug(terminal, "slot1")
        await terminal.press("t")
        await terminal.sees("Move the clock")
        terminal.app.screen.finish(terminal.app.main.pool_state.snapshot.now + 6 * 3600)
        await terminal.press("]")
        await terminal.sees("in 7 h", "✓ || true 1 of 1")


async def test_start_is_evaluated_with_no_job_as_a_startd_does():
    async with running("snapshots/stuck-owner") as terminal:
        await debug(terminal, "3.0 alice")
        await terminal.press("N")
        await terminal.sees("TARGET no job", 'TARGET.Owner =?= "testuser" false')


async def test_a_clauses_slots_are_listed_by_value_and_one_can_be_chosen():
    async with running("snapshots/mixed") as terminal:
        await debug(terminal, "4.0 bob")
        await terminal.press("n", *"TARGET.Memory > 500", "enter")
        await terminal.sees("2 of 5")
        await terminal.press("l")
        await terminal.sees("Accepted Memory from 1 GB to 14.4 GB 2", "Memory = 128 MB 2")
        await terminal.go_to("Memory = 384 MB")
        await terminal.press("enter")
        await terminal.go_to("slot1_3@localhost")
        await terminal.press("enter")
        await terminal.sees("TARGET slot1_3@localhost", "false")


async def test_the_edited_expression_is_written_back_after_a_preview():
    pool = MemoryPool.from_dump("snapshots/mixed")
    async with running(pool) as terminal:
        await debug(terminal, "4.0 bob")
        await terminal.press("e", "f7", *"TARGET.Cpus > 0", "enter", "s")
        await terminal.sees("Set Requirements of 1 job?", "was (OpSysAndVerr")
        await terminal.press("y")
        await terminal.sees("─ Requirements ─", "│ TARGET.Cpus > 0 │")
        assert pool.acts == [(Edit("Requirements", Expr("TARGET.Cpus > 0")), [JobId(4, 0)])]


async def test_another_job_can_be_chosen():
    async with running("snapshots/mixed") as terminal:
        await debug(terminal, "4.0 bob")
        await terminal.press("J")
        await terminal.is_on("4.0 bob ○ idle 1 min")
        await terminal.press("up", "enter")
        await terminal.sees("MY job 3.0", "14.4 GB ≥ 64 GB", without=["OpSysAndVerr"])
