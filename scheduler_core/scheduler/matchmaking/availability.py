"""What is left of machines' resources, groups' quotas and concurrency limits."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias

from scheduler_core.policy.ec2_access import DEFAULT_MOST_INSTANCES, EC2
from scheduler_core.policy.fair_share import UsageAccount
from scheduler_core.scheduler.lifecycle.job_router import most_in_flight, route_counted_by
from scheduler_core.scheduler.startd.offers import Offers
from scheduler_core.scheduler.state.jobs import Autocluster, Fit, Place
from scheduler_core.scheduler.state.state import State

QUOTA, LIMIT, MACHINE = "quota", "concurrency", "machine"
_ROUNDING = 1e-9


class Limit(NamedTuple):
    kind: str
    #: The group, the limit or the machine.
    name: str
    resource: str = ""


Demand: TypeAlias = Mapping[Limit, float]


class Availability:
    """What is left of each limit. It is valid until a run starts or ends."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._free = {name: machine.free() for name, machine in state.machines.items()}
        self._kept: Demand = {}
        self._kept_for: Autocluster | None = None
        if state.reservation and (autocluster := state.reservation.job.autocluster):
            self._kept = self.demand(autocluster, state.reservation.fit)
            self._kept_for = autocluster

    def demand(self, autocluster: Autocluster, fit: Fit) -> Demand:
        return self._demand(autocluster.account, autocluster.limits, fit)

    def _demand(self, account: UsageAccount, limits: Mapping[str, float], fit: Fit) -> Demand:
        demand = {Limit(LIMIT, name): amount for name, amount in limits.items()}
        group = self._state.config.groups.get(account.group)
        if group and group.quota is not None and not group.surplus:
            demand[Limit(QUOTA, group.name)] = fit.resources["Cpus"]
        if fit.machine:
            for resource, amount in fit.resources.items():
                if amount:
                    demand[Limit(MACHINE, fit.machine, resource)] = amount
        return demand

    def capacity(self, limit: Limit) -> float:
        state = self._state
        if limit.kind == LIMIT and (route := route_counted_by(limit.name)):
            return most_in_flight(route, state.config)
        if limit.kind == LIMIT:
            limits = state.config.limits
            default = DEFAULT_MOST_INSTANCES if limit.name == EC2 else math.inf
            # As in HTCondor, `license.a` falls back on the limit for `license`.
            return limits.get(limit.name, limits.get(limit.name.partition(".")[0], default))
        if limit.kind == QUOTA:
            return state.config.groups[limit.name].quota or 0
        return state.machines[limit.name].total.get(limit.resource, 0)

    def left(self, limit: Limit) -> float:
        if limit.kind == LIMIT:
            return self.capacity(limit) - self._state.limits_held.get(limit.name, 0) + _ROUNDING
        if limit.kind == QUOTA:
            return self.capacity(limit) - self._state.group_cores[limit.name]
        return self._free.get(limit.name, {}).get(limit.resource, 0)

    def spare(self, limit: Limit) -> float:
        """What is left for any job but the one that room is kept for."""
        return self.left(limit) - self._kept.get(limit, 0)

    def shortages(self, demand: Demand) -> list[Limit]:
        return [limit for limit, amount in demand.items() if amount > self.left(limit)]

    def barriers(self, demand: Demand) -> list[Limit]:
        """The shortages of quotas and concurrency limits, which no machine's room would mend."""
        return [limit for limit in self.shortages(demand) if limit.kind != MACHINE]

    def is_kept_from(self, autocluster: Autocluster, demand: Demand) -> bool:
        """Whether this would take from what is reserved for another job."""
        return autocluster is not self._kept_for and any(
            limit in demand and self.left(limit) - demand[limit] < kept
            for limit, kept in self._kept.items()
        )

    def waits_for_its_owner(self, autocluster: Autocluster, demand: Demand) -> bool:
        """Whether the demand would not fit even if every other user's runs were to end."""
        return any(
            amount + self._held[autocluster.account.user, limit] > self.capacity(limit) + _ROUNDING
            for limit, amount in demand.items()
        )

    @cached_property
    def _held(self) -> Mapping[tuple[str, Limit], float]:
        """How much of each limit each user's runs hold."""
        held: dict[tuple[str, Limit], float] = defaultdict(float)
        for run in self._state.runs.values():
            account, grant = run.job.account, run.grant
            fit = Fit(grant.machine, grant.resources)
            for limit, amount in self._demand(account, grant.limits, fit).items():
                held[account.user, limit] += amount
        return held

    def needs_surplus(self, autocluster: Autocluster, fit: Fit) -> bool:
        group = self._state.config.groups.get(autocluster.account.group)
        if group is None or group.quota is None or not group.surplus:
            return False
        return self._state.group_cores[group.name] + fit.resources["Cpus"] > group.quota


def prefilter(
    state: State, offers: Offers, available: Availability, places: list[Place]
) -> list[Place]:
    for resource, most in _largest_offers(state, offers, available).items():
        places = [each for each in places if each[-1].request.get(resource, 0) <= most]
    verdicts: dict[Hashable, bool] = {}

    def is_allowed(autocluster: Autocluster) -> bool:
        account, route = autocluster.account, autocluster.route
        cores = autocluster.request.get("Cpus", 1)
        kind = (account, route, cores, *autocluster.limits.items())
        if kind not in verdicts:
            demand = available.demand(autocluster, Fit("", {"Cpus": cores}))
            is_short = any(amount > available.spare(limit) for limit, amount in demand.items())
            verdicts[kind] = not (is_short or state.closed_to(account, route))
        return verdicts[kind]

    return [each for each in places if each[-1].failed_in != state.epoch and is_allowed(each[-1])]


def _largest_offers(state: State, offers: Offers, available: Availability) -> dict[str, float]:
    """The most of each resource that any slot offers. Memory is first, as it rules out most."""
    most: dict[str, float] = {"Memory": 0}
    for machine in state.machines.values():
        for resource in machine.total:
            spare = available.spare(Limit(MACHINE, machine.name, resource))
            amounts = (offer.room.resources.get(resource, 0) for offer in offers.free(machine))
            most[resource] = max(most.get(resource, 0), min(spare, max(amounts, default=0)))
    return most
