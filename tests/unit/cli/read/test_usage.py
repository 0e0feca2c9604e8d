"""The `usage` command on dumps."""

import csv
import io

import pytest

from scheduler_core.classad import write_ads
from tests.support import ads
from tests.support.cli import MIXED
from tests.support.finished_jobs import HOUR, NOW, finished, oversized_batch, queued


@pytest.fixture
def usage(cli, tmp_path):
    def run(*words, **parts):
        for name, members in parts.items():
            (tmp_path / f"{name}.ads").write_text("".join(write_ads(each.ad for each in members)))
        return cli("--snapshot", tmp_path, "usage", *words)

    return run


def test_a_history_alone_counts_time_from_its_last_job(usage):
    ran = usage(
        "--since", "30m", "--json", history=[finished(1), finished(2, start=NOW - 9 * HOUR)]
    )
    assert (ran.status, ran.err) == (0, "")
    assert ran.json == [
        {"name": "amy", "jobs": 1, "core_hours": 1, "gpu_hours": 0, "lost_core_hours": 0}
        | {"cpu_efficiency": 0.25, "memory_efficiency": 0.25, "median_wait": 60}
        | {"running_core_hours": None}
    ]
    assert usage("--json").json[0]["core_hours"] == 4
    ran = usage("--since", "7d", "--json")
    assert (ran.status, ran.json[0]["jobs"]) == (0, 2)
    assert "the history reaches back only to" in ran.err


def test_csv_has_the_keys_of_json_and_keeps_text_as_text(usage):
    history = [finished(extra='JobBatchName = "=1+2,\\"x\\033[2J"')]
    (row,) = csv.DictReader(io.StringIO(usage("--by", "batch", "--csv", history=history).out))
    assert list(row) == list(usage("--by", "batch", "--json").json[0])
    assert (row["name"], row["core_hours"]) == ("'=1+2,\"x␛[2J", "2.0")
    assert "\x1b" not in usage("--by", "batch").out


def test_a_dump_shows_the_right_size_and_previews_its_fix_but_refuses_it(usage):
    parts = {"history": oversized_batch(), "jobs": [queued(0)], "slots": [ads.slot("n1")]}
    said = " ".join(usage("--by", "batch", **parts).out.split())
    assert "asked for 16 GB, and none used more than 512 MB. Ask for 640 MB." in said
    (row,) = usage("--by", "batch", "--json").json
    assert (row["right_memory_mb"], row["more_at_once"], row["idle_to_fix"]) == (640, 6, 1)
    dry = usage("--by", "batch", "--fix", "--dry-run", "--json")
    assert (dry.status, dry.outcomes) == (0, {"2.0": "unchanged"})
    assert "RequestMemory 16384 → 640" in dry.err
    ran = usage("--by", "batch", "--fix", "--yes")
    assert ran.status == 1
    assert "read-only" in ran.err


def test_names_choose_rows(usage):
    ran = usage("bob", "eve", "--json", history=[finished(1), finished(2, extra='Owner = "bob"')])
    assert [row["name"] for row in ran.json] == ["bob"]
    assert "no user named eve" in ran.err


@pytest.mark.parametrize(
    "words",
    [["--since", "soon"], ["--since", "1h", "--until", "2h"], ["--fix"], ["--csv", "--json"]],
)
def test_bad_options_are_refused(usage, words):
    ran = usage(*words, history=[finished()])
    assert (ran.status, ran.out) == (2, "")


def test_a_dump_with_no_history_says_so(cli):
    ran = cli(*MIXED, "usage")
    assert ran.status == 1
    assert "does not offer history" in ran.err
