"""A real daemon for a test, with real workers and jobs."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from scheduler_core.backends.local.force_stop import remove_leftovers, revoke
from scheduler_core.backends.local.run_record import RunRecord
from scheduler_core.model import JobStatus
from scheduler_core.pools import Unreachable
from scheduler_core.pools.embedded.pool import EmbeddedPool
from tests.support.waiting import wait_until

ONE_MACHINE = """
[[machine]]
name = "node1"
cpus = 4
memory = "4 GB"
"""
TWO_MACHINES = ONE_MACHINE + ONE_MACHINE.replace("node1", "node2")
#: A script's line that waits until the test calls `Daemon.let_go`.
UNTIL_LET_GO = 'while [ ! -e "$_CONDOR_JOB_IWD/go" ]; do sleep 0.1; done'


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Daemon:
    """Jobs have `work` as their initial directory."""

    def __init__(self, folder, config=ONE_MACHINE, state=None):
        self.state, self.work = state or folder / "state", folder / "work"
        self.config, self.log = folder / "pool.toml", folder / "daemon.log"
        self.work.mkdir(exist_ok=True)
        self.config.write_text(config)
        self.pool = EmbeddedPool(self.state)
        self.process = None
        self._names = count()

    @property
    def command(self):
        options = ["--state", self.state, "--daemon", "--config", self.config]
        return [sys.executable, "-m", "condor_tui", *map(str, options)]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(self._answers, "the daemon to answer")
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(Unreachable):
            return self.pool.daemon_pid()

    def end(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        return self.process.wait()

    def back_up(self):
        with (
            closing(sqlite3.connect(self.state / "queue.db")) as queue,
            closing(sqlite3.connect(self.work / "backup.db")) as backup,
        ):
            queue.backup(backup)

    def replace_queue(self):
        """Ends the daemon, and restores the backup. With none, the next queue is an empty one."""
        self.end()
        for file in self.state.glob("queue.db*"):
            file.unlink()
        if (self.work / "backup.db").exists():
            shutil.copy(self.work / "backup.db", self.state / "queue.db")

    def close(self):
        self.pool.close()
        if self.process:
            self.end()
        records = {folder.name: RunRecord(str(folder)) for folder in self.state.glob("runs/*")}
        revoke(records)
        for record in records.values():
            remove_leftovers(record)

    def submit_file(self, script, settings="", jobs=1):
        name = f"job{next(self._names)}"
        (self.work / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.work / name).chmod(0o755)
        file = self.work / f"{name}.sub"
        head = f"executable = {self.work / name}\ninitialdir = {self.work}\nrequest_memory = 128"
        file.write_text(f"{head}\n{settings}\nqueue {jobs}\n")
        return file

    def submit(self, script, settings="", jobs=1):
        """Submits a shell script, and gives the first job's id."""
        return self.pool.submit(self.submit_file(script, settings, jobs)).jobs[0].id

    def job(self, job_id):
        """From the queue, or else the history."""
        return (self.pool.jobs([job_id]).jobs or self.pool.history([job_id]).jobs)[0]

    def until(self, job_id, status):
        """The job's ad, once it has this status and, if that is final, has left the queue."""
        source = self.pool.history if status.is_finished else self.pool.jobs

        def reached():
            return [job for job in source([job_id]).jobs if job.status is status]

        return wait_until(reached, f"job {job_id} to be {status.label}")[0].ad

    def run(self, script, settings=""):
        return self.until(self.submit(script, settings), JobStatus.COMPLETED)

    def lines(self, name, at_least=1):
        """The lines of a file that a job writes, once there are enough."""
        path = self.work / name
        wait_until(lambda: path.exists() and path.read_text().count("\n") >= at_least, name)
        return path.read_text().splitlines()

    def pids(self, name, at_least=1):
        return [int(line) for line in self.lines(name, at_least)]

    def let_go(self):
        (self.work / "go").touch()

    def worker_pid(self, machine="node1"):
        def pids():
            slots = self.pool.snapshot().slots
            pids = [slot.ad.integer("WorkerPid") for slot in slots if slot.machine == machine]
            return [pid for pid in pids if pid and is_alive(pid)]

        return wait_until(pids, f"the worker of {machine}")[0]


@pytest.fixture
def start_daemon(tmp_path):
    daemons = []

    def start(config=ONE_MACHINE, *, folder=tmp_path, state=None):
        daemons.append(Daemon(Path(folder), config, state))
        return daemons[-1].start()

    yield start
    for each in daemons:
        each.close()
    for each in daemons:
        assert "Traceback" not in each.log.read_text(), each.log.read_text()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()
