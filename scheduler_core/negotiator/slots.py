"""What a cycle asks of the slots."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal, NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.groups import ByGroup
from scheduler_core.negotiator.requests import ResourceRequest


class Candidates(NamedTuple):
    """The slots that a job matches, by how it would get them."""

    free: int
    by_rank: int
    by_priority: int


class Start(NamedTuple):
    """The start of a request's next job."""

    request: ResourceRequest
    slot: int
    how: Literal["match", "leftovers", "rank", "priority"]


class CycleSlots(ABC):
    """The slots during one cycle. Sets of them are ints, as in `matching.slot_sets`.

    All but `take`, `fitting` and `has_cores` answer for the slots as the cycle found them.
    """

    free: int
    partitionable: int
    preemptable = 0
    least_weight: float

    def as_negotiated(
        self, request: ResourceRequest, usage: Mapping[Customer, float], group_usage: ByGroup
    ) -> ClassAd:
        """The request's ad, with what the negotiator adds to it. Other calls take it as `job`."""
        return request.ad

    @abstractmethod
    def free_for(self, request: ResourceRequest, job: ClassAd) -> int:
        """The free slots that match."""

    def worth_trying(self, requests: list[ResourceRequest], slots: int) -> list[ResourceRequest]:
        """At least those of the requests that could have one of these slots."""
        return requests

    def fitting(self, requests: list[ResourceRequest], slot: int) -> list[ResourceRequest]:
        """Those that matched the slot, but perhaps not those that no longer fit into it."""
        return [each for each in requests if self.free_for(each, each.ad) >> slot & 1]

    def preemptable_by(self, request: ResourceRequest, job: ClassAd) -> tuple[int, int]:
        """The slots that the job could take by rank, and by priority."""
        return 0, 0

    def customer_on(self, slot: int) -> Customer:
        """Whose job a preemptable slot has."""
        raise KeyError(slot)

    @abstractmethod
    def within(self, weight: float) -> int:
        """The slots that weigh no more than this."""

    @abstractmethod
    def weight(self, slot: int) -> float: ...

    @abstractmethod
    def amount(self, slot: int, resource: str) -> int: ...

    @abstractmethod
    def best(self, request: ResourceRequest, job: ClassAd, candidates: Candidates) -> int:
        """One of the slots that rank highest."""

    @abstractmethod
    def take(self, start: Start, most: int) -> list[float]:
        """Start up to `most` jobs, and give the weight of each one's claim."""

    @abstractmethod
    def has_cores(self, slot: int) -> bool:
        """Whether a partitionable slot that was taken has any left."""
