"""The files that X writes."""

import csv
import json
import re
import time

from condor_tui.columns.dag import NODE_COLUMNS
from condor_tui.columns.limits import LIMIT_COLUMNS
from condor_tui.columns.settings import SETTING_COLUMNS
from condor_tui.columns.usage import USAGE_COLUMNS
from condor_tui.tui.pane_registry import PANES
from condor_tui.tui.panes.events.columns import EVENT_COLUMNS
from condor_tui.tui.panes.list_pane import ListPane
from scheduler_core.pools import DumpPool
from tests.support.memory_pool import MemoryPool, job
from tests.support.paths import DOCS
from tests.support.tui import running

NOON = 1_700_000_000


#: The panes that show no list of records, and so have nothing to export.
NO_EXPORT = {"Overview", "Debugger", "Output", "Log", "Map"}
#: The keys, from the Queue, of the pages that have no key of their own.
PAGE_KEYS = {"Job or slot": "enter", "Timeline": "t"}
#: The pages that a queue of one plain job does not lead to.
PAGE_COLUMNS = {
    "DAG": NODE_COLUMNS,
    "Events": EVENT_COLUMNS,
    "Limits": LIMIT_COLUMNS,
    "Settings": SETTING_COLUMNS,
    "Usage": USAGE_COLUMNS,
}


async def test_every_column_of_every_pane_exports_the_fields_that_the_manual_lists():
    manual = (DOCS / "export.md").read_text()
    rows = re.findall(r"^\| ([A-Z][A-Za-z ]+) \| (`.*) \|$", manual, re.MULTILINE)
    listed = {title: re.findall(r"`(\w+)`", names) for title, names in rows}
    assert listed.keys() == {entry.title for entry in PANES} - NO_EXPORT
    async with running(MemoryPool([job(1)])) as terminal:
        main = terminal.app.main

        async def columns_of(entry):
            await terminal.show_pane("Queue")
            await terminal.is_on("1.0")
            await terminal.press(entry.key or PAGE_KEYS[entry.title])
            assert main.pane.title == entry.title
            await terminal.until(lambda: main.pane.view.table.table_data.columns, entry.title)
            offered = main.pane._columns.built_in if isinstance(main.pane, ListPane) else ()
            shown = main.pane.view.table.table_data.columns
            return [each for each in offered or shown if each.title]

        for entry in (entry for entry in PANES if entry.title in listed):
            columns = PAGE_COLUMNS.get(entry.title) or await columns_of(entry)
            assert [each.title for each in columns if each.fields is None] == [], entry.title
            assert columns[0].fields, entry.title
            names = [name for each in columns for name in each.fields if name != "is_stale"]
            assert names == listed[entry.title]


async def exported(terminal, path):
    await terminal.until(lambda: terminal.app.main.check_action("export", ()), "some rows")
    await terminal.press("X", "ctrl+u")
    await terminal.sees("Export", without=[time.strftime("-%Y")])
    await terminal.type(f"{path}\r")
    await terminal.until(lambda: terminal.app.screen is terminal.app.main, f"{path.name}")
    with path.open(newline="") as file:
        return json.load(file) if path.suffix == ".json" else list(csv.DictReader(file))


async def test_values_are_exact_and_every_column_has_its_fields(tmp_path):
    job = (
        f'ClusterId = 1\nOwner = "ann"\nCmd = "{"x" * 300}"\nQDate = {NOON}\nRequestMemory = 2049\n'
    )
    (tmp_path / "jobs.ads").write_text(
        f'{job}ProcId = 10\nJobStatus = 2\nRemoteHost = "slot1_1@n1"\nJobLeaseDuration = 60\n\n'
        f'{job}ProcId = 11\nJobStatus = 5\nHoldReason = "no"\nHoldReasonCode = 13\n\n'
    )
    (tmp_path / "history.ads").write_text(
        f"{job}ProcId = 1\nJobStatus = 4\nNumJobStarts = 1\nMemoryUsage = 77\n"
        "ExitBySignal = true\nExitSignal = 9\nExitCode = 0\n\n"
    )
    slot = 'Machine = "n1"\nState = "Claimed"\nMemory = 1500\n'
    (tmp_path / "slots.ads").write_text(
        f'{slot}Name = "slot1@n1"\nPartitionableSlot = true\nCpus = 5\nTotalSlotCpus = 8\n\n'
        f'{slot}Name = "slot1_1@n1"\nDynamicSlot = true\nCpus = 3\n\n'
    )
    wanted = {
        "Queue": {"job": "1.10", "proc": 10, "request_memory_mb": 2049, "submitted": NOON}
        | {"status": "running", "command": "x" * 300, "next_run": None, "is_stale": False},
        "Slots": {"slot": "slot1@n1", "type": "partitionable", "cpus": 5, "memory_mb": 1500},
        "Holds": {"job": "1.11", "reason": "no", "code": 13},
        "Leases": {"job": "1.10", "slot": "slot1_1@n1"},
        "Users": {"name": "ann", "held": 1, "is_group": False},
        "Doctor": {"jobs": 1},
        "History": {"exit_code": None, "exit_signal": 9, "used_memory_mb": 77},
    }
    async with running(DumpPool(tmp_path)) as terminal:
        for pane, fields in wanted.items():
            await terminal.show_pane(pane)
            first = (await exported(terminal, tmp_path / f"{pane}.json"))[0]
            assert {name: first[name] for name in fields} == fields
        await terminal.press("t")
        assert (await exported(terminal, tmp_path / "t.json"))[0]["step"] == "submitted"
        await terminal.press("escape", "enter")
        assert {"attribute": "Owner", "expr": '"ann"'} in await exported(
            terminal, tmp_path / "a.csv"
        )
        await terminal.show_pane("Queue")
        rows = await exported(terminal, tmp_path / "q.csv")
    local = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(NOON))
    assert [(row["proc"], row["submitted"]) for row in rows] == [("10", local), ("11", local)]
