"""`S` in the real console, with tmux as the user's terminal."""

import os
import shlex
import sys

import pytest

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.model import JobId
from scheduler_core.model.actions import SshToJob
from scheduler_core.pools import CondorPool
from scheduler_core.transport.runner import LocalRunner
from tests.support.real_condor import HOME, NEVER_RUNS, SLEEPER, point_at, running_pool
from tests.support.waiting import wait_until

TEMPLATE = HOME / "root/usr/lib/condor/condor_ssh_to_job_sshd_config_template"
OPEN, CLOSED, IDLE = JobId(1, 0), JobId(2, 0), JobId(3, 0)


@pytest.fixture(scope="module")
def pool_with_jobs():
    config = (
        "SSH_TO_JOB_SSHD_CONFIG_TEMPLATE = $(LOCAL_DIR)/sshd_template\n"
        "ENABLE_SSH_TO_JOB = TARGET.IsClosed =!= true"
    )
    with running_pool(config) as condor:
        # A job's sshd can have a terminal only where /dev/pts has gid=5, which containers may lack.
        (condor.folder / "sshd_template").write_text(f"PermitTTY no\n{TEMPLATE.read_text()}")
        for description in (SLEEPER, f"{SLEEPER}+IsClosed = true", NEVER_RUNS):
            condor.submit(description)

        def has_started(job):
            return "retry" not in condor.run("sh", "-c", f"condor_ssh_to_job {job} true 2>&1; :")

        wait_until(lambda: has_started(OPEN) and has_started(CLOSED), "the jobs to start")
        yield condor


@pytest.fixture
def condor(pool_with_jobs, monkeypatch):
    return point_at(pool_with_jobs, monkeypatch)


@pytest.mark.parametrize("way", ["local", "paramiko", "system"])
def test_the_console_steps_aside_and_comes_back(condor, sshd, terminal, way):
    sshd.on_login(condor.env)
    source = (
        ["--condor"] if way == "local" else [*sshd.options, *["--system-ssh"] * (way == "system")]
    )
    terminal.start("env", "LANG=C.UTF-8", sys.executable, "-m", "condor_tui", *source)

    def press(*keys):
        terminal.tmux("send-keys", *keys)

    terminal.sees("running 2")
    press("1")
    terminal.sees("Why 1.0")
    press("S")
    terminal.sees("It is alice's")
    press("y")
    assert "Queue" not in terminal.sees("Welcome to slot1_")
    press("echo I am $(id -un)", "Enter")
    terminal.sees("I am alice")
    press("exit 1", "Enter")
    screen = terminal.sees("1 done")
    assert "1 Queue" in screen and "3.0" in screen and "I am" not in screen

    press("down", "S")
    terminal.sees("Open a shell beside job 2.0?")
    press("y")
    terminal.sees("1 denied")
    terminal.sees("ENABLE_SSH_TO_JOB")
    denied, done = personal_trail().read(2).records
    assert (done.action, done.commands) == ("ssh-to-job", ("condor_ssh_to_job 1.0",))
    assert (done.outcomes, denied.outcomes) == ("1 done", "1 denied")


@pytest.mark.each_release
def test_each_failure_has_its_outcome(condor):
    as_bob = LocalRunner(user="bob", env=os.environ | {"HOME": "/"})
    with CondorPool(runner=as_bob) as bobs, CondorPool() as admins:
        (refused,) = bobs.perform(SshToJob(), [OPEN])
        results = admins.perform(SshToJob(), [CLOSED, IDLE, JobId(99, 0)])
    assert (refused.outcome, "not authorized" in refused.message) == ("denied", True)
    assert [each.outcome for each in results] == ["denied", "wrong-state", "not-found"]


PROGRAM = """
import sys
from pathlib import Path
from scheduler_core.transport.ssh.runner import SshRunner
runner = SshRunner("head", config_file=Path(sys.argv[1]), use_system_ssh=sys.argv[2] == "system")
done = runner.run_on_terminal(["sh", "-c", sys.argv[3], "it's $HOME"])
input(f"status {done.status}, said {done.err.strip()}; ")
"""


def test_a_remote_program_gets_keys_sizes_and_signals(sshd, terminal, client):
    script = (
        'echo "$0" >&2; trap "stty size" WINCH; trap "exit 7" INT; stty size;'
        " while :; do sleep 0.1; done"
    )
    terminal.start(shlex.join([sys.executable, "-c", PROGRAM, str(sshd.config), client, script]))
    terminal.sees("24 80")
    terminal.tmux("resize-window", "-x", "100", "-y", "30")
    terminal.sees("30 100")
    terminal.tmux("send-keys", "C-c")
    terminal.sees("status 7, said it's $HOME;")
    terminal.tmux("send-keys", "typed")
    terminal.sees("; typed")
