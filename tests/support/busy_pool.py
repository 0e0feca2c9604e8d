"""A pool whose future is plain: one machine, on which jobs of one hour run in turn."""

from dataclasses import replace

from scheduler_core.classad import write_ads
from tests.support import ads
from tests.support.finished_jobs import HOUR, NOW, PoolWithHistory, finished

_FIT = 'Cmd = "/bin/fit"; JobBatchName = "fits"; RequestCpus = 2'


def busy_pool():
    """Job 2.0 has half an hour left, 2.1 and 2.2 wait for it, and 3.0 can never run."""
    began = NOW - HOUR // 2
    history = [
        finished(1, proc, start=began - (proc + 1) * (HOUR + 60), extra=_FIT) for proc in range(8)
    ]
    on_slot = f'JobStatus = 2; RemoteHost = "slot1@n1"; JobCurrentStartDate = {began}'
    jobs = [
        ads.job(extra=f"{_FIT}; {on_slot}", cluster=2),
        ads.job(extra=_FIT, cluster=2, proc=1),
        ads.job(extra=_FIT, cluster=2, proc=2),
        ads.job('TARGET.Arch == "VAX"', 'Owner = "bob"; JobBatchName = "[b]odd"', cluster=3),
    ]
    claimed = f"""
        State = "Claimed"; Activity = "Busy"; PartitionableSlot = false; Cpus = 2; JobId = "2.0";
        TotalSlotCpus = 2; RemoteUser = "amy@n1"; JobStart = {began}
    """
    return PoolWithHistory(history, jobs, [ads.slot("n1", claimed)])


def edit(pool, job, changes):
    """As from another terminal."""
    pool.set_jobs(
        replace(each, ad=each.ad.updated(ads.ad(changes))) if str(each.id) == job else each
        for each in pool.whole.values()
    )


def save(pool, folder):
    parts = {"jobs": pool.whole.values(), "slots": pool.slots, "history": pool.records}
    for name, members in parts.items():
        (folder / f"{name}.ads").write_text("".join(write_ads(each.ad for each in members)))
