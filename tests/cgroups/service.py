"""A daemon that systemd runs from the packaged units.

The tests here change the system, so they are named guest_*.py, which only tools/cgroup-vm collects.
"""

import glob
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from scheduler_core.model import JobStatus
from scheduler_core.pools import Unreachable
from tests.support.embedded import UNTIL_LET_GO, Daemon
from tests.support.paths import ROOT
from tests.support.waiting import wait_until

DAEMON, JOBS = "condor-tui.service", "condor-tui-jobs.service"
CGROUPS = Path("/sys/fs/cgroup")
MACHINE = '[[machine]]\nname = "node1"\ncpus = 4\nmemory = "1 GB"\n'
#: A script's line that takes memory without end.
TAKE_ALL_MEMORY = "exec tail /dev/zero"
MB = 2**20


def take_memory(megabytes, then=":"):
    """A script's line that keeps so much memory while it runs `then`."""
    return f"dd if=/dev/zero bs={megabytes}M count=1 | {{ head -c1 >/dev/null; {then}; }}"


def cgroup_of(pid):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def run_cgroups():
    return [*map(Path, glob.glob(f"{CGROUPS}/**/condor-tui*.service/run-*", recursive=True))]


@contextmanager
def as_alice():
    os.seteuid(pwd.getpwnam("alice").pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


class SystemdDaemon(Daemon):
    """Under the system's manager, or under that of whoever else makes it."""

    def __init__(self, folder, config):
        super().__init__(folder, config)
        self._uid = os.geteuid()
        self._runtime = Path(f"/run/user/{self._uid}" if self._uid else "/run")
        self.units = self._runtime / "systemd" / ("user" if self._uid else "system")
        self.units.mkdir(exist_ok=True)
        for unit in (DAEMON, JOBS):
            shutil.copy(ROOT / "packaging" / unit, self.units)
        self.edit("ExecStart=.*", f"ExecStart={' '.join(self.command)}")
        self.edit(r"\[Service]", f"[Service]\nStandardError=append:{self.log}")

    def edit(self, pattern, replacement, unit=DAEMON):
        text, count = re.subn(f"(?m)^{pattern}$", replacement, (self.units / unit).read_text())
        assert count == 1
        (self.units / unit).write_text(text)

    def systemctl(self, *words):
        command = ["systemctl", "--user" if self._uid else "--system", *words]
        environment = {"PATH": os.defpath, "XDG_RUNTIME_DIR": self._runtime}
        return subprocess.run(
            command, user=self._uid, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout.strip()

    def main_pid(self, unit=DAEMON):
        return int(self.systemctl("show", "--value", "--property=MainPID", unit))

    def start(self):
        self.systemctl("daemon-reload")
        self.systemctl("start", DAEMON)
        self.answering_pid()
        return self

    def answering_pid(self):
        return wait_until(self._answers, "the daemon to answer")

    def _answers(self):
        with suppress(Unreachable):
            return self.pool.daemon_pid()

    def close(self):
        self.systemctl("stop", DAEMON)
        super().close()
        self.edit("RefuseManualStop=yes", "", JOBS)
        self.systemctl("daemon-reload")
        self.systemctl("stop", JOBS)
        self.systemctl("reset-failed")

    def start_waiting(self, name, settings="", then=""):
        """A running job, which goes on to `then` when let go, and its process."""
        job = self.submit(f"echo $$ >>{name}\n{UNTIL_LET_GO}\n{then}", settings)
        self.until(job, JobStatus.RUNNING)
        return job, self.pids(name)[0]

    def assert_held_for_memory(self, job, megabytes):
        ad = self.until(job, JobStatus.HELD)
        assert (ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")) == (34, 102)
        assert (
            ad.string("HoldReason") == f"The job has gone over its memory limit of {megabytes} MB"
        )


@pytest.fixture
def install():
    """Installs the units, and does not start them. No test may leave a run's cgroup behind."""
    assert os.environ.get("IN_CGROUP_VM"), "run these tests with `make test-cgroups`"
    daemons = []

    def make(config=MACHINE):
        # /tmp may be in memory, where a job's files would count against its limit.
        folder = Path(tempfile.mkdtemp(dir="/var/tmp"))
        folder.chmod(0o755)
        daemons.append(SystemdDaemon(folder, config))
        return daemons[-1]

    yield make
    try:
        wait_until(lambda: not run_cgroups(), "the runs' cgroups to be removed")
    finally:
        for each in daemons:
            each.close()
    for each in daemons:
        assert "Traceback" not in each.log.read_text(), each.log.read_text()


@pytest.fixture
def service(install):
    return install().start()
