"""An embedded pool that root runs for the real accounts alice and bob."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from scheduler_core.model import JobId
from tests.support.embedded import ONE_MACHINE

SHARED = "[pool]\nshared = true\n" + ONE_MACHINE


@pytest.fixture
def shared_folder():
    """A folder that everybody can enter, whose `work` is alice's."""
    if os.getuid() != 0 or not {"alice", "bob"} <= {each.pw_name for each in pwd.getpwall()}:
        pytest.skip("needs root, and the accounts alice and bob")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        Path(name, "work").mkdir()
        shutil.chown(Path(name, "work"), "alice")
        yield Path(name)


def as_user(user, daemon, *words):
    command = [Path(__file__).with_name("as_user.py"), user, "--state", daemon.state, *words]
    environment = {"PATH": os.defpath, "HOME": "/nonexistent"}
    return subprocess.run(
        [sys.executable, "-P", *command],
        cwd=daemon.work,
        env=environment,
        capture_output=True,
        text=True,
    )


def submit_as_alice(daemon, script, settings=""):
    submitted = as_user("alice", daemon, "submit", daemon.submit_file(script, settings))
    assert submitted.returncode == 0, submitted.stderr
    listed = [*daemon.pool.jobs().jobs, *daemon.pool.history().jobs]
    return JobId(max(job.id.cluster for job in listed), 0)
