"""queue.db restored from a backup, moved away, or left by the first release."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from scheduler_core.classad import load_ads
from scheduler_core.model import JobId, JobStatus, Release
from tests.support.embedded import UNTIL_LET_GO, is_alive
from tests.support.paths import FORMAT_1
from tests.support.waiting import wait_until

NOTE_RUN = "echo $_CONDOR_RUN_ID >> runs; echo $$ >> pids"


def change_queue(database, statement, *values):
    with closing(sqlite3.connect(database)) as db, db:
        assert db.execute(statement, values).rowcount


@pytest.mark.parametrize("has_backup", [True, False])
@pytest.mark.parametrize("supervisor_lives", [True, False])
def test_a_run_that_the_queue_does_not_list_is_ended_and_named(
    daemon, has_backup, supervisor_lives
):
    daemon.run("true")
    if has_backup:
        daemon.back_up()
    old = daemon.submit(f"echo $PPID >> supervisors; {NOTE_RUN}; exec sleep 1000")
    [pid], [run] = daemon.pids("pids"), daemon.lines("runs")
    daemon.replace_queue()
    if not supervisor_lives:
        os.kill(daemon.pids("supervisors")[0], signal.SIGKILL)
    daemon.start()
    assert not is_alive(pid)
    assert f"ended run {run}, which the queue does not list" in daemon.log.read_text()
    new = daemon.submit(f"{NOTE_RUN}; exit 7")
    assert (new == old) is has_backup
    assert daemon.until(new, JobStatus.COMPLETED).value("ExitCode") == 7
    assert len(set(daemon.lines("runs"))) == 2
    wait_until(lambda: not [*daemon.state.glob("runs/*"), *daemon.state.glob("scratch/*")])


def test_a_restored_job_runs_under_a_new_id_and_a_listed_run_goes_on(daemon):
    listed = daemon.submit(f"echo $$ >> listed; {UNTIL_LET_GO}")
    daemon.until(listed, JobStatus.RUNNING)
    job = daemon.submit(NOTE_RUN, "hold = true")
    daemon.back_up()
    for _ in range(3):
        daemon.pool.act(Release(), [job])
        daemon.until(job, JobStatus.COMPLETED)
        daemon.replace_queue()
        daemon.start()
    assert len(set(daemon.lines("runs"))) == 3
    daemon.let_go()
    daemon.until(listed, JobStatus.COMPLETED)
    assert len(daemon.pids("listed")) == 1


def test_a_run_that_the_backup_caught_before_its_start_is_not_started_again(daemon):
    job = daemon.submit(f"{NOTE_RUN}; {UNTIL_LET_GO}")
    daemon.until(job, JobStatus.RUNNING)
    daemon.back_up()
    launched = "replace(value, 'executing', 'launched')"
    change_queue(daemon.work / "backup.db", f"UPDATE records SET value = {launched}")
    daemon.let_go()
    daemon.until(job, JobStatus.COMPLETED)
    wait_until(lambda: not list(daemon.state.glob("runs/*")))
    daemon.replace_queue()
    daemon.start().until(job, JobStatus.COMPLETED)
    assert len(set(daemon.lines("runs"))) == 2


def test_a_run_with_an_id_of_the_first_release_is_adopted(daemon):
    job = daemon.submit(f"{NOTE_RUN}; exec sleep 1000")
    [pid], [run] = daemon.pids("pids"), daemon.lines("runs")
    wait_until(lambda: daemon.job(job).ad.integer("NumJobStarts"))
    daemon.end(signal.SIGTERM)
    old = f"{run.partition('-')[0]}-1.0-1"
    renaming = "UPDATE records SET name = replace(name, ?, ?), value = replace(value, ?, ?)"
    change_queue(daemon.state / "queue.db", renaming, run, old, run, old)
    (daemon.state / "runs" / run).rename(daemon.state / "runs" / old)
    daemon.start().run("true")
    assert daemon.until(job, JobStatus.RUNNING).string("RunId") == old
    assert (is_alive(pid), daemon.pids("pids")) == (True, [pid])


def test_a_journal_without_its_database_is_refused_and_the_runs_go_on(daemon):
    daemon.submit(f"{NOTE_RUN}; exec sleep 1000")
    [pid] = daemon.pids("pids")
    daemon.end()
    (daemon.state / "queue.db").rename(daemon.work / "moved.db")
    refused = subprocess.run(daemon.command, capture_output=True, text=True, timeout=100)
    assert (refused.returncode, "move queue.db-wal away too" in refused.stderr) == (2, True)
    assert is_alive(pid)


NOT_STORED = ("ServerTime", "GlobalJobId", "WaitCode", "WaitReason", "WaitUntil", "DeferralTime")


def saved_jobs(name):
    ads = load_ads(FORMAT_1 / name).ads
    return {JobId(ad.integer("ClusterId"), ad.integer("ProcId")): ad for ad in ads}


def lost(saved, ad):
    return {name for name in saved.without(*NOT_STORED) if ad.get(name) != saved[name]}


def test_a_queue_whose_daemon_was_killed(start_daemon, tmp_path):
    state = tmp_path / "state"
    state.mkdir(0o700)
    with closing(sqlite3.connect(state / "queue.db")) as database:
        database.executescript((FORMAT_1 / "queue.sql").read_text())
    daemon = start_daemon()

    queued, finished = saved_jobs("jobs.ads"), saved_jobs("history.ads")
    was_running = JobId(2, 0)
    assert daemon.until(was_running, JobStatus.IDLE).integer("NumJobStarts") == 1
    assert daemon.pool.jobs().job_by_id.keys() == queued.keys()
    del queued[was_running]
    for job_id, ad in (queued | finished).items():
        assert not lost(ad, daemon.job(job_id).ad)
    assert [machine.is_draining for machine in daemon.pool.snapshot().machines] == [True]
    assert daemon.submit("true") == JobId(5, 0)
