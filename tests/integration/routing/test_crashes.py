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


def queue_up(door, jobs, then):
    """Both users' jobs wait behind a closed route, which `then` opens."""
    (door.work / "ran").touch()
    (door.work / "ran").chmod(0o666)
    for user in ("bob", "alice"):
        door.submit(f'echo "{user} $1" >> {door.work}/ran', NUMBERED, jobs, user)
    door.daemon.config.write_text(door.config(then, PRIORITIES))
    door.daemon.process.send_signal(signal.SIGHUP)


def check_each_ran_once(door, jobs):
    wait_until(lambda: not door.pool.jobs().jobs, "every job to leave our queue", 280)
    ends = Counter((job.status, job.ad.integer("ExitCode", -1)) for job in door.everything())
    assert ends == {(JobStatus.COMPLETED, 0): 2 * jobs}
    wanted = [f"{user} {number}" for user in ("alice", "bob") for number in range(jobs)]
    assert sorted(door.daemon.lines("ran")) == sorted(wanted)
    door.until_cleared()


def events(door):
    """What the schedd itself logged of this pool's jobs, as (code, user, number)."""
    ours = {job.ad.string("GridJobId").split()[-1]: job for job in door.everything()}
    log = (door.condor.folder / "log" / "events").read_text()
    return [
        (code, job.owner, job.id.proc)
        for code, cluster, proc in re.findall(r"^(\d{3}) \((\d+)\.(\d+)\.", log, re.MULTILINE)
        if (job := ours.get(f"{int(cluster)}.{int(proc)}"))
    ]


def copies_never_run(door):
    choice = f'Iwd == "{door.work}" && NumJobStarts == 0'
    return door.condor.run("condor_history", "-constraint", choice, "-af", "ProcId").split()


def test_200_jobs_of_two_users_across_a_kill(condor, open_door):
    door = open_door(condor, "max_in_flight = 0", PRIORITIES)
    queue_up(door, 100, "max_in_flight = 20")
    door.daemon.lines("ran", 50)
    door.daemon.end(signal.SIGKILL)
    door.daemon.start()
    check_each_ran_once(door, 100)

    logged = events(door)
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
def test_a_kill_at_each_step(condor, trap, open_door, tool, when, nth):
    folder = trap(tool, when, nth)
    door = open_door(condor, "max_in_flight = 0", PRIORITIES)
    queue_up(door, 4, "max_in_flight = 8")
    wait_until((folder / str(nth)).exists, f"{tool} to be called")
    door.daemon.end(signal.SIGKILL)
    door.daemon.start()
    # The dead daemon's tool lives on, and may do its work after the new daemon's.
    door.daemon.lines("ran")
    (folder / "open").touch()
    if tool == "condor_submit":
        wait_until(lambda: len(copies_never_run(door)) >= 4, "the spare copies to be removed")
    check_each_ran_once(door, 4)
    users = [user[0] for code, user, _ in events(door) if code == RELEASED]
    assert "".join(users) == "abaaabbb"


def test_a_job_whose_result_was_saved_is_cleared_away_by_the_next_daemon(condor, trap, open_door):
    folder = trap("condor_rm", "before", 1)
    door = open_door(condor)
    door.daemon.until(door.submit("true"), JobStatus.COMPLETED)
    wait_until((folder / "1").exists, "condor_rm to be called")
    door.daemon.end(signal.SIGKILL)
    assert list(condor.queue().values()) == ["4"]
    door.daemon.start()
    door.until_cleared()


def test_a_result_waits_in_the_history_if_the_job_is_removed_while_we_are_away(condor, open_door):
    door = open_door(condor)
    job = door.submit(f"while [ ! -e {door.work}/go ]; do sleep 0.1; done; exit 7")
    remote = door.until_there(job, "RUNNING")
    door.daemon.end(signal.SIGKILL)
    door.daemon.let_go()
    wait_until(lambda: condor.queue() == {remote: "4"}, "the job to complete")
    condor.run("condor_rm", remote)
    door.until_cleared()
    door.daemon.start()
    assert door.daemon.until(job, JobStatus.COMPLETED).integer("ExitCode") == 7


@pytest.mark.parametrize("has_backup", [True, False])
def test_a_job_that_the_queue_does_not_list_is_removed_and_named(condor, open_door, has_backup):
    door, never = open_door(condor), "requirements = TARGET.NoSuchAttribute =?= true"
    door.submit("true", "hold = true")
    if has_backup:
        door.daemon.back_up()
    old = door.submit("true", never)
    remote, run = door.until_there(old), door.daemon.job(old).ad.string("RunId")
    door.daemon.replace_queue()
    door.daemon.start()
    new = door.submit("true", never)
    new_remote = door.until_there(new)
    wait_until(lambda: list(condor.queue()) == [new_remote], "only the new job to be left")
    assert f"removing job {remote} of run {run}" in door.daemon.log.read_text()
    assert door.daemon.job(new).ad.string("RunId") != run


def test_the_schedd_dies(start_condor, open_door, cli):
    condor = start_condor("MASTER_BACKOFF_CONSTANT = 3600")
    door = open_door(condor)
    never = "requirements = TARGET.NoSuchAttribute =?= true"
    there = door.submit("true", never)
    remote = door.until_there(there)
    condor.daemon("schedd").kill()
    wait_until(lambda: door.daemon.job(there).ad.string("LeaseState") == "silent", "silence")
    answer = cli("--state", door.daemon.state, "why", there, "--json").json
    assert answer["verdict"] == "unknown"
    assert "cannot be reached" in answer["headline"]

    unwanted, later = door.submit("true"), door.submit("true")
    door.pool.act(Remove(), [unwanted])
    door.daemon.until(unwanted, JobStatus.REMOVED)
    condor.run("condor_off", "-daemon", "schedd", "-addr", master_of(condor))
    condor.run("condor_on", "-daemon", "schedd", "-addr", master_of(condor))
    door.daemon.until(later, JobStatus.COMPLETED)
    wait_until(lambda: list(condor.queue()) == [remote], "only the first job to be left")
    assert door.until_there(there) == remote


def master_of(condor):
    return condor.run("condor_status", "-master", "-af", "MyAddress").strip()
