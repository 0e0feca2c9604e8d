"""A checkpoint survives whatever ends a run, and only a whole one replaces it."""

import os
import signal

import pytest

from scheduler_core.backends.local.run_record import RunRecord
from scheduler_core.model import Hold, JobStatus, Release, Remove, Vacate
from tests.support.embedded import ONE_MACHINE, TWO_MACHINES, UNTIL_LET_GO
from tests.support.shared_pool import SHARED, submit_as_alice
from tests.support.waiting import wait_until

CHECKPOINTS = "checkpoint_exit_code = 85\nshould_transfer_files = yes\noutput = out\n"
#: It counts its executions in `deep/step`, takes two checkpoints, and then waits.
COUNTER = f"""mkdir -p deep; step=$(( $(cat deep/step 2>/dev/null) + 1 )); echo $step > deep/step
echo "step $step"; [ $step -lt 3 ] && exit 85
{UNTIL_LET_GO}; echo done > result"""
COUNTED = CHECKPOINTS + "transfer_checkpoint_files = deep/step\n"


def checkpoints(daemon):
    return sorted(path.name for path in daemon.state.glob("spool/*/*"))


def kill_the_supervisor(daemon, _):
    (record,) = daemon.state.glob("runs/*")
    os.kill(RunRecord(str(record)).supervisor.pid, signal.SIGKILL)


def kill_the_daemon_and_the_job(daemon, job):
    daemon.end()
    kill_the_supervisor(daemon, job)
    daemon.start()


def freeze_the_worker(daemon, job):
    machine = daemon.job(job).ad.string("RemoteHost").partition("@")[2]
    os.kill(daemon.worker_pid(machine), signal.SIGSTOP)


def vacate(daemon, job):
    daemon.pool.act(Vacate(), [job])


def hold_and_release(daemon, job):
    daemon.pool.act(Hold(), [job])
    daemon.pool.act(Release(), [job])


@pytest.mark.parametrize(
    "interrupt", [vacate, hold_and_release, freeze_the_worker, kill_the_daemon_and_the_job]
)
def test_a_job_goes_on_from_its_last_checkpoint(start_daemon, interrupt):
    daemon = start_daemon(TWO_MACHINES)
    job = daemon.submit(COUNTER, COUNTED + "job_lease_duration = 3")
    assert daemon.lines("out", 3) == ["step 1", "step 2", "step 3"]
    assert checkpoints(daemon) == ["2"]
    interrupt(daemon, job)
    assert daemon.lines("out", 4)[3] == "step 3"
    daemon.let_go()
    ad = daemon.until(job, JobStatus.COMPLETED)
    assert (ad.value("ExitCode"), ad.value("NumJobStarts"), daemon.lines("result")) == (
        0,
        2,
        ["done"],
    )
    wait_until(lambda: not list(daemon.state.glob("spool/*")), "the checkpoint to go")


def test_a_job_takes_checkpoints_while_the_daemon_is_dead(daemon):
    job = daemon.submit(f"echo; {UNTIL_LET_GO}; [ -e a ] && exit 7; touch a; exit 85", CHECKPOINTS)
    daemon.lines("out")
    daemon.end()
    daemon.let_go()
    daemon.lines("out", 2)
    assert daemon.start().until(job, JobStatus.COMPLETED).value("ExitCode") == 7


@pytest.mark.parametrize("second", ["rm b", "rm b; mkfifo b"])
def test_a_checkpoint_that_is_not_whole_leaves_the_last_one(daemon, second):
    script = f"""[ -e "$_CONDOR_JOB_IWD/go" ] && exec cat a b
    if [ -e a ]; then echo 2 > a; {second}; else echo 1 | tee a > b; fi; exit 85"""
    job = daemon.submit(script, CHECKPOINTS + "transfer_checkpoint_files = a, b")
    ad = daemon.until(job, JobStatus.HELD)
    assert ad.value("HoldReasonCode") == 36
    assert "'b'" in ad.string("HoldReason")
    daemon.let_go()
    daemon.pool.act(Release(), [job])
    assert daemon.lines("out", 2) == ["1", "1"]


