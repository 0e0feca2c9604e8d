"""Pools whose jobs take set times, so that their futures and their pasts can be worked out."""

from dataclasses import replace

from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.model import JobId
from tests.support import ads
from tests.support.finished_jobs import HOUR, NOW, PoolWithHistory, finished

MINUTE = 60
STOCK_SETTINGS = {"NEGOTIATOR_INTERVAL": "60"}


class TimedPool(PoolWithHistory):
    def __init__(self, history=(), jobs=(), slots=(), settings=(), **parts):
        super().__init__(history, jobs, slots)
        self.parts = {"settings": STOCK_SETTINGS | dict(settings), **parts}

    def snapshot(self, **options):
        return replace(super().snapshot(**options), **self.parts)


def of(user):
    return f'Owner = "{user}"; User = "{user}@x"; Cmd = "/bin/fit"; RequestCpus = 1'


def past(user="amy", seconds=HOUR, count=8, *, cluster=1, extra=""):
    """Jobs of one submit, which ended two days ago."""
    own = f"{of(user)}; CpusProvisioned = 1; {extra}"
    start = NOW - 50 * HOUR
    return [finished(cluster, n, start=start, seconds=seconds, extra=own) for n in range(count)]


def idle(user="amy", count=1, *, cluster=10, wants="", extra=""):
    return [ads.job(wants, f"{of(user)}; {extra}", cluster, proc) for proc in range(count)]


def machine(name="n1", cores=1, running=(), extra=""):
    """Its slots and its jobs. `running` has the user, the age and any more of each job."""
    free = f"Cpus = {cores - len(running)}; TotalSlotCpus = {cores}; {extra}"
    slots, jobs = [ads.slot(name, free)], []
    for at, (user, age, *more) in enumerate(running, 1):
        host, cluster = f"slot1_{at}@{name}", 5 + sum(map(ord, name)) * 100 + at
        claimed = f"""
            Name = "{host}"; PartitionableSlot = false; DynamicSlot = true; Cpus = 1; Memory = 2048;
            Disk = 1024; State = "Claimed"; Activity = "Busy"; RemoteUser = "{user}@x";
            EnteredCurrentState = {NOW - age}; {"".join(more)}; {extra}
        """
        slots.append(ads.slot(name, claimed))
        started = f'JobStatus = 2; RemoteHost = "{host}"; JobCurrentStartDate = {NOW - age}'
        jobs += idle(user, cluster=cluster, extra=f"{started}; {''.join(more)}")
    return slots, jobs


def forecast(history, jobs, *machines, **more):
    slots = [slot for own, _ in machines for slot in own]
    running = [job for _, own in machines for job in own]
    return Forecaster(TimedPool(history, [*running, *jobs], slots, **more)).forecast()


def minutes_to_start(found, cluster=10):
    """For each of a cluster's jobs; None if it has no start."""
    starts = (found.of(each).start for each in found.idle if each.cluster == cluster)
    return [start and (start.p50 - NOW) / MINUTE for start in starts]


def basis(found, cluster=10, proc=0):
    return found.of(JobId(cluster, proc)).basis
