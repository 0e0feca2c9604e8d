"""A live pool that a test changes by hand, with a recorder on the pool's own clock."""

import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import takewhile

import pytest

from scheduler_core.classad import ClassAd, Context, holds
from scheduler_core.model import Ability, Feed, Job, JobId, Listing, Snapshot
from scheduler_core.model.job import LISTING_ATTRIBUTES, select
from scheduler_core.pools import Pool, PoolInfo
from scheduler_core.recording.pool import RecordedPool
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.recorder import Recorder, RecordingOptions
from tests.support import ads


def stored_text(folder):
    """All that a recording holds, uncompressed."""
    with closing(sqlite3.connect(folder / "recording.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = [row for (name,) in tables for row in database.execute(f"SELECT * FROM {name}")]
    return repr([gzip.decompress(c) if isinstance(c, bytes) else c for row in rows for c in row])


class ScriptedPool(Pool):
    """Like a schedd's, its snapshots only list the jobs."""

    def __init__(self, folder):
        self.folder, self.now, self.name = folder, ads.NOW, "scripted"
        self.whole, self._listed, self.parts = {}, {}, {"settings": {"UPDATE_INTERVAL": "999999"}}
        self.machines = [ads.slot("node1")]
        #: The schedd's history, the last to leave first.
        self.finished = []
        #: Why the schedd does not answer.
        self.silence = ""
        self.whole_ads_read = self.records_read = 0
        self.recording, self.recorder = Recording(folder), None

    @property
    def info(self):
        return PoolInfo(
            name=self.name, kind="live HTCondor", abilities=frozenset([Ability.HISTORY])
        )

    def put(self, job):
        listed = ClassAd({name: job.ad[name] for name in LISTING_ATTRIBUTES if name in job.ad})
        self.whole[job.id], self._listed[job.id] = job, Job(job.id, listed, is_whole=False)

    def submit(self, cluster, extra="", count=1, wants=""):
        usual = f"QDate = {self.now}; EnteredCurrentStatus = {self.now}; AutoClusterId = {cluster}"
        first = ads.job(wants, f"{usual}; {extra}", cluster).ad
        for proc in range(count):
            self.put(Job.of(first.updated({"ProcId": proc, "Out": f"out.{proc}"})))

    def change(self, cluster, proc=0, **attributes):
        ad = self.whole[JobId(cluster, proc)].ad
        if "JobStatus" in attributes:
            stamps = {"EnteredCurrentStatus": self.now, "LastJobStatus": ad["JobStatus"]}
            if ad.integer("JobStatus") == 5:
                stamps["LastHoldReason"] = ad.string("HoldReason")
            attributes = stamps | attributes
        self.put(Job.of(ad.updated(attributes)))

    def start(self, cluster, proc=0, on="node1"):
        starts = self.whole[JobId(cluster, proc)].ad.integer("NumJobStarts") + 1
        run = {"RemoteHost": f"slot1@{on}", "JobCurrentStartDate": self.now, "NumJobStarts": starts}
        self.change(cluster, proc, JobStatus=2, LastRemoteHost=run["RemoteHost"], **run)

    def hold(self, cluster, proc=0, counted=1):
        holds = self.whole[JobId(cluster, proc)].ad.integer("NumHolds") + counted
        self.change(cluster, proc, JobStatus=5, NumHolds=holds, HoldReason="no room")

    def finish(self, cluster, proc=0, status=4):
        self.change(cluster, proc, JobStatus=status, ExitCode=0, ExitBySignal=False)
        self.finished.insert(0, self.vanish(cluster, proc))

    def vanish(self, cluster, proc=0):
        del self._listed[JobId(cluster, proc)]
        return self.whole.pop(JobId(cluster, proc))

    def _feed(self):
        return Feed(name="ap", read_at=self.now, problem=self.silence, schedd="")

    def snapshot(self, *, wait=None):
        return Snapshot(
            now=self.now,
            jobs=tuple(self._listed[each] for each in sorted(self._listed)),
            slots=tuple(self.machines),
            feeds=(self._feed(), Feed(name="collector", read_at=self.now)),
            **self.parts,
        )

    def jobs(self, refs=None, constraint=None, *, whole=True):
        stamp = {"ServerTime": self.now}
        chosen = select(self.whole.values(), refs, constraint, Context(now=self.now))
        jobs = () if self.silence else tuple(replace(j, ad=j.ad.updated(stamp)) for j in chosen)
        self.whole_ads_read += len(jobs)
        return Listing(jobs=jobs, feeds=(self._feed(),))

    def history(self, refs=None, constraint=None, *, limit=1000):
        return Listing(jobs=select(self.finished, refs, constraint, Context(now=self.now))[:limit])

    def scan_history(self, stop_at, attributes=(), *, limit=None):
        new = takewhile(lambda job: not (stop_at and holds(stop_at, job.ad)), self.finished)
        jobs = list(new)[:limit]
        self.records_read += len(jobs)
        if attributes:
            cut = (ClassAd({n: job.ad[n] for n in attributes if n in job.ad}) for job in jobs)
            jobs = [Job.of(ad, is_whole=False) for ad in cut]
        return Listing(jobs=() if self.silence else tuple(jobs), feeds=(self._feed(),))

    def restart_recorder(self, *, is_incidental=False, **options):
        self.close()
        self.recorder = Recorder(
            self,
            self.folder,
            RecordingOptions(**options),
            is_incidental=is_incidental,
            clock=lambda: self.now,
        )

    def record(self, then=60):
        """Take a reading, let time pass, and give the reading's time."""
        if self.recorder is None:
            self.restart_recorder()
        self.recorder.record()
        self.now += then
        return self.now - then

    def at(self, time=None):
        return RecordedPool(self.recording, time)

    def close(self):
        self.recording.close()
        if self.recorder:
            self.recorder.close()


@pytest.fixture
def scripted(tmp_path):
    with ScriptedPool(tmp_path / "recording") as pool:
        yield pool
