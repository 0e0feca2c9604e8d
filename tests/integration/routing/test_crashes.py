"""Either side dies, and every job still runs once, in the admin's order."""

import os
import re
import shutil
import signal
from collections import Counter
from itertools import accumulate

import pytest

from scheduler_core.model import JobStatus, Remove
from tests.support.real_condor import point_at, running_pool
from tests.support.waiting import wait_until

PRIORITIES = '[[user]]\nname = "alice"\npriority = 3\n[[user]]\nname = "bob"\npriority = 1\n'
#: Each job's own priority rises with its number, so a user's last job is to go first.
NUMBERED = "arguments = $(Process)\npriority = $(Process)\nshould_transfer_files = no"
SETTINGS = """
EVENT_LOG = $(LOG)/events
EVENT_LOG_MAX_SIZE = 0
SCHEDD_MIN_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_INTERVAL = 1
"""
#: With this, no clause in its Requirements can keep back a job that has +AnySlot.
ANY_SLOT = """
JOB_TRANSFORM_NAMES = AnySlot
JOB_TRANSFORM_AnySlot @=end
  REQUIREMENTS AnySlot
  SET Requirements true
@end
"""
RELEASED, TERMINATED = "013", "005"


@pytest.fixture(scope="module")
def logging_condor(hiding_config):
    with running_pool(SETTINGS + ANY_SLOT + hiding_config) as pool:
        yield pool


@pytest.fixture
def condor(logging_condor, monkeypatch):
    logging_condor.clear_queue()
    return point_at(logging_condor, monkeypatch)


def queue_up(router, jobs, then):
    """Both users' jobs wait behind a closed route, which `then` opens."""
    (router.work / "ran").touch()
    (router.work / "ran").chmod(0o666)
    for user in ("bob", "alice"):
        router.submit(f'echo "{user} $1" >> {router.work}/ran', NUMBERED, jobs, user)
    router.daemon.config.write_text(router.config(then, PRIORITIES))
    router.daemon.process.send_signal(signal.SIGHUP)


def check_each_ran_once(router, jobs):
    wait_until(lambda: not router.pool.jobs().jobs, "every job to leave our queue", 280)
    ends = Counter((job.status, job.ad.integer("ExitCode", -1)) for job in router.everything())
    assert ends == {(JobStatus.COMPLETED, 0): 2 * jobs}
    wanted = [f"{user} {number}" for user in ("alice", "bob") for number in range(jobs)]
    assert sorted(router.daemon.lines("ran")) == sorted(wanted)
    router.until_cleared()


def events(router):
    """What the schedd itself logged of this pool's jobs, as (code, user, number)."""
    ours = {job.ad.string("GridJobId").split()[-1]: job for job in router.everything()}
    log = (router.condor.folder / "log" / "events").read_text()
    return [
        (code, job.owner, job.id.proc)
        for code, cluster, proc in re.findall(r"^(\d{3}) \((\d+)\.(\d+)\.", log, re.MULTILINE)
        if (job := ours.get(f"{int(cluster)}.{int(proc)}"))
    ]


def copies_never_run(router):
    choice = f'Iwd == "{router.work}" && NumJobStarts == 0'
    return router.condor.run("condor_history", "-constraint", choice, "-af", "ProcId").split()


def test_200_jobs_of_two_users_across_a_kill(condor, start_router):
    router = start_router(condor, "max_in_flight = 0", PRIORITIES)
    queue_up(router, 100, "max_in_flight = 20")
    router.daemon.lines("ran", 50)
    router.daemon.end(signal.SIGKILL)
    router.daemon.start()
    check_each_ran_once(router, 100)

    logged = events(router)
    released = [(user, number) for code, user, number in logged if code == RELEASED]
    for user in ("alice", "bob"):
        assert [number for owner, number in released if owner == user] == list(range(99, -1, -1))
    assert Counter(user for user, _ in released[:20]) == {"alice": 15, "bob": 5}
    change = {RELEASED: 1, TERMINATED: -1}
    # We share out the places in flight. How fast each user's jobs get through is up to HTCondor.
    contested = logged[: logged.index((RELEASED, "alice", 0))]
    bobs = (change.get(code, 0) for code, user, _ in contested if user == "bob")
    assert max(accumulate(bobs)) == 5
    assert max(accumulate(change.get(code, 0) for code, *_ in logged)) <= 20


