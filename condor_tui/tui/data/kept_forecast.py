"""A forecast while the pool moves on: which of its answers still hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from scheduler_core.model import Job, JobId
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.pools.finished_job import batch_of

if TYPE_CHECKING:
    from scheduler_core.forecast.estimate import Estimate
    from scheduler_core.forecast.queue_forecast import JobForecast, QueueForecast

_LISTED = tuple(each.lower() for each in LISTING_ATTRIBUTES if each != "ServerTime")
_BEFORE_NEGOTIATION = tuple(key for key in _LISTED if key != "autoclusterid")


@dataclass(frozen=True, eq=False)
class KeptForecast:
    whole: "QueueForecast"
    #: The queue as it was shown when the forecast was begun.
    jobs: Mapping[JobId, Job]
    _starts: dict[JobId, "Estimate | None"] = field(default_factory=dict, init=False)

    def of(self, job: Job) -> "JobForecast | None":
        """None unless the job was idle then, and has not changed since."""
        return self.whole.of(job.id) if self._covers(job) else None

    def start_of(self, job: Job) -> "Estimate | None":
        """As `of`, but remembered, since a sorted queue asks for every job at each refresh."""
        if not self._covers(job):
            return None
        if job.id not in self._starts:
            times = self.whole.of(job.id)
            self._starts[job.id] = times and times.start
        return self._starts[job.id]

    def of_batch(self, idle: Iterable[Job], first: Job) -> "JobForecast | None":
        """That of its last job. The first call is slow in a long queue."""
        is_covered = all(map(self._covers, idle))
        return self._batches.get((first.owner, batch_of(first))) if is_covered else None

    @cached_property
    def _batches(self) -> dict[tuple[str, str], "JobForecast"]:
        return {(each.owner, each.batch): each.last for each in self.whole.batches()}

    def _covers(self, job: Job) -> bool:
        then, queued = self.jobs.get(job.id), self.whole.jobs.get(job.id)
        return bool(then and queued and queued.is_idle and (then is job or _are_alike(then, job)))


def _are_alike(then: Job, now: Job) -> bool:
    if then.is_whole and now.is_whole:
        return then.ad.without("ServerTime") == now.ad.without("ServerTime")
    # An edit of anything that a match reads takes the job out of its autocluster.
    keys = _LISTED if then.ad.integer("AutoClusterId", -1) >= 0 else _BEFORE_NEGOTIATION
    return then.ad.lookup_all(keys) == now.ad.lookup_all(keys)
