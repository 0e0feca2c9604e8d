"""The real scheduler and the real EC2 backend on an injected clock, with no threads."""

import os
from datetime import UTC, datetime

from scheduler_core.backends.ec2 import user_files
from scheduler_core.backends.ec2.backend import EC2Backend
from scheduler_core.backends.ec2.client import EC2Client
from scheduler_core.backends.ec2.journal import EC2Journal
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from scheduler_core.model import JobStatus
from scheduler_core.scheduler import commands, events
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.step import Host, Instant, Submitted
from tests.support.moto_ec2 import KEY_ID, SECRET

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()
ADMIN = events.Caller("admin", 0, is_admin=True)
HOST = Host(backends=frozenset({"local", "ec2"}))
KEY_FILES = "ec2_access_key_id = key-id\nec2_secret_access_key = secret"
EVERY_MINUTE = """
cron_minute = *
cron_hour = *
cron_day_of_month = *
cron_month = *
cron_day_of_week = *
on_exit_remove = false
"""


def description(folder, url, settings="", keys=KEY_FILES, count=1):
    """The text of a submit file. Its key files are put in `folder`."""
    for name, key in (("key-id", KEY_ID), ("secret", SECRET)):
        if not (folder / name).exists():
            (folder / name).write_text(f"{key}\n")
    head = f"universe = grid\ngrid_resource = ec2 {url}\nexecutable = label\ninitialdir = {folder}"
    return f"{head}\nec2_ami_id = ami-12345678\n{keys}\n{settings}\nqueue {count}\n"


class Crash(BaseException):
    pass


class _ManualPoller:
    def __init__(self, pool, work):
        self._pool, self.work, self.due = pool, work, None
        pool.pollers.append(self)

    def wake(self):
        self.due = self._pool.elapsed

    def stop(self):
        self._pool.pollers.remove(self)


class EC2Pool:
    """A Crash, raised anywhere, restarts it from what was saved."""

    def __init__(self, folder, cloud, config="", seed=1):
        self.folder, self.cloud, self._seed = folder, cloud, seed
        self.state = folder / f"state{seed}"
        self.state.mkdir()
        self.config = parse_pool_config(config)
        self.elapsed = 0.0
        self.store, self.history, self.log, self.notices = {}, [], [], []
        #: When each run was given to the backend.
        self.starts = {}
        self.restart()

    def now(self):
        return Instant(NOON + self.elapsed, self.elapsed)

    def restart(self, downtime=0):
        self.elapsed += downtime
        self.inbox, self.pollers = [events.Tick()], []
        saved = list(self.store.items())
        self.scheduler = Scheduler(self.config, HOST, self.now(), saved, seed=self._seed)
        self.backend = EC2Backend(
            self.state, self._report, self.now, lambda _, work: _ManualPoller(self, work)
        )
        self.backend.recover(self.scheduler.runs())
        self.backend.configure(self.config)

    def reload(self, config):
        self.config = parse_pool_config(config)
        self._step(events.Reconfigure(self.config))
        self.backend.configure(self.config)

    def try_submit(self, settings="", caller=None, **options):
        text = description(self.folder, self.cloud.url, settings, **options)
        submitter = Submitter(self.folder, {}, int(self.now().wall), "alice")
        ads = expand_submit(text, submitter=submitter).ads
        caller = caller or events.Caller("alice", os.getuid())
        return self._step(events.Submit(caller, [events.NewCluster(ads[0], ads)]))

    def submit(self, settings="", **options):
        reply = self.try_submit(settings, **options)
        assert isinstance(reply, Submitted), reply
        return reply.ids[0]

    def running(self, settings="", **options):
        """A new job, and its instance."""
        job = self.submit(settings, **options)
        return job, self.until(job, JobStatus.RUNNING).string("EC2InstanceName")

    def act(self, action, job):
        return self._step(events.ActOnJobs(ADMIN, action, [job]))[0].outcome

    def queue(self):
        return {view.id: view.ad for view in self.scheduler.jobs(ADMIN)}

    def ad(self, job):
        return self.queue().get(job) or next(each.ad for each in self.history if each.id == job)

    def status(self, job):
        return JobStatus(self.ad(job).integer("JobStatus"))

    def until(self, job, status, seconds=900):
        self.advance(seconds, lambda: self.status(job) is status)
        assert self.status(job) is status, dict(self.ad(job).pairs())
        return self.ad(job)

    def advance(self, seconds, is_done=lambda: False):
        end = self.elapsed + seconds
        while True:
            try:
                self._settle()
            except Crash:
                self.restart()
                continue
            if is_done() or self.elapsed >= end:
                self._step(events.Tick())
                return
            dues = [end, self.scheduler.next_deadline(), *(each.due for each in self.pollers)]
            self.elapsed = min(due for due in dues if due is not None)

    def at_risk(self):
        """Called wherever a crash would leave something half done."""

    def _report(self, event):
        self.inbox.append(event)

    def _settle(self):
        while True:
            due = self.scheduler.next_deadline()
            ready = [p for p in self.pollers if p.due is not None and p.due <= self.elapsed]
            if self.inbox:
                self.at_risk()
                self._step(self.inbox.pop(0), self.at_risk)
            elif due is not None and due <= self.elapsed:
                self._step(events.Tick(), self.at_risk)
            elif ready:
                ready[0].due = self.elapsed + ready[0].work()
            else:
                return

    def _step(self, event, after_commit=lambda: None):
        step = self.scheduler.step(event, self.now())
        self.store = {k: v for k, v in (self.store | step.changes).items() if v is not None}
        self.history += step.finished
        self.log += step.events
        self.notices += step.notices
        for command in step.commands:
            after_commit()
            match command:
                case commands.StartRun(run):
                    self.starts.setdefault(run.id, self.now().wall)
                    self.backend.start(run)
                case commands.AdoptRun(run):
                    self.backend.adopt(run)
                case commands.KillRun(run):
                    self.backend.kill(run)
                case commands.ForgetRun(run):
                    self.backend.forget(run)
        return step.reply


class CrashInjector:
    """Crashes the pool at one of the moments before and after each of its effects."""

    def __init__(self, monkeypatch):
        self.left = 0
        for owner, name in ((EC2Journal, "save"), (EC2Client, "call"), (user_files, "_run")):
            monkeypatch.setattr(owner, name, self._around(getattr(owner, name)))
        monkeypatch.setattr(EC2Pool, "at_risk", lambda _: self._moment())

    def _moment(self):
        self.left -= 1
        if self.left == 0:
            raise Crash

    def _around(self, function):
        def wrapped(*arguments, **options):
            # A read changes nothing, so a crash there is one at the moment before.
            if {"DescribeInstances", "DescribeKeyPairs", user_files._READ} & set(
                map(str, arguments)
            ):
                return function(*arguments, **options)
            self._moment()
            result = function(*arguments, **options)
            self._moment()
            return result

        return wrapped
