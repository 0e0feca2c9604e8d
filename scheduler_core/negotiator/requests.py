"""What schedds ask a negotiator for: like jobs in their order, with the limits that count them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.classad.bulk_lookup import integers_across, texts_across
from scheduler_core.model import Job, JobId
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.settings import NegotiatorSettings

#: A submitter's jobs go by these, the highest first, and then by their ids.
ORDER_ATTRIBUTES = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
_LIMIT = re.compile(r"([\w.]+)\s*(?::\s*(\d*\.?\d+))?")

Place = tuple[float, ...]


class JobLimit(NamedTuple):
    """A concurrency limit, or a schedd's cap on running jobs."""

    #: The limit's name, or whose jobs a cap counts.
    name: str
    #: The setting that gives the maximum.
    knob: str
    maximum: float
    #: The schedd that enforces a cap; None for a concurrency limit.
    schedd: str | None = None


def concurrency_limits(listed: str, settings: NegotiatorSettings) -> dict[JobLimit, float]:
    """How much of each limit a list such as "db:2, matlab" takes."""
    amounts = {}
    for name, amount in _LIMIT.findall(listed.lower()):
        default = "CONCURRENCY_LIMIT_DEFAULT"
        of_its_set = f"{default}_{name.rpartition('.')[0]}"
        knob = settings.first_set(f"{name.upper()}_LIMIT", of_its_set, default)
        amounts[JobLimit(name, knob, settings.number(knob))] = float(amount or 1) or 1
    return amounts


@dataclass(eq=False)
class SubmitterQueue:
    """One customer at one schedd."""

    customer: Customer
    schedd: str
    requests: list["ResourceRequest"] = field(default_factory=list)


@dataclass(eq=False)
class ResourceRequest:
    """Like jobs of one submitter, which start in their order."""

    submitter: SubmitterQueue
    jobs: list[Job]
    places: list[Place]
    ad: ClassAd
    weight: float
    #: What each job takes of concurrency limits and of its schedd's caps.
    limits: Mapping[JobLimit, float]
    #: Whether the schedd would start them at all, and whether the negotiator hears of them.
    is_runnable: bool = True
    is_offered: bool = True

    @cached_property
    def has_concurrency_limits(self) -> bool:
        return any(limit.schedd is None for limit in self.limits)

    @cached_property
    def cap_of_schedd(self) -> JobLimit | None:
        return next((limit for limit in self.limits if limit.knob == "MAX_JOBS_RUNNING"), None)

    @property
    def can_be_matched(self) -> bool:
        """False if it would get no match even with no other job in the pool."""
        fits = all(amount <= limit.maximum for limit, amount in self.limits.items())
        return self.is_offered and fits and self.submitter.customer.ceiling > 0

    def count_before(self, place: Place) -> int:
        return bisect_left(self.places, place)

    @cached_property
    def place_of(self) -> dict[JobId, int]:
        return {job.id: at for at, job in enumerate(self.jobs)}


def in_order(jobs: Sequence[Job]) -> tuple[list[Job], list[Place]]:
    """The jobs as their schedd would offer them, with each one's key for that order."""
    ads = [job.ad for job in jobs]

    def negated(name: str) -> Iterable[int]:
        is_set = any(texts_across(ads, name.lower()))
        return map(int.__neg__, integers_across(ads, name)) if is_set else repeat(0)

    ids = ([job.id.cluster for job in jobs], [job.id.proc for job in jobs])
    places: list[Place] = list(zip(*map(negated, ORDER_ATTRIBUTES), *ids, strict=False))
    order = sorted(range(len(jobs)), key=places.__getitem__)
    return [jobs[at] for at in order], [places[at] for at in order]
