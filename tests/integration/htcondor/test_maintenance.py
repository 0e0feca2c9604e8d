"""Drains on one pool, whose second startd has the line that keeps jobs, and whose first has not."""

import signal
import subprocess
import sys

import pytest

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.model import CancelDrain, Drain
from scheduler_core.policy.retirement import KEEP_JOBS_LINE
from tests.support.real_condor import (
    SECOND_SCHEDD,
    SECOND_STARTD,
    SLEEPER,
    point_at,
    running_pool,
)
from tests.support.waiting import wait_until

STOCK = "localhost"
KEEPING = OTHER_SCHEDD = "second@localhost"
REASON = 'new "kernel" \\" é\\'


@pytest.fixture(scope="module")
def two_startds():
    pace = "MASTER_BACKOFF_CONSTANT = 1\nNEGOTIATOR_INTERVAL = 1\nNEGOTIATOR_MIN_INTERVAL = 1"
    with running_pool(f"{SECOND_STARTD}{SECOND_SCHEDD}second.{KEEP_JOBS_LINE}\n{pace}") as condor:
        yield condor


@pytest.fixture
def condor(two_startds, monkeypatch, cli):
    yield point_at(two_startds, monkeypatch)
    two_startds.clear_queue()

    def is_as_new():
        cli("--condor", "drain", "--cancel", STOCK, KEEPING)
        return two_startds.slots() == {f"slot1@{name}": "Unclaimed" for name in (STOCK, KEEPING)}

    wait_until(is_as_new, "both machines to be free")


def only_on(machine):
    return f'{SLEEPER}requirements = regexp("^slot[0-9_]+@{machine}$", TARGET.Name)\n'


def run_on(condor, *machines, more="", schedd=None):
    jobs = [f"{condor.submit(only_on(name) + more, schedd=schedd)}.0" for name in machines]

    def are_busy():
        activities = condor.slots("Activity")
        return all(activities.get(f"slot1_1@{name}") == "Busy" for name in machines)

    wait_until(are_busy, "the jobs to run")
    return jobs


def notes(pool):
    return {each.name: each.drain_note for each in pool.slots().machines if each.is_draining}


def undo_last(cli, *source):
    record = next(each for each in personal_trail().read(9).records if each.action == "drain")
    return lambda: cli(*source, "audit", record.id, "--undo", "--yes", "--json")


@pytest.mark.each_release
def test_with_the_line_a_drain_kills_nothing_and_is_undone_at_once(condor, connect, cli):
    (job,), pool = run_on(condor, KEEPING), connect(condor)
    (refused,) = connect(condor, "bob").perform(Drain(), [KEEPING])
    assert (refused.outcome, notes(pool)) == ("denied", {})

    ran = cli("--condor", "drain", KEEPING, "--reason", REASON, "--json")
    assert (ran.outcomes, KEEP_JOBS_LINE in ran.err) == ({KEEPING: "done"}, False)
    note = notes(pool)[KEEPING]
    assert note[:2] == (REASON, "root")
    assert str(note.since) == condor.slots("LastDrainStartTime")[f"slot1@{KEEPING}"]
    assert int(condor.slots("RetirementTimeRemaining")[f"slot1_1@{KEEPING}"]) > 10**9
    assert f"{REASON} (by root, " in cli("--condor", "why", f"slot1@{KEEPING}").out
    wait_until(lambda: "waits for 1 retiring job" in cli("--condor", "daemons").out, "the count")

    undo = undo_last(cli, "--condor")
    assert undo().outcomes == {KEEPING: "done"}
    assert condor.slots("Activity")[f"slot1_1@{KEEPING}"] == "Busy"
    assert (condor.queue(), condor.queue("NumShadowStarts")) == ({job: "2"}, {job: "1"})

    condor.run("condor_drain", "-reason", "keep: bad DIMM", f"slot1@{KEEPING}")
    wait_until(lambda: "bad DIMM (" in cli("--condor", "slots").out, "another admin's reason")
    assert undo().outcomes == {KEEPING: "wrong-state"}
    assert notes(pool)[KEEPING].reason == "bad DIMM"

    condor.run("condor_rm", job)
    wait_until(lambda: f"slot1_1@{KEEPING}" not in condor.slots(), "the job to end")
    assert pool.perform(CancelDrain(), [KEEPING])[0].outcome == "done"
    assert "keep:" in condor.run("condor_status", "-af:r", "MaxJobRetirementTime")


@pytest.mark.each_release
def test_without_the_line_the_startd_keeps_the_reason_until_it_exits(condor, cli, sshd):
    sshd.on_login(condor.env)
    (job,) = run_on(condor, STOCK)
    # The startd takes this, and yet goes on evicting by its own configuration.
    update = ("condor_update_machine_ad", "-name", condor.slots("MyAddress")[f"slot1@{STOCK}"])
    condor.run(*update, stdin="MaxJobRetirementTime = 2000000000\n")
    ran = cli(*sshd.options, "drain", STOCK, "--reason", REASON)
    assert (ran.status, KEEP_JOBS_LINE in ran.err) == (0, True)
    wait_until(lambda: f"{REASON} (by root, " in cli("--condor", "slots").out, "the reason")
    assert (condor.queue(), condor.slots("Draining")[f"slot1_1@{STOCK}"]) == (
        {job: "2"},
        "undefined",
    )
    condor.run("condor_rm", job)
    wait_until(lambda: "only the audit has the reason" in cli("--condor", "slots").out, "its exit")
    assert personal_trail().read(1).records[0].reason == REASON
    assert undo_last(cli, *sshd.options)().outcomes == {STOCK: "done"}


