import json

import pytest

from tests.support.cli import MIXED
from tests.support.paths import DATA


@pytest.mark.parametrize(
    ("expr", "printed"),
    [("-7/2", "-3"), ("-x", "undefined"), ('strcat("a", 1)', '"a1"'), ("{1, 1/0}", "{ 1, error }")],
)
def test_it_prints_the_value(cli, expr, printed):
    ran = cli("eval", expr)
    assert (ran.status, ran.out) == (0, printed + "\n")


def test_a_syntax_error_points_at_the_spot(cli):
    ran = cli("eval", "Memory >= && x")
    assert ran.status == 2
    assert "expected a value" in ran.err
    assert ran.err.endswith("  Memory >= && x\n            ^\n")


def test_ads_come_from_files_in_any_form(cli, tmp_path):
    (tmp_path / "my").write_bytes(b"\xef\xbb\xbfA = 2\r\n")
    (tmp_path / "target").write_text('[{"B": "\\/Expr(TARGET.A + 1)\\/"}]')
    ran = cli("eval", "A * B", "--my", tmp_path / "my", "--target", tmp_path / "target", "--json")
    assert ran.json == {"type": "integer", "value": 6}


def test_a_missing_file_is_bad_input(cli, tmp_path):
    ran = cli("eval", "1", "--my", tmp_path / "gone")
    assert ran.status == 2
    assert "gone: No such file" in ran.err


def test_the_job_is_my_and_a_slot_alone_is_too(cli):
    assert cli(*MIXED, "eval", "MY.Owner", "--job", "3.0", "--slot", "slot1").out == '"alice"\n'
    assert cli("eval", "MY.TotalSlotCpus", "--slot", "slot1@localhost", *MIXED).out == "8\n"


def test_the_clock_is_the_dumps_own_unless_it_is_moved(cli):
    assert cli(*MIXED, "eval", "time()", "--job", "3.0").out == "1798199653\n"
    assert cli("eval", "time()", "--at", "1970-01-02T00:00+00:00").out == "86400\n"
    assert cli("eval", "time()", "--at", "teatime").status == 2


def test_the_trace_marks_the_deciding_clause_and_where_undefined_began(cli):
    lines = cli(*MIXED, "eval", "Requirements", "--job", "4.0", "--slot", "slot1", "--trace").out
    assert [line.split()[0] for line in lines.splitlines() if "decides" in line] == ["OpSysAndVerr"]
    assert "no ad defines it" in lines


def test_debug_logs_on_stderr(cli):
    ran = cli(*MIXED, "eval", "debug(RequestMemory * 2)", "--job", "3.0")
    assert ran.out == "131072\n"
    assert "Classad debug: RequestMemory --> 65536" in ran.err


def test_running_out_of_budget_is_not_error(cli):
    doubling = "; ".join(f"a{n + 1} = a{n} + a{n}" for n in range(60))
    ran = cli("eval", f"[a0 = 1; {doubling}].a60", "--json")
    assert (ran.status, ran.json) == (2, {"type": "budget-exceeded"})


def test_batch_answers_as_the_recorded_cases_do(cli):
    lines = (DATA / "classad-cases.jsonl").read_text().splitlines()[::10]
    cases = [case for case in map(json.loads, lines) if "time" not in case["expr"].lower()]
    ran = cli("eval", "--batch", stdin="\r\n".join(map(json.dumps, cases)))
    expected = [{key: case[key] for key in ("type", "value") if key in case} for case in cases]
    assert [json.loads(line) for line in ran.out.splitlines()] == expected
    assert ran.status == 0


def test_a_bad_batch_line_keeps_the_answers_in_step(cli):
    ran = cli("eval", "--batch", stdin='{"expr": "1"}\nnonsense\n\n{"expr": "2"}\n')
    assert [json.loads(line)["type"] for line in ran.out.splitlines()] == [
        "integer", "bad-input", "integer",
    ]  # fmt: skip
    assert ran.status == 2
    assert "stdin:2" in ran.err
