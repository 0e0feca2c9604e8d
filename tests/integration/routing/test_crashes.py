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
RELEASED, TERMINATED = "013", "005"


@pytest.fixture(scope="module")
def logging_condor():
    with running_pool(SETTINGS) as pool:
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
