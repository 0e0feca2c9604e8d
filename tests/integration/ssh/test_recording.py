"""`record` over a real sshd, and answers from the recording while the host is down."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until


@pytest.fixture(params=["htcondor", "embedded"])
def pool(request, sshd, client):
    """The words that name a pool on the far side, and a way to submit a job that never runs."""
    source = [*sshd.options, *["--system-ssh"] * (client == "system")]
    if request.param == "htcondor":
        condor = request.getfixturevalue("shared_condor")
        condor.clear_queue()
        sshd.on_login(condor.env)
        return source, lambda: f"{condor.submit(NEVER_RUNS)}.0"
    daemon = request.getfixturevalue("daemon")
    sshd.on_login({"PATH": f"{Path(sys.executable).parent}:{os.defpath}"})
    source += ["--state", daemon.state]
    return source, lambda: str(daemon.submit("true", "requirements = false"))


@contextmanager
def recording(source):
    command = [sys.executable, "-m", "condor_tui", *source, "record", "--every", "1"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_the_recording_outlasts_a_dropped_link_and_answers_without_the_host(pool, sshd, cli):
    source, submit = pool

    def recorded(job):
        return wait_until(lambda: job in cli(*source, "queue", "--as-of", "now").out, job)

    with recording(source):
        recorded(submit())
        sshd.link.cut()
        recorded(job := submit())
        live = cli(*source, "why", job, "--json").json
    with sshd.link.down():
        assert cli(*source, "why", job).status == 3
        assert cli(*source, "why", job, "--json", "--as-of", "now").json == live
        events = cli(*source, "events", job, "--json").json
    assert live["verdict"] == "never"
    assert "submitted" in [each["kind"] for each in events]