@pytest.mark.each_release
def test_a_shutdown_outlasts_a_suspension_and_an_eviction_undoes_its_cancel(condor, connect, cli):
    (job,), pool = run_on(condor, STOCK), connect(condor)
    assert pool.perform(Drain(reason="kernel"), [STOCK])[0].outcome == "done"
    condor.run("condor_suspend", job)
    wait_until(lambda: "Suspended" in condor.slots("Activity").values(), "the suspension")
    wait_until(lambda: "kernel (by root" in cli("--condor", "slots").out, "the reason")
    assert pool.perform(CancelDrain(), [STOCK])[0].outcome == "done"
    wait_until(lambda: "would drain" in cli("--condor", "drain", STOCK, "--dry-run").out)

    assert pool.perform(Drain(evict=True), [STOCK])[0].outcome == "done"
    wait_until(lambda: 'STARTD = "Hold"' in condor.run("condor_who", "-quick"), "it to stay off")
    wait_until(lambda: condor.queue() == {job: "1"}, "the job to be idle")


def test_a_drain_by_defrag_is_not_taken_for_ours(condor, connect):
    pool = connect(condor)
    condor.run("condor_drain", "-reason", "Defrag cm", f"slot1@{KEEPING}")
    assert pool.perform(Drain(reason="kernel"), [KEEPING])[0].outcome == "wrong-state"
    assert pool.perform(Drain(evict=True, reason="kernel"), [KEEPING])[0].outcome == "done"
    wait_until(lambda: notes(pool)[KEEPING].reason == "kernel", "our own drain")


def test_a_job_with_its_own_limit_is_found_on_any_schedd_and_however_late(condor, connect):
    pool, jobs = connect(condor, schedd="localhost"), []

    def start_it_just_before_the_drain(argv):
        if argv[0] == "condor_drain" and not jobs:
            jobs.extend(
                run_on(condor, KEEPING, more="max_job_retirement_time = 0", schedd=OTHER_SCHEDD)
            )

    pool.runner.before = start_it_just_before_the_drain
    (result,) = pool.perform(Drain(), [KEEPING])
    assert (result.outcome, f"job {jobs[0]} sets" in result.message) == ("wrong-state", True)
    assert (notes(pool), condor.queue(schedd=OTHER_SCHEDD)) == ({}, {jobs[0]: "2"})


def test_the_preview_and_an_eviction(condor, connect, cli):
    waited_for, _ = run_on(condor, KEEPING, STOCK)
    stranded = condor.submit(only_on(KEEPING) + "request_cpus = 8")
    elsewhere, nowhere = condor.submit(f"{SLEEPER}request_cpus = 8"), condor.submit()
    ran = cli("--condor", "--read-only", "drain", KEEPING, "--dry-run")
    assert f"#{waited_for}  waited for · alice" in ran.err and KEEP_JOBS_LINE not in ran.err
    assert [f"#{n}.0  idle" in ran.err for n in (stranded, elsewhere, nowhere)] == [1, 0, 0]
    ran = cli("--condor", "drain", KEEPING, STOCK, "--dry-run")
    assert "2 idle jobs would be left" in ran.err and KEEP_JOBS_LINE in ran.err
    pool = connect(condor)
    assert (ran.status, notes(pool)) == (0, {})

    pool.perform(Drain(reason="disk"), [KEEPING])
    pool.perform(Drain(evict=True), [KEEPING])
    wait_until(lambda: condor.queue()[waited_for] == "1", "the eviction")
    assert notes(pool)[KEEPING].reason == "disk"
    assert pool.perform(CancelDrain(), [KEEPING])[0].outcome == "done"


def test_one_at_a_time_with_an_interruption(condor, connect):
    (first, second), pool = run_on(condor, STOCK, KEEPING), connect(condor)

    def start():
        process = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "condor_tui",
                "--condor",
                "drain",
                STOCK,
                KEEPING,
                "--at-most=1",
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert f"Draining {STOCK} (1 job); 1 machine to go\n" in iter(process.stderr.readline, "")
        assert list(notes(pool)) == [STOCK]
        return process

    with start() as interrupted:
        interrupted.send_signal(signal.SIGINT)
        out, _ = interrupted.communicate()
    assert interrupted.returncode == 130
    assert f"{STOCK}  done" in out and f"{KEEPING}  wrong-state: not begun" in out

    with start() as again:
        condor.run("condor_rm", first)
        out, _ = again.communicate()
    assert again.returncode == 0
    assert f"{STOCK}  unchanged" in out and f"{KEEPING}  done" in out
    assert (set(notes(pool)), condor.queue()) == ({STOCK, KEEPING}, {second: "2"})
