import random
import threading

from textual.app import App

from condor_tui.columns.column import Column
from condor_tui.tui.data.table.table_data import Row, TableData
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.table import Table
from scheduler_core.support.cancel import checkpoint
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import Terminal, running


async def test_only_the_rows_on_screen_are_ever_formatted():
    formatted = set()
    column = Column("N", lambda number, _: formatted.add(number) or f"row {number}")
    async with running(MemoryPool([job(1)]), (80, 24)) as terminal:
        await terminal.is_on("1.0")
        terminal.app.main.pane.query_one(Table).show(
            TableData([column], [Row(n, n) for n in range(100_000)])
        )
        await terminal.press("down", "pagedown", "end", "up")
        await terminal.is_on("row 99998")
        assert len(formatted) < 100


async def test_a_new_table_repaints_every_line_that_changed_and_no_other(monkeypatch):
    rng, texts = random.Random(1), {n: f"row {n}" for n in range(15)}
    columns = [Column("N", lambda text, _: text)]
    async with running(MemoryPool([job(1)]), (80, 24)) as terminal:
        await terminal.is_on("1.0")
        table, painted = terminal.app.main.pane.query_one(Table), []
        render_line = table.render_line
        monkeypatch.setattr(table, "render_line", lambda y: painted.append(y) or render_line(y))

        def paint():
            painted.clear()
            table.show(TableData(columns, [Row(n, text) for n, text in sorted(texts.items())]))
            return [strip.text for strip in table.render_lines(table.size.region)]

        paint()
        texts[3] = "new 3"
        assert "new 3" in paint()[4]
        assert painted == [4]
        for _ in range(200):
            number = rng.randrange(30)
            if rng.random() < 0.5:
                texts[number] = "x" * rng.randint(1, 9)
            else:
                texts.pop(number, None)
            table.action_move(rng.randint(-3, 3))
            assert paint() == [render_line(y).text for y in range(table.size.height)]


async def test_newer_work_stops_older_work_and_only_the_newest_answers():
    answers, has_started = [], threading.Event()

    def endless():
        has_started.set()
        while True:
            checkpoint()

    async with App().run_test() as pilot:
        lane = LatestTask(pilot.app)
        lane.run(endless, answers.append)
        has_started.wait()
        for number in range(5):
            lane.run(lambda number=number: number, answers.append)
        await Terminal(pilot).until(lambda: answers, "an answer")
    assert answers == [4]
