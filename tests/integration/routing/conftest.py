"""Our daemon, in shared mode, in front of real HTCondor daemons."""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from scheduler_core.model import JobId
from tests.support.real_condor import HOME
from tests.support.waiting import wait_until

# The dry run does the imports, since the account may be unable to read this Python.
SUBMIT_AS = """
import pathlib, pwd, sys
from scheduler_core.backends.as_user import become
from scheduler_core.pools.embedded.pool import EmbeddedPool
pool, file = EmbeddedPool(sys.argv[2]), pathlib.Path(sys.argv[3])
pool.submit(file, dry_run=True)
become(pwd.getpwnam(sys.argv[1]).pw_uid)
print(pool.submit(file).jobs[0].id.cluster)
"""


class RoutingDaemon:
    def __init__(self, condor, start, folder, route="", more=""):
        self.condor = condor
        self.collector = condor.run("condor_config_val", "COLLECTOR_HOST").strip()
        self.grid = f"universe = grid\ngrid_resource = condor localhost {self.collector}\n"
        self.daemon = start(self.config(route, more), folder=folder)
        self.daemon.work.chmod(0o777)
        self.pool, self.work = self.daemon.pool, self.daemon.work

    def config(self, route="", more=""):
        return (
            f'[pool]\nshared = true\n[[route]]\nname = "main"\nschedd = "localhost"\n'
            f'pool = "{self.collector}"\nwhen = "true"\n{route}\n{more}\n'
        )

    def try_submit(self, script, settings="", jobs=1, user="alice"):
        file = self.daemon.submit_file(script, settings, jobs)
        command = [sys.executable, "-c", SUBMIT_AS, user, self.daemon.state, file]
        return subprocess.run(command, cwd=self.work, capture_output=True, text=True)

    def submit(self, *arguments, **options):
        """Gives the first job's id."""
        done = self.try_submit(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return JobId(int(done.stdout), 0)

    def everything(self):
        return [*self.pool.jobs().jobs, *self.pool.history().jobs]

    def until_there(self, job, status="IDLE"):
        """The remote job's id, once our ad says that it has this status."""

        def reached():
            ad = self.daemon.job(job).ad
            return ad.string("GridJobStatus") == status and ad.string("GridJobId").split()[-1]

        return wait_until(reached, f"job {job} to be {status} in HTCondor")

    def tools(self, name):
        """The daemon's processes of one of HTCondor's tools."""
        children = psutil.Process(self.daemon.process.pid).children()
        return [child for child in children if child.cmdline()[:1] == [name]]

    @contextmanager
    def stalled_upload(self, name):
        """Gives a function that waits for the upload of this file, and stops it until the end."""
        stopped = []

        def stall():
            wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the upload")
            stopped.extend(self.tools("condor_submit"))
            stopped[0].suspend()
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)

        # A lease makes another process wait in open(), and tells us by a signal that does no harm.
        with (self.work / name).open() as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            try:
                yield stall
            finally:
                for tool in stopped:
                    tool.kill()

    def until_cleared(self):
        wait_until(lambda: not self.condor.queue(), "HTCondor's queue to empty")


@contextmanager
def folder_for_all():
    """Other users cannot enter pytest's own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def open_folder():
    with folder_for_all() as folder:
        yield folder


@pytest.fixture(scope="module")
def hidden_folder():
    with folder_for_all() as folder:
        yield folder


@pytest.fixture(scope="module")
def hiding_config(hidden_folder):
    """Configuration for a schedd and a startd to which `hidden_folder` is empty and read-only."""
    lines = []
    for kind in ("schedd", "startd"):
        hide = f"mount -t tmpfs -o ro none {hidden_folder}"
        wrapper = hidden_folder / f"condor_{kind}"
        script = f'{hide} && exec {HOME}/sbin/condor_{kind} "$@"'
        wrapper.write_text(f"#!/bin/sh\nexec unshare --mount sh -c '{script}' sh \"$@\"\n")
        wrapper.chmod(0o755)
        lines.append(f"{kind.upper()} = {wrapper}\n")
    return "".join(lines)


@pytest.fixture
def start_spooling_router(condor, hidden_folder, start_daemon):
    """For a `condor` that has `hiding_config`. The jobs' folder is then out of its sight."""
    folder = Path(tempfile.mkdtemp(dir=hidden_folder))
    folder.chmod(0o755)
    return lambda: RoutingDaemon(condor, start_daemon, folder, "spool = true")


@pytest.fixture
def start_router(open_folder, start_daemon):
    return lambda condor, route="", more="": RoutingDaemon(
        condor, start_daemon, open_folder, route, more
    )


@pytest.fixture
def router(condor, start_router):
    return start_router(condor)