@pytest.fixture
def trap(condor, open_folder, monkeypatch):
    """Makes a tool's nth call wait, before or after its work, until the trap is opened."""
    folder = open_folder / "trap"
    folder.mkdir()
    folder.chmod(0o777)

    def lay(tool, when, nth):
        wait = (
            f"for n in $(seq {nth}); do mkdir {folder}/$n 2>/dev/null && break; n=0; done\n"
            f"while [ $n = {nth} ] && [ -d {folder} ] && [ ! -e {folder}/open ]; do sleep 0.1; done"
        )
        work = f'{shutil.which(tool)} "$@" <<END\n$input\nEND\nstatus=$?'
        steps = [wait, work] if when == "before" else [work, wait]
        (folder / tool).write_text("\n".join(["#!/bin/sh", "input=$(cat)", *steps, "exit $status"]))
        (folder / tool).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        return folder

    return lay


@pytest.mark.parametrize(
    ("tool", "when", "nth"),
    [
        ("condor_submit", "before", 1),
        ("condor_submit", "after", 2),
        ("condor_release", "after", 2),
        ("condor_rm", "after", 1),
    ],
)
def test_a_kill_at_each_step(condor, trap, start_router, tool, when, nth):
    folder = trap(tool, when, nth)
    router = start_router(condor, "max_in_flight = 0", PRIORITIES)
    queue_up(router, 4, "max_in_flight = 8")
    wait_until((folder / str(nth)).exists, f"{tool} to be called")
    router.daemon.end(signal.SIGKILL)
    router.daemon.start()
    # The dead daemon's tool lives on, and may do its work after the new daemon's.
    router.daemon.lines("ran")
    (folder / "open").touch()
    if tool == "condor_submit":
        wait_until(lambda: len(copies_never_run(router)) >= 4, "the spare copies to be removed")
    check_each_ran_once(router, 4)
    users = [user[0] for code, user, _ in events(router) if code == RELEASED]
    assert "".join(users) == "abaaabbb"


def submit_spooled(router, shared_folder):
    """A job that notes each of its starts in a folder that it shares with the test."""
    starts = shared_folder / "starts"
    starts.touch()
    starts.chmod(0o666)
    settings = "+AnySlot = true\ntransfer_input_files = in\noutput = out"
    return router.submit(f"echo started >> {starts}; cat in; echo made > made", settings)


def check_spooled_job_ran_once(router, job, shared_folder):
    assert router.daemon.until(job, JobStatus.COMPLETED).integer("ExitCode", -1) == 0
    assert [(router.work / name).read_text() for name in ("out", "made")] == ["input\n", "made\n"]
    router.until_cleared()
    assert (shared_folder / "starts").read_text() == "started\n"


def until_a_later_job_has_run(condor):
    """By then, the negotiator has had its chance to start any idle job."""
    cluster = condor.submit("executable = /bin/true\nrequest_memory = 64\npriority = -1")
    wait_until(lambda: f"{cluster}.0" not in condor.queue(), "a job that came later to end")


@pytest.mark.each_release
@pytest.mark.parametrize(
    ("tool", "when"),
    [
        ("condor_submit", "after"),
        ("condor_release", "before"),
        ("condor_release", "after"),
        ("condor_transfer_data", "after"),
    ],
)
def test_a_kill_at_each_step_of_spooling(
    condor, trap, start_spooling_router, open_folder, tool, when
):
    folder = trap(tool, when, 1)
    router = start_spooling_router()
    (router.work / "in").write_text("input\n")
    job = submit_spooled(router, open_folder)
    wait_until((folder / "1").exists, f"{tool} to be called")
    router.daemon.end(signal.SIGKILL)
    if tool == "condor_submit":
        wait_until(lambda: [*condor.queue("LastHoldReasonCode").values()] == ["16"], "the upload")
        until_a_later_job_has_run(condor)
        assert list(condor.queue().values()) == ["5"]
    router.daemon.start()
    (folder / "open").touch()
    check_spooled_job_ran_once(router, job, open_folder)


def test_a_kill_in_the_middle_of_an_upload(condor, start_spooling_router, open_folder):
    router = start_spooling_router()
    (router.work / "in").write_text("input\n")
    with router.stalled_upload("in") as stall:
        job = submit_spooled(router, open_folder)
        stall()
        ((first, code),) = condor.queue("HoldReasonCode").items()
        assert code == "16"
        router.daemon.end(signal.SIGKILL)
        router.daemon.start()
        check_spooled_job_ran_once(router, job, open_folder)
    assert not router.daemon.job(job).ad.string("GridJobId").endswith(f" {first}")


