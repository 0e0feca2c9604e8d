"""All that a cycle starts from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.slot_sets import members
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.groups import Group, GroupTree
from scheduler_core.negotiator.offers import REMOTE_ATTRIBUTES, SlotOffers
from scheduler_core.negotiator.requests import JobLimit, ResourceRequest, SubmitterQueue
from scheduler_core.negotiator.settings import NegotiatorSettings


@dataclass(frozen=True, kw_only=True)
class Shares:
    """Who wants slots, who has them, and the policy that divides them."""

    settings: NegotiatorSettings
    groups: GroupTree
    pool_size: float
    submitters: Sequence[SubmitterQueue]
    priorities: Mapping[Customer, float]
    #: The slot weight in use.
    usage: Mapping[Customer, float]

    @cached_property
    def group_usage(self) -> Mapping[Group, float]:
        usage = defaultdict[Group, float](float)
        for customer, weight in self.usage.items():
            usage[customer.group] += weight
        return dict(usage)


@dataclass(frozen=True, kw_only=True)
class PoolModel(Shares):
    """Sets of slots are those of `offers.index`."""

    offers: SlotOffers
    partitionable: int
    #: The slots that each customer has claimed, and those of all that a job may preempt.
    claims: Mapping[Customer, int]
    preemptable: int
    limits_in_use: Mapping[JobLimit, float]
    #: How many jobs of each request earlier cycles have started.
    started: Mapping[ResourceRequest, int] = field(default_factory=dict)
    #: The weight of the lightest slot that those cycles have cut.
    lightest_cut: float = inf

    @property
    def least_weight(self) -> float:
        return min([self.lightest_cut, *self.offers.by_weight])

    @cached_property
    def claims_index(self) -> SlotIndex:
        """The slots, with what the negotiator adds to claimed ones for its preemption policy."""
        index, overlays = self.offers.index, dict[int, ClassAd]()
        for customer, slots in self.claims.items() if self.preemptable else ():
            facts = self.facts_about("Remote", customer, self.usage, self.group_usage)
            overlay = ClassAd(facts | {"RemoteUserFloor": customer.floor})
            overlays |= {id(index.slots[at]): overlay for at in members(slots & self.preemptable)}

        def with_facts(ad: ClassAd) -> ClassAd:
            return ad.overlaid(overlays[id(ad)]) if id(ad) in overlays else ad

        return index.varied(with_facts, REMOTE_ATTRIBUTES, self.preemptable)

    def facts_about(
        self,
        prefix: str,
        customer: Customer,
        usage: Mapping[Customer, float],
        group_usage: Mapping[Group, float],
    ) -> dict[str, Storable]:
        """The attributes by which a policy knows a job's "Submitter", or a slot's "Remote" user."""
        facts: dict[str, Storable] = {
            "UserPrio": self.priorities[customer],
            "UserResourcesInUse": usage.get(customer, 0),
        }
        if self.groups.root.children:
            group = customer.group
            facts |= {"Group": group.name, "GroupQuota": group.quota}
            facts["GroupResourcesInUse"] = group_usage.get(group, 0)
        return {prefix + name: value for name, value in facts.items()}

    def customer_on(self, slot: int) -> Customer:
        return next(customer for customer, slots in self.claims.items() if slots >> slot & 1)
