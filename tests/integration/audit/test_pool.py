"""What is recorded of changes to our own daemon and to a real pool."""

import shlex

import pytest

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.model import (
    JobId,
    JobStatus,
)
from scheduler_core.transport.runner import LocalRunner
from tests.support.audit import CHANGES, audited, recorded
from tests.support.embedded import UNTIL_LET_GO
from tests.support.memory_pool import job
from tests.support.real_condor import SECOND_STARTD, SLEEPER
from tests.support.waiting import wait_until


def test_commands_on_an_embedded_pool_are_all_recorded(daemon, cli):
    def run(*words):
        return cli("--state", daemon.state, *words)

    run("submit", daemon.submit_file(UNTIL_LET_GO))
    run("submit", daemon.submit_file(UNTIL_LET_GO), "--dry-run")
    daemon.until(JobId(1, 0), JobStatus.RUNNING)
    for words in ("hold 1 --dry-run", "hold 1", "release 1", "drain node1", "reschedule", "rm 1"):
        assert run(*words.split()).status == 0
    run("stop", "--kill-jobs")
    records = run("audit", "--json").json[::-1]
    actions = ["submit", "hold", "release", "drain", "reschedule", "remove", "stop"]
    assert [each["action"] for each in records] == actions
    assert {item["outcome"] for each in records for item in each["items"]} == {"done"}
    assert [(item["old"], item["new"]) for item in records[3]["items"]] == [
        ("taking jobs", "draining")
    ]
    assert records[2]["items"][0]["old"].startswith("held: held by user")
    assert cli("--state", daemon.work, "audit", "--json").json == []
    assert len(cli("audit", "--limit", "2", "--json").json) == 2
    assert "condor_rm 1.0" in cli("audit", records[5]["id"]).out
    assert run("audit", records[5]["id"], "--undo").status == cli("audit", "nope").status == 2


def test_a_trail_that_cannot_be_written_is_told_of_and_stops_nothing(daemon, cli):
    personal_trail().path.mkdir(parents=True)
    ran = cli("--state", daemon.state, "hold", daemon.submit(UNTIL_LET_GO), "--json")
    assert ran.outcomes == {"1.0": "done"}
    assert "warning: a change was not recorded in" in ran.err
    pool = audited(job(1))
    CHANGES["act"](pool)
    assert "not recorded" in pool.snapshot().warnings[0]


def test_a_submit_is_recorded_by_cluster(daemon, cli):
    file = daemon.submit_file("true", "hold = true", jobs=3)
    file.write_text(file.read_text() + "executable = /bin/true\nqueue\n")
    cli("--state", daemon.state, "submit", file)
    assert [item.subject for item in recorded()[0].items] == ["1.0 to 1.2", "2.0"]


@pytest.mark.each_release
def test_a_live_pools_record_has_the_commands_that_were_run(start_condor, cli, monkeypatch):
    condor, ran, run = start_condor(SECOND_STARTD), [], LocalRunner.run
    looking = ("condor_q", "condor_status", "condor_ping", "condor_config_val", "sh", "cat")

    def spy(runner, argv, **options):
        ran.extend([] if argv[0] in looking else [shlex.join(argv)])
        return run(runner, argv, **options)

    def tools_of(*words):
        ran.clear()
        assert cli("--condor", *words).status == ("typo" in words)
        commands = [each.rpartition("' | ")[2] for each in recorded()[0].commands]
        assert sorted(commands) == sorted(each for each in ran if "-negotiator" not in each)
        return [command.split()[0] for command in commands]

    monkeypatch.setattr(LocalRunner, "run", spy)
    both = ("localhost", "second@localhost")
    assert tools_of("drain", *both) == ["condor_drain"] * 2
    assert tools_of("drain", "localhost", "typo") == []
    assert tools_of("drain", "--cancel", "localhost") == ["condor_drain"]
    condor.submit(SLEEPER)
    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job to run")
    assert tools_of("drain", "localhost") == [
        "condor_off",
        "condor_off",
        "condor_update_machine_ad",
    ]
    assert tools_of("drain", "--cancel", "localhost") == ["condor_on", "condor_update_machine_ad"]
    assert tools_of("hold", "1") == ["condor_hold"]
