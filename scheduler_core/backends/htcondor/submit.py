"""Submitting one user's runs, in as few calls as the schedd allows."""

from collections.abc import Iterable
from itertools import groupby

from scheduler_core.backends.htcondor.remote_queue import Full, Refused, RemoteQueue
from scheduler_core.backends.htcondor.submit_description import Settings, settings_of, shape_of
from scheduler_core.backends.htcondor.tracked_run import Errand
from scheduler_core.condor_cli.tools import Denied
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler.events import Failed, Stopped

_MAX_BATCH = 1000
_SECONDS_WHEN_FULL = 60


def submit_all(queue: RemoteQueue, uid: int, errands: Iterable[Errand]) -> None:
    """Raises ToolError if the schedd does not answer."""
    described = []
    for errand in errands:
        try:
            described.append((errand, settings_of(errand.run)))
        except ValueError as error:
            _turn_back(errand, error)
    for _, alike in groupby(described, key=lambda pair: shape_of(pair[1])):
        _submit_alike(queue, uid, list(alike))


def _submit_alike(queue: RemoteQueue, uid: int, rest: list[tuple[Errand, Settings]]) -> None:
    """A refusal is of the whole batch, so that is halved until the job at fault is alone."""
    size = _MAX_BATCH
    while batch := rest[:size]:
        try:
            keys = queue.submit(uid, [settings for _, settings in batch])
        except Denied as denial:
            if len(batch) > 1 and isinstance(denial, Refused | Full):
                size = len(batch) // 2
                continue
            batch = batch if isinstance(denial, Refused) else rest
            for errand, _ in batch:
                _turn_back(errand, denial)
        else:
            size = min(2 * size, _MAX_BATCH)
            for (errand, _), key in zip(batch, keys, strict=True):
                errand.ask_to_save(key)
        rest = rest[len(batch) :]


def _turn_back(errand: Errand, why: Exception) -> None:
    reason = f"The job could not be handed to schedd {errand.destination.schedd}: {why}"
    if isinstance(why, Full):
        errand.end(Stopped(reason, _SECONDS_WHEN_FULL))
    else:
        errand.end(Failed(reason, HoldCode.NOT_HANDED_OFF))
