"""History records as HTCondor 25.14 writes them, and pools that have them."""

from dataclasses import replace

from scheduler_core.model import Ability, Listing
from tests.support import ads
from tests.support.memory_pool import MemoryPool

HOUR = 3600
NOW = ads.NOW


def finished(cluster=1, proc=0, *, start=NOW - 2 * HOUR, seconds=HOUR, extra=""):
    """A job that waited a minute and succeeded at once, with a quarter of 2 cores and of 2 GB."""
    usual = f"""
        JobStatus = 4; ExitCode = 0; ExitBySignal = false; Cmd = "/bin/fit"; QDate = {start - 60};
        JobStartDate = {start}; JobCurrentStartDate = {start}; NumJobStarts = 1;
        CompletionDate = {start + seconds}; EnteredCurrentStatus = {start + seconds};
        RemoteWallClockTime = {seconds}; LastRemoteWallClockTime = {seconds};
        CommittedTime = {seconds}; RemoteUserCpu = {seconds / 2}; RemoteSysCpu = 0.0;
        CumulativeRemoteUserCpu = {seconds / 2}; CumulativeRemoteSysCpu = 0.0;
        RequestCpus = 2; CpusProvisioned = 2; MemoryProvisioned = 2048; GPUsProvisioned = 0;
        ResidentSetSize = 524288; MemoryUsage = ((ResidentSetSize + 1023) / 1024);
        LastRemoteHost = "slot1_1@n1"
    """
    job = ads.job(extra=usual, cluster=cluster, proc=proc)
    return replace(job, ad=job.ad.updated(ads.ad(extra)))


OVERSIZED = 'JobBatchName = "fits"; Cmd = "/bin/fit"; RequestCpus = 1; RequestMemory = 16384'


def oversized_batch(count=10, extra=""):
    """Jobs that asked for 16 GB, and used 512 MB."""
    given = f"{OVERSIZED}; CpusProvisioned = 1; MemoryProvisioned = 16384; {extra}"
    return [finished(1, proc, extra=given) for proc in range(count)]


def queued(proc, extra=""):
    """An idle job of that batch."""
    return ads.job(extra=f"{OVERSIZED}; {extra}", cluster=2, proc=proc)


class PoolWithHistory(MemoryPool):
    def __init__(self, history, jobs=(), slots=()):
        super().__init__(jobs, slots, now=NOW)
        self.records = sorted(history, key=lambda job: -job.ad.integer("EnteredCurrentStatus"))

    @property
    def info(self):
        return replace(super().info, abilities=super().info.abilities | {Ability.HISTORY})

    def history(self, refs=None, constraint=None, *, limit=1000):
        return Listing(jobs=tuple(self.records[:limit]), feeds=self.snapshot().feeds)
