"""A pool in memory that acts at once. Like a schedd's, its snapshots hold only part of each job."""

import time
from dataclasses import replace

from scheduler_core.classad import ClassAd, Context, parse
from scheduler_core.model import (
    Ability,
    Drain,
    Edit,
    Feed,
    Hold,
    Job,
    JobAction,
    Listing,
    MachineAction,
    Outcome,
    Release,
    Remove,
    Result,
    SetPriority,
    Snapshot,
    Vacate,
)
from scheduler_core.model.actions import RescheduleJobs
from scheduler_core.model.job import LISTING_ATTRIBUTES, select
from scheduler_core.pools import DumpPool, Pool, PoolInfo
from scheduler_core.pools.wrapper import PoolWrapper
from tests.support.paths import DATA


def job(cluster, proc=0, schedd="", **attributes):
    usual = {"Owner": "alice", "JobStatus": 1, "Cmd": "/bin/sleep", "Requirements": parse("true")}
    return Job.of(ClassAd({"ClusterId": cluster, "ProcId": proc, **usual, **attributes}), schedd)


def _listed(whole):
    kept = {name: whole.ad[name] for name in LISTING_ATTRIBUTES if name in whole.ad}
    return Job(whole.id, ClassAd(kept), is_whole=False)


class MemoryPool(Pool):
    def __init__(self, jobs=(), slots=(), factories=(), now=1_800_000_000, name="test-pool"):
        self.slots, self.factories, self.now, self.name = tuple(slots), tuple(factories), now, name
        self.feeds = None
        #: Each request that reached the pool, as (action, ids or names).
        self.acts = []
        self.denied = set()
        self.is_closed = False
        self.set_jobs(jobs)

    @classmethod
    def from_dump(cls, folder):
        dump = DumpPool(DATA / folder).snapshot()
        return cls(dump.jobs, dump.slots, now=dump.now)

    def slots_for(self, needs):
        return self.snapshot()

    def set_jobs(self, jobs):
        self.whole = {each.id: each for each in jobs}
        self._listed = tuple(map(_listed, self.whole.values()))

    @property
    def info(self):
        abilities = frozenset(Ability) - {Ability.SUBMIT, Ability.HISTORY}
        return PoolInfo(name=self.name, kind="live HTCondor", abilities=abilities)

    def snapshot(self, *, wait=None):
        return Snapshot(
            now=self.now,
            jobs=self._listed,
            slots=self.slots,
            factories=self.factories,
            feeds=self.feeds or (Feed(name=self.name, read_at=time.time(), schedd=""),),
        )

    def jobs(self, refs=None, constraint=None, *, whole=True):
        context = Context(now=self.now)
        found = select(self.whole.values(), refs, constraint, context)
        return Listing(
            jobs=found if whole else tuple(map(_listed, found)),
            factories=select(self.factories, refs, constraint, context),
        )

    def perform(self, action, targets):
        """Through the public methods, which tests override as a program's own Pool would."""
        if isinstance(action, JobAction):
            return self.act(action, targets)
        if isinstance(action, MachineAction):
            return self.act_on_machines(action, targets)
        if isinstance(action, RescheduleJobs):
            return self.reschedule()
        return super().perform(action, targets)

    def act(self, action, ids):
        self.acts.append((action, list(ids)))
        jobs = dict(self.whole)
        for job_id in set(ids) & jobs.keys() - self.denied:
            old = jobs.pop(job_id)
            if not isinstance(action, Remove):
                jobs[job_id] = replace(old, ad=old.ad.updated(_changes(action)))
        self.set_jobs(jobs.values())
        return [
            Result(each, Outcome.DENIED, "not yours")
            if each in self.denied
            else Result(each, Outcome.DONE)
            for each in ids
        ]

    def act_on_machines(self, action, names):
        self.acts.append((action, list(names)))
        draining = {"Draining": isinstance(action, Drain)}
        self.slots = tuple(
            replace(slot, ad=slot.ad.updated(draining)) if slot.startd in names else slot
            for slot in self.slots
        )
        return [Result(name, Outcome.DONE) for name in names]

    def reschedule(self):
        self.acts.append(("reschedule", []))
        return [Result(self.name, Outcome.DONE)]

    def close(self):
        self.is_closed = True


def _changes(action):
    match action:
        case Hold(reason):
            return {"JobStatus": 5, "HoldReasonCode": 1, "HoldReason": reason or "by a user"}
        case Release() | Vacate():
            return {"JobStatus": 1}
        case Edit(attribute, expr):
            return {attribute: expr}
        case SetPriority(priority):
            return {"JobPrio": priority}


class AcceptingPool(PoolWrapper):
    """Offers everything, and says that it is done."""

    info = PoolInfo(name="name", kind="test", abilities=frozenset(Ability))

    def __init__(self, jobs=()):
        super().__init__(MemoryPool(jobs))
        self.acts = []

    def slots(self):
        return self.snapshot()

    def perform(self, action, targets):
        self.acts.append((action, targets))
        return [Result(each, Outcome.DONE) for each in targets]
