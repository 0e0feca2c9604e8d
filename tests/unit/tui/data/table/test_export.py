import csv
import json

import pytest

from condor_tui.tui.data.table.export import export, read_path
from condor_tui.tui.data.table.table_data import TableRequest
from condor_tui.tui.panes.audit.pane import audit_table
from scheduler_core.audit.record import AuditItem, AuditRecord
from tests.support.tables import jobs_with, table_of

NOON = 1_700_000_000
AWKWARD = ["=cmd|' /C calc'!A0", "+1", " @SUM(A1)", 'a "b", c\r\nd', "● zoë [b]", "007"]


def test_exported_text_stays_text(tmp_path):
    table_data = table_of(jobs_with([{"N": each} for each in [*AWKWARD, -5]] + [{}]), "N")
    assert (
        export(table_data, 0, tmp_path / "a.json") == export(table_data, 0, tmp_path / "a.CSV") == 8
    )
    rows = json.loads((tmp_path / "a.json").read_text())
    assert {row["job"]: row["X"] for row in rows} == {
        f"1.{n}": each for n, each in enumerate([*AWKWARD, -5, None])
    }
    with (tmp_path / "a.CSV").open(newline="") as file:
        found = {row["X"] for row in csv.DictReader(file)}
    assert found == {*(f"'{each}" for each in AWKWARD[:3]), *AWKWARD[3:], "-5", ""}


def test_no_export_can_steer_the_terminal_that_shows_it(tmp_path):
    text = "a\x1b[2J\a\x7f\x9b\u202e\rb\udcff\tc"
    table_data = table_of(jobs_with([{"N": text}]), "N")
    for name in ("a.csv", "a.json"):
        export(table_data, 0, tmp_path / name)
    with (tmp_path / "a.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["X"] == "a␛[2J␇␡\ufffd\ufffd␍b\ufffd\tc"
    written = (tmp_path / "a.json").read_text()
    assert written.replace("\n", "").isprintable()
    assert json.loads(written)[0]["X"] == text


def test_an_export_replaces_nothing(tmp_path):
    table_data, kept = table_of(jobs_with([{}]), "1"), tmp_path / "kept.csv"
    kept.write_text("mine")
    (tmp_path / "link.csv").symlink_to(tmp_path / "elsewhere")
    for path in (kept, tmp_path / "link.csv"):
        with pytest.raises(ValueError, match="exists already"):
            export(table_data, 0, path)
    with pytest.raises(ValueError, match="No such file"):
        export(table_data, 0, tmp_path / "no" / "a.csv")
    with pytest.raises(ValueError, match=r"\.csv or \.json"):
        read_path("a.xlsx")
    assert kept.read_text() == "mine"


def test_a_change_has_a_row_for_each_job(tmp_path):
    items = (
        AuditItem(subject="1.0", old="1", new="2", outcome="done"),
        AuditItem(subject="1.1", old=None, new="2"),
    )
    record = AuditRecord(
        id="a", time=NOON, user="ann", pool="p", kind="k", action="edit", items=items
    )
    export(audit_table([record], TableRequest()), 0, tmp_path / "a.json")
    rows = json.loads((tmp_path / "a.json").read_text())
    assert [(row["time"], row["subject"], row["old"], row["outcome"]) for row in rows] == [
        (NOON, "1.0", "1", "done"),
        (NOON, "1.1", None, "unknown"),
    ]
