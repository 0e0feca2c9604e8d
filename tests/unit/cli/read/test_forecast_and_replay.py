"""The `forecast` and `replay` commands, and the times in a drain's preview, on dumps."""

import pytest

from tests.support.busy_pool import busy_pool, save
from tests.support.finished_jobs import HOUR, NOW


@pytest.fixture
def on_dump(cli, tmp_path):
    save(busy_pool(), tmp_path)
    return lambda *words: cli("--snapshot", tmp_path, *words)


def test_each_idle_job_has_its_times_or_the_reason(on_dump):
    ran = on_dump("forecast", "--json")
    first, second, never = ran.json
    assert (ran.status, ran.err) == (0, "")
    assert list(first) == ["job", "owner", "batch", "ahead", "start", "finish", "basis"]
    assert (second["job"], second["owner"], second["batch"]) == ("2.2", "amy", "fits")
    assert (first["ahead"], second["ahead"]) == (0, 1)
    assert list(first["start"]) == ["p10", "p50", "p90"]
    assert first["start"]["p50"] - NOW == pytest.approx(HOUR / 2, abs=180)
    assert second["finish"]["p50"] - NOW == pytest.approx(2.5 * HOUR, abs=300)
    assert (never["job"], never["start"], never["finish"]) == ("3.0", None, None)
    assert "can never start" in never["basis"]


def test_a_cluster_names_all_its_jobs_once_and_an_unknown_job_is_refused(on_dump):
    assert [row["job"] for row in on_dump("forecast", 2, "2.1", "--json").json] == [
        "2.0",
        "2.1",
        "2.2",
    ]
    ran = on_dump("forecast", "2.1", "2.7")
    assert (ran.status, ran.out) == (2, "")
    assert "there is no job 2.7 in the queue" in ran.err


def test_a_batch_has_the_times_of_its_last_job(on_dump):
    (last,) = on_dump("forecast", "2.2", "--json").json
    assert on_dump("forecast", "--batches", "2.1", "--json").json == [last | {"jobs": 3}]
    assert len(on_dump("forecast", "--batches", "--json").json) == 2


def test_the_text_gives_each_basis_once(on_dump):
    text = " ".join(on_dump("forecast").out.split())
    assert "3.0 bob [b]odd not known not known [1]" in text
    assert "[1] It can never start" in text
    assert "LAST JOB OWNER BATCH JOBS AHEAD START FINISH 2.2 amy fits 3 1 in" in text
    assert text.count("simulated runs") == 1
    assert "has started" in on_dump("forecast", "2.0").out


def test_a_replay_gives_three_results_and_leads_with_who_loses(on_dump):
    words = "replay", "--since", "1d", "--set", " n1.count = 0 "
    found = on_dump(*words, "--json").json
    assert (found["since"], found["until"]) == (NOW - 24 * HOUR, NOW)
    assert found["changed"][0] == (
        {"name": "amy", "jobs": 0, "core_hours": 0, "not_started": 11}
        | {"median_wait": None, "p90_wait": None, "median_wait_range": [None, None]}
    )
    assert found["actual"][0]["median_wait"] == 60
    assert found["unchanged"][0]["jobs"] > 0
    text = " ".join(on_dump(*words).out.split())
    assert text.startswith(found["headline"])
    assert "amy − loses happened" in text
    assert "for ever for ever 0 of 11" in text
    assert all(note in text for note in found["notes"])
    assert "model, new" not in on_dump("replay", "--since", "1d").out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "--since"),
        (("--since", "soon"), "cannot read 'soon' as a time"),
        (("--since", "1d", "--set", "NO_SUCH_KNOB=1"), "NO_SUCH_KNOB"),
        (("--since", "1d", "--set", "START"), "expected NAME=VALUE"),
    ],
)
def test_a_replay_refuses_bad_input(on_dump, words, said):
    ran = on_dump("replay", *words)
    assert (ran.status, ran.out) == (2, "")
    assert said in ran.err


def test_a_drain_says_when_the_machine_will_be_empty_only_if_that_is_known(on_dump, tmp_path):
    assert "probably empty in" in on_dump("drain", "n1", "--dry-run").err
    assert "probably" not in on_dump("drain", "n1", "--dry-run", "--evict").err
    (tmp_path / "history.ads").unlink()
    ran = on_dump("drain", "n1", "--dry-run")
    assert ran.status == 0
    assert "time to empty not known" in ran.err


def test_a_machine_that_waits_for_its_turn_has_no_time(on_dump, tmp_path):
    slots = tmp_path / "slots.ads"
    slots.write_text(slots.read_text() + "\n" + slots.read_text().replace("n1", "n2"))
    assert "probably empty" in on_dump("drain", "n1", "n2", "--dry-run", "--at-most", 2).err
    assert "probably empty" not in on_dump("drain", "n1", "n2", "--dry-run", "--at-most", 1).err
