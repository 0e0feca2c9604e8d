import threading

from textual.app import App

from condor_tui.background import Lane
from condor_tui.views.sheet import Column, Folds, Row, Sheet, fit_widths
from condor_tui.views.styled import bar, plain
from condor_tui.widgets.table import Table
from scheduler_core.pacing import checkpoint
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import Terminal, running


async def test_only_the_rows_on_screen_are_ever_formatted():
    formatted = set()
    column = Column("N", lambda number, _: formatted.add(number) or f"row {number}")
    async with running(MemoryPool([job(1)]), (80, 24)) as terminal:
        await terminal.is_on("1.0")
        terminal.app.main.pane.query_one(Table).show(
            Sheet([column], [Row(n, n) for n in range(100_000)])
        )
        await terminal.press("down", "pagedown", "end", "up")
        await terminal.is_on("row 99998")
        assert len(formatted) < 100


def test_a_folded_row_stands_for_its_members():
    group = Row("group", None, [Row("a", None), Row("b", None)], ["a", "b"])
    roots = [Row("first", None), group]
    assert Sheet([], roots, Folds(open_by_default=True)).position("b") == 3
    assert Sheet([], roots, Folds(open_by_default=False)).position("b") == 1


def test_columns_give_way_in_order_and_the_flexible_one_takes_the_rest():
    sheet = Sheet([Column("A", str), Column("B", str, expendable=1), Column("C", str, 99, 5)])
    assert fit_widths(sheet, [10, 10, 50], 100) == {0: 10, 1: 10, 2: 50}
    assert fit_widths(sheet, [10, 10, 50], 30) == {0: 10, 1: 10, 2: 7}
    assert fit_widths(sheet, [10, 10, 50], 20) == {0: 10, 2: 8}


def test_a_bar_is_empty_only_for_nothing_and_full_only_for_everything():
    assert [plain(bar(n, 1000, 3)) for n in (0, 1, 999, 1000)] == ["···", "╸··", "━━╸", "━━━"]


async def test_newer_work_stops_older_work_and_only_the_newest_answers():
    answers, has_started = [], threading.Event()

    def endless():
        has_started.set()
        while True:
            checkpoint()

    async with App().run_test() as pilot:
        lane = Lane(pilot.app)
        lane.run(endless, answers.append)
        has_started.wait()
        for number in range(5):
            lane.run(lambda number=number: number, answers.append)
        await Terminal(pilot).until(lambda: answers, "an answer")
    assert answers == [4]
