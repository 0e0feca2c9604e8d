"""Submitting one user's runs, in as few calls of condor_submit as will do."""

from collections.abc import Iterable
from itertools import groupby

from scheduler_core.backends.htcondor.remote_queue import JobRejected, QueueFull, RemoteQueue
from scheduler_core.backends.htcondor.submit_description import Settings, settings_of, shape_of
from scheduler_core.backends.htcondor.tracked_run import TrackedRun
from scheduler_core.condor_cli.tools import Denied
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler.events import RunFailed, Stopped

_MAX_BATCH = 1000
_SECONDS_WHEN_FULL = 60


def submit_all(queue: RemoteQueue, uid: int, runs: Iterable[TrackedRun], *, spool: bool) -> None:
    """Submit the runs in batches. Raises ToolError if the schedd does not answer."""
    described = []
    for tracked in runs:
        try:
            described.append((tracked, settings_of(tracked.run, spool=spool)))
        except ValueError as error:
            _reject(tracked, error)
    for _, alike in groupby(described, key=lambda pair: shape_of(pair[1])):
        _submit_alike(queue, uid, list(alike), spool=spool)


def _submit_alike(
    queue: RemoteQueue, uid: int, rest: list[tuple[TrackedRun, Settings]], *, spool: bool
) -> None:
    """Submit like runs. A refused batch is halved until the job at fault is alone."""
    size = _MAX_BATCH
    while batch := rest[:size]:
        try:
            keys = queue.submit(uid, [settings for _, settings in batch], spool=spool)
        except Denied as denial:
            if len(batch) > 1 and isinstance(denial, JobRejected | QueueFull):
                size = len(batch) // 2
                continue
            batch = batch if isinstance(denial, JobRejected) else rest
            for tracked, _ in batch:
                _reject(tracked, denial)
        else:
            size = min(2 * size, _MAX_BATCH)
            for (tracked, _), key in zip(batch, keys, strict=True):
                tracked.ask_to_save(key)
        rest = rest[len(batch) :]


def _reject(tracked: TrackedRun, why: Exception) -> None:
    reason = f"The job could not be handed to schedd {tracked.destination.schedd}: {why}"
    if isinstance(why, QueueFull):
        tracked.end(Stopped(reason, _SECONDS_WHEN_FULL))
    else:
        tracked.end(RunFailed(reason, HoldCode.NOT_HANDED_OFF))
