"""Several users, with real accounts."""

import json
import os
import pwd
import subprocess

import pytest

from scheduler_core.model import JobId, JobStatus
from scheduler_core.pools import Refused
from tests.support.embedded import UNTIL_LET_GO
from tests.support.shared_pool import SHARED, as_user, submit_as_alice
from tests.support.waiting import wait_until

FIRST = JobId(1, 0)


@pytest.fixture
def daemon(shared_folder, start_daemon):
    return start_daemon(SHARED, folder=shared_folder)


def test_a_job_and_all_its_files_are_the_submitters(daemon):
    submit_as_alice(
        daemon,
        "id -un; id -Gn; pwd > made",
        "output = out\nlog = log\nshould_transfer_files = yes",
    )
    assert daemon.until(FIRST, JobStatus.COMPLETED).string("Owner") == "alice"
    assert daemon.lines("out") == subprocess.getoutput("id -un alice; id -Gn alice").splitlines()
    assert {(daemon.work / name).owner() for name in ("out", "log", "made")} == {"alice"}
    wait_until(lambda: not os.path.exists(daemon.lines("made")[0]), "the scratch folder to go")


def test_links_to_roots_files_give_a_user_nothing(daemon, shared_folder):
    secret = shared_folder / "secret"
    secret.write_text("root's\n")
    secret.chmod(0o600)
    (daemon.work / "in").touch()
    for settings in ("log = log\noutput = out", "transfer_input_files = in"):
        submit_as_alice(daemon, "cat in", f"hold = true\n{settings}")
    for name in ("log", "out", "in"):
        (daemon.work / name).unlink(missing_ok=True)
        (daemon.work / name).symlink_to(secret)
    assert as_user("alice", daemon, "release", "1.0", "2.0").returncode == 0
    for job in (FIRST, JobId(2, 0)):
        assert "Permission denied" in daemon.until(job, JobStatus.HELD).string("HoldReason")
    assert secret.read_text() == "root's\n"


def test_users_act_on_their_own_jobs_and_never_see_others_environments(daemon):
    submit_as_alice(daemon, UNTIL_LET_GO, "environment = TOKEN=hunter2")
    assert "hunter2" in as_user("alice", daemon, "queue", "--json").stdout
    seen = as_user("bob", daemon, "queue", "--json").stdout
    assert len(json.loads(seen)) == 1
    assert "hunter2" not in seen
    probing = as_user("bob", daemon, "queue", "--json", "--constraint", "isString(Environment)")
    assert json.loads(probing.stdout) == []
    assert (
        json.loads(as_user("bob", daemon, "rm", "1.0", "--json").stdout)[0]["outcome"] == "denied"
    )
    assert "only an admin" in as_user("bob", daemon, "stop").stderr

    daemon.pool.replace_policy(SHARED.replace("true", 'true\nadmins = ["bob"]'))
    assert as_user("bob", daemon, "rm", "1.0").returncode == 0
    daemon.until(FIRST, JobStatus.REMOVED)
    assert "hunter2" in as_user("alice", daemon, "history", "--json").stdout
    daemon.pool.replace_policy(SHARED)
    seen = as_user("bob", daemon, "history", "--json").stdout
    assert len(json.loads(seen)) == 1
    assert "hunter2" not in seen


def test_roots_own_jobs_are_refused_and_only_the_socket_is_open(daemon):
    with pytest.raises(Refused, match="root"):
        daemon.submit("true")
    assert daemon.state.stat().st_mode & 0o777 == 0o711
    assert [path.name for path in daemon.state.iterdir() if path.stat().st_mode & 0o077] == [
        "socket"
    ]


def test_without_shared_mode_other_users_are_turned_away(shared_folder, start_daemon):
    daemon = start_daemon(folder=shared_folder)
    assert as_user("alice", daemon, "queue").returncode == 3
    daemon.state.chmod(0o755)
    (daemon.state / "socket").chmod(0o666)
    assert "serves only the user" in as_user("alice", daemon, "queue").stderr


def test_an_admin_changes_the_policy_but_cannot_add_a_probe_that_root_would_run(daemon):
    with_admin = SHARED.replace("true", 'true\nadmins = ["bob"]')
    daemon.pool.replace_policy(with_admin)

    def replace_as(user, text):
        os.seteuid(pwd.getpwnam(user).pw_uid)
        try:
            daemon.pool.replace_policy(text)
        finally:
            os.seteuid(0)

    with pytest.raises(Refused, match="only an admin"):
        replace_as("alice", with_admin + "gpus = 1")
    replace_as("bob", with_admin + "gpus = 2")
    with pytest.raises(Refused, match="only root"):
        replace_as("bob", with_admin + '[[probe]]\nname = "p"\ncommand = ["true"]')
    assert daemon.config.read_text() == with_admin + "gpus = 2"


def test_the_scratch_folder_of_a_killed_run_is_removed(daemon):
    submit_as_alice(daemon, "mkdir -m 0 $TMPDIR/locked; echo $TMPDIR >> scratch; sleep 1000")
    [scratch] = daemon.lines("scratch")
    daemon.pool.stop(kill_jobs=True)
    assert not os.path.exists(scratch)


def test_root_is_shown_a_jobs_output_only_as_its_owner_would_be(daemon, cli):
    submit_as_alice(
        daemon, f"echo mine; ln -sf {daemon.state}/queue.db err", "output = out\nerror = err"
    )
    daemon.until(FIRST, JobStatus.COMPLETED)
    assert cli("--state", daemon.state, "tail", FIRST).out == "mine\n"
    refused = cli("--state", daemon.state, "tail", FIRST, "--stream", "error")
    assert (refused.status, refused.out, "permission denied" in refused.err) == (1, "", True)


def test_the_recording_has_everybodys_jobs_and_is_roots_alone(shared_folder, start_daemon, cli):
    daemon = start_daemon(SHARED + "[record]\nevery = 1\n", folder=shared_folder)
    submit_as_alice(daemon, UNTIL_LET_GO, "environment = TOKEN=not-for-others")

    def recorded():
        return cli("--state", daemon.state, "queue", "--long", "--as-of", "now").out

    wait_until(lambda: '"alice"' in recorded(), "the job to be recorded")
    assert "not-for-others" not in recorded()
    read = subprocess.run(["ls", daemon.state / "recording"], user="bob", capture_output=True)
    assert b"Permission denied" in read.stderr
