"""What the demo's users and its admin do. All that follows from it is the scheduler's doing.

A time is in seconds from 03:00, when the disk of node2 fills. The last jobs end just before the
live demo begins, since that has none of them.
"""

import errno
import os
import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.model import CancelDrain, Drain, JobStatus, MachineAction, Release, Remove
from scheduler_core.model.slot import startd_of
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler.events import ActOnJobs, ActOnMachines, Caller, RunFailed
from scheduler_core.scheduler.simulation.simulator import Behaviour, Simulator
from scheduler_core.scheduler.simulation.virtual_pool import snapshot_of, submission
from scheduler_core.scheduler.step import Submitted
from scheduler_core.wire.messages import expect

LONGEST_PAUSE = 3600
_ADMIN = Caller("admin", 0, is_admin=True)
_FULL_NODE = "node2"


def _at(clock: str) -> int:
    """A time of day, from 18:00 on the evening before."""
    hour, minute = map(int, clock.split(":"))
    return ((hour + 6) % 24 - 9) * 3600 + minute * 60


_DISK_FILLS, _DISK_IS_CLEARED = _at("03:00"), _at("05:00")
_NO_SPACE = RunFailed(
    f"Transfer input files failure: reading /data/reference.tar: {os.strerror(errno.ENOSPC)}"
    f" (errno {errno.ENOSPC})",
    HoldCode.INPUT_TRANSFER,
    errno.ENOSPC,
)


class _Batch(NamedTuple):
    submitted: str
    owner: str
    name: str
    jobs: int
    #: What a job takes on average, and the memory that it really uses.
    minutes: int
    uses_gb: float
    request_gb: int
    cpus: int = 1
    more: str = ""


_GPU, _NOT_DESKTOP = "request_gpus = 1", 'requirements = TARGET.Machine != "desktop"'
_SMALL_NODES = 'requirements = TARGET.Machine == "node2" || TARGET.Machine == "node3"'
_BATCHES = (
    # The first is 9001, and docs/stories.md names some by their numbers.
    _Batch("21:10", "alice", "train-model", 6, 170, 13, 16, 2, _GPU),
    _Batch("21:20", "dave", "invert-matrix", 1, 440, 11, 12, 2, "rank = TARGET.Memory"),
    _Batch("21:30", "bob", "align-reads", 14, 200, 0.6, 2, 1, _NOT_DESKTOP),
    # It waits for its group's quota, and then for the memory that invert-matrix has.
    _Batch("21:40", "carol", "assemble-genome", 1, 150, 22, 24),
    _Batch("22:00", "alice", "night-render", 10, 80, 1.6, 2, 1, "requirements = HasBlender"),
    _Batch("01:30", "carol", "parameter-sweep", 4, 70, 3, 4, 2, _NOT_DESKTOP),
    _Batch("02:58", "bob", "call-variants", 40, 2, 0.9, 1, 1, _SMALL_NODES),
    _Batch("02:59", "dave", "database-import", 30, 2, 0.8, 1, 1, _SMALL_NODES),
    _Batch("06:00", "bob", "align-reads", 12, 200, 0.6, 2, 1, _NOT_DESKTOP),
    _Batch("09:10", "alice", "train-model", 2, 170, 13, 16, 2, _GPU),
    _Batch("11:00", "carol", "parameter-sweep", 10, 70, 3, 4, 2, _NOT_DESKTOP),
    _Batch("12:10", "alice", "train-model", 4, 170, 13, 16, 2, _GPU),
    _Batch("14:30", "bob", "align-reads", 12, 200, 0.6, 2, 1, _NOT_DESKTOP),
)


def acts() -> dict[int, Callable[[Simulator], None]]:
    return {
        **{_at(batch.submitted): partial(_submit, batch) for batch in _BATCHES},
        _at("03:20"): partial(_act_on_node, Drain(reason="its scratch disk is full")),
        _at("03:30"): _release,
        _DISK_IS_CLEARED: partial(_act_on_node, CancelDrain()),
    }


def readings() -> list[int]:
    """Each takes time to make, so they are close together only around the incident."""
    return [
        *range(_at("21:00"), _at("07:00"), 900),
        *range(_at("03:00"), _at("03:20"), 150),
        *range(_at("07:00"), _at("17:59") + 3600, LONGEST_PAUSE),
    ]


def behaviour(ad: ClassAd, three: float) -> Behaviour:
    """`three` is the Unix time of 03:00."""
    chance = random.Random(ad.integer("ClusterId") * 1000 + ad.integer("ProcId"))
    is_full = _DISK_FILLS <= ad.integer("JobCurrentStartDate") - three < _DISK_IS_CLEARED
    if is_full and startd_of(ad.string("RemoteHost")) == _FULL_NODE:
        return Behaviour(seconds=chance.randint(60, 100), cpus=0, failure=_NO_SPACE)
    batch = next(each for each in _BATCHES if each.name == ad.string("JobBatchName"))
    return Behaviour(
        seconds=round(batch.minutes * 60 * chance.uniform(0.99, 1.01)),
        cpus=batch.cpus * chance.uniform(0.85, 0.99),
        memory_mb=batch.uses_gb * 1024 * chance.uniform(0.9, 1.05),
    )


def _submit(batch: _Batch, simulator: Simulator) -> None:
    text = f"""
        executable = compute
        batch_name = {batch.name}
        request_cpus = {batch.cpus}
        request_memory = {batch.request_gb} GB
        log = {batch.name}.log
        {batch.more}
        queue {batch.jobs}
    """
    expect(simulator.request(submission(simulator, text, batch.owner)), Submitted)


def _act_on_node(action: MachineAction, simulator: Simulator) -> None:
    simulator.request(ActOnMachines(_ADMIN, action, [_FULL_NODE]))


def _release(simulator: Simulator) -> None:
    held = [job.id for job in snapshot_of(simulator).jobs if job.status is JobStatus.HELD]
    simulator.request(ActOnJobs(_ADMIN, Release(f"{_FULL_NODE} is drained"), held))


def empty_the_queue(simulator: Simulator) -> None:
    """Jobs are left over only where summer time has made the day an hour shorter."""
    jobs = [job.id for job in snapshot_of(simulator).jobs]
    simulator.request(ActOnJobs(_ADMIN, Remove("the scheduler is to be restarted"), jobs))