def test_with_no_list_the_changed_files_are_the_checkpoint_and_stay_output(daemon):
    (daemon.work / "in").write_text("0\n")
    script = f"[ -e a ] || {{ echo 1 > a; echo 2 >> in; exit 85; }}; echo; {UNTIL_LET_GO}"
    job = daemon.submit(script, CHECKPOINTS + "transfer_input_files = in")
    daemon.lines("out")
    vacate(daemon, job)
    daemon.lines("out", 2)
    assert not (daemon.work / "a").exists()
    daemon.let_go()
    daemon.until(job, JobStatus.COMPLETED)
    assert (daemon.lines("a"), daemon.lines("in")) == (["1"], ["0", "2"])


@pytest.mark.parametrize(
    ("trap", "settings", "resumed"),
    [
        ("echo saved > state; exit 1", "", "saved"),
        ("echo saved > state; exit", "transfer_output_files = state, result", "saved"),
        ("echo torn > state; kill -9 $$", "checkpoint_exit_code = 85", "new"),
        ("echo late > state; sleep 600", "job_max_vacate_time = 1", "new"),
    ],
)
def test_an_eviction_saves_the_files_of_a_job_that_asks(daemon, trap, settings, resumed):
    script = f"""trap '{trap}' TERM
    (cat state || echo new) >> "$_CONDOR_JOB_IWD/seen"; sleep 600 & wait"""
    job = daemon.submit(script, f"when_to_transfer_output = ON_EXIT_OR_EVICT\n{settings}")
    daemon.lines("seen")
    daemon.until(job, JobStatus.RUNNING)
    wait_until(lambda: daemon.job(job).ad.integer("NumJobStarts"))
    vacate(daemon, job)
    assert daemon.lines("seen", 2) == ["new", resumed]
    assert not (daemon.work / "state").exists()


def test_the_allowed_duration_counts_from_the_last_checkpoint(start_daemon):
    daemon = start_daemon("[pool]\nusage_interval = 0.1\npolicy_interval = 0.1\n" + ONE_MACHINE)
    job = daemon.submit(
        f"[ -e a ] && exec sleep 600; {UNTIL_LET_GO}; touch a; exit 85", CHECKPOINTS
    )

    def since():
        return daemon.job(job).ad.integer("JobCurrentStartExecutingDate")

    first = wait_until(since)
    wait_until(lambda: daemon.pool.snapshot().now > first + 1)
    daemon.let_go()
    wait_until(lambda: since() > first, "the checkpoint to be noted")


def test_a_checkpoint_is_its_owners_and_goes_with_the_job(shared_folder, start_daemon):
    daemon = start_daemon(SHARED, folder=shared_folder)
    job = submit_as_alice(daemon, COUNTER, COUNTED)
    daemon.lines("out", 3)
    (folder,) = daemon.state.glob("spool/*")
    assert (folder.owner(), folder.stat().st_mode & 0o777) == ("alice", 0o700)
    vacate(daemon, job)
    assert daemon.lines("out", 4)[3] == "step 3"
    daemon.pool.act(Remove(), [job])
    wait_until(lambda: not list(daemon.state.glob("spool/*")), "the checkpoint to go")


def test_a_checkpoint_outlasts_the_queue_that_knew_of_it(daemon):
    daemon.submit(COUNTER, COUNTED)
    daemon.lines("out", 3)
    daemon.replace_queue()
    assert "checkpoint of an unlisted job" in daemon.start().log.read_text()
    assert checkpoints(daemon) == ["2"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [("+SuccessCheckpointExitBySignal = true\n+SuccessCheckpointExitSignal = 10", 2), ("", 1)],
)
def test_a_job_that_succeeds_ends_however_it_asks_for_checkpoints(daemon, settings, said):
    script = "echo run; [ -e a ] && exit; touch a; kill -USR1 $$" if settings else "echo run"
    ad = daemon.run(script, f"+WantFTOnCheckpoint = true\noutput = out\n{settings}")
    assert (ad.value("ExitCode"), len(daemon.lines("out"))) == (0, said)