def test_a_kill_in_the_middle_of_a_download(condor, start_spooling_router, open_folder):
    router = start_spooling_router()
    (router.work / "in").write_text("input\n")
    os.mkfifo(router.work / "made")
    (router.work / "made").chmod(0o666)
    job = submit_spooled(router, open_folder)
    wait_until(lambda: set(condor.queue("StageOutStart > 0").values()) == {"true"}, "the download")
    (tool,) = router.tools("condor_transfer_data")
    router.daemon.end(signal.SIGKILL)
    (router.work / "made").unlink()
    try:
        router.daemon.start()
        # The dead daemon's tool could still write to the files, so the job is not complete.
        problem = wait_until(lambda: router.daemon.job(job).ad.string("LeaseProblem"), "a problem")
        assert "an earlier daemon's condor_transfer_data" in problem
    finally:
        tool.kill()
    check_spooled_job_ran_once(router, job, open_folder)


def test_a_spooled_job_that_is_removed_with_its_output_has_no_result(
    condor, trap, start_spooling_router
):
    folder = trap("condor_transfer_data", "before", 1)
    router = start_spooling_router()
    job = router.submit("echo lost", "output = out")
    wait_until((folder / "1").exists, "condor_transfer_data to be called")
    condor.clear_queue()
    (folder / "open").touch()
    ad = router.daemon.until(job, JobStatus.HELD)
    assert "before its output was fetched" in ad.string("HoldReason")


def test_a_job_whose_result_was_saved_is_cleared_away_by_the_next_daemon(
    condor, trap, start_router
):
    folder = trap("condor_rm", "before", 1)
    router = start_router(condor)
    router.daemon.until(router.submit("true"), JobStatus.COMPLETED)
    wait_until((folder / "1").exists, "condor_rm to be called")
    router.daemon.end(signal.SIGKILL)
    assert list(condor.queue().values()) == ["4"]
    router.daemon.start()
    router.until_cleared()


def test_a_result_waits_in_the_history_if_the_job_is_removed_while_we_are_away(
    condor, start_router
):
    router = start_router(condor)
    job = router.submit(f"while [ ! -e {router.work}/go ]; do sleep 0.1; done; exit 7")
    remote = router.until_there(job, "RUNNING")
    router.daemon.end(signal.SIGKILL)
    router.daemon.let_go()
    wait_until(lambda: condor.queue() == {remote: "4"}, "the job to complete")
    condor.run("condor_rm", remote)
    router.until_cleared()
    router.daemon.start()
    assert router.daemon.until(job, JobStatus.COMPLETED).integer("ExitCode") == 7


@pytest.mark.parametrize("has_backup", [True, False])
def test_a_job_that_the_queue_does_not_list_is_removed_and_named(condor, start_router, has_backup):
    router, never = start_router(condor), "requirements = TARGET.NoSuchAttribute =?= true"
    router.submit("true", "hold = true")
    if has_backup:
        router.daemon.back_up()
    old = router.submit("true", never)
    remote, run = router.until_there(old), router.daemon.job(old).ad.string("RunId")
    router.daemon.replace_queue()
    router.daemon.start()
    new = router.submit("true", never)
    new_remote = router.until_there(new)
    wait_until(lambda: list(condor.queue()) == [new_remote], "only the new job to be left")
    assert f"removing job {remote} of run {run}" in router.daemon.log.read_text()
    assert router.daemon.job(new).ad.string("RunId") != run


def test_the_schedd_dies(start_condor, start_router, cli):
    condor = start_condor("MASTER_BACKOFF_CONSTANT = 3600")
    router = start_router(condor)
    never = "requirements = TARGET.NoSuchAttribute =?= true"
    there = router.submit("true", never)
    remote = router.until_there(there)
    condor.daemon("schedd").kill()
    wait_until(lambda: router.daemon.job(there).ad.string("LeaseState") == "silent", "silence")
    answer = cli("--state", router.daemon.state, "why", there, "--json").json
    assert answer["verdict"] == "unknown"
    assert "cannot be reached" in answer["headline"]

    unwanted, later = router.submit("true"), router.submit("true")
    router.pool.act(Remove(), [unwanted])
    router.daemon.until(unwanted, JobStatus.REMOVED)
    condor.run("condor_off", "-daemon", "schedd", "-addr", master_of(condor))
    condor.run("condor_on", "-daemon", "schedd", "-addr", master_of(condor))
    router.daemon.until(later, JobStatus.COMPLETED)
    wait_until(lambda: list(condor.queue()) == [remote], "only the first job to be left")
    assert router.until_there(there) == remote


def master_of(condor):
    return condor.run("condor_status", "-master", "-af", "MyAddress").strip()
