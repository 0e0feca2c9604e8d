"""Machines' resources, groups' quotas and concurrency limits, as stocks that runs draw on."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias

from scheduler_core.policy.concurrency_limits import limit_on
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
    """Good until a run starts or ends."""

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

    def capacity(self, stock: Limit) -> float:
        state = self._state
        if stock.kind == LIMIT and (route := route_counted_by(stock.name)):
            return most_in_flight(route, state.config)
        if stock.kind == LIMIT:
            return limit_on(stock.name, state.config.limits)
        if stock.kind == QUOTA:
            return state.config.groups[stock.name].quota or 0
        return state.machines[stock.name].total.get(stock.resource, 0)

    def left(self, stock: Limit) -> float:
        if stock.kind == LIMIT:
            return self.capacity(stock) - self._state.limits_held.get(stock.name, 0) + _ROUNDING
        if stock.kind == QUOTA:
            return self.capacity(stock) - self._state.group_cores[stock.name]
        return self._free.get(stock.name, {}).get(stock.resource, 0)

    def spare(self, stock: Limit) -> float:
        """What is left for any job but the one that room is kept for."""
        return self.left(stock) - self._kept.get(stock, 0)

    def shortages(self, demand: Demand) -> list[Limit]:
        return [stock for stock, amount in demand.items() if amount > self.left(stock)]

    def barriers(self, demand: Demand) -> list[Limit]:
        """The shortages that no machine's room would mend."""
        return [stock for stock in self.shortages(demand) if stock.kind != MACHINE]

    def is_kept_from(self, autocluster: Autocluster, demand: Demand) -> bool:
        """Whether this would take from what is reserved for another job."""
        return autocluster is not self._kept_for and any(
            stock in demand and self.left(stock) - demand[stock] < kept
            for stock, kept in self._kept.items()
        )

    def waits_for_its_owner(self, autocluster: Autocluster, demand: Demand) -> bool:
        """Whether it would not fit even if every other user's runs were to end."""
        return any(
            amount + self._held[autocluster.account.user, stock] > self.capacity(stock) + _ROUNDING
            for stock, amount in demand.items()
        )

    @cached_property
    def _held(self) -> Mapping[tuple[str, Limit], float]:
        """By user."""
        held: dict[tuple[str, Limit], float] = defaultdict(float)
        for run in self._state.runs.values():
            account, grant = run.job.account, run.grant
            fit = Fit(grant.machine, grant.resources)
            for stock, amount in self._demand(account, grant.limits, fit).items():
                held[account.user, stock] += amount
        return held

    def needs_surplus(self, autocluster: Autocluster, fit: Fit) -> bool:
        group = self._state.config.groups.get(autocluster.account.group)
        if group is None or group.quota is None or not group.surplus:
            return False
        return self._state.group_cores[group.name] + fit.resources["Cpus"] > group.quota


def hopeful(state: State, offers: Offers, supply: Availability, places: list[Place]) -> list[Place]:
    for resource, most in _most_to_be_had(state, offers, supply).items():
        places = [each for each in places if each[-1].request.get(resource, 0) <= most]
    verdicts: dict[Hashable, bool] = {}

    def is_allowed(autocluster: Autocluster) -> bool:
        account, route = autocluster.account, autocluster.route
        cores = autocluster.request.get("Cpus", 1)
        kind = (account, route, cores, *autocluster.limits.items())
        if kind not in verdicts:
            demand = supply.demand(autocluster, Fit("", {"Cpus": cores}))
            is_short = any(amount > supply.spare(stock) for stock, amount in demand.items())
            verdicts[kind] = not (is_short or state.closed_to(account, route))
        return verdicts[kind]

    return [each for each in places if each[-1].failed_in != state.epoch and is_allowed(each[-1])]


def _most_to_be_had(state: State, offers: Offers, supply: Availability) -> dict[str, float]:
    """Memory comes first, as it is what most often tells requests apart."""
    most: dict[str, float] = {"Memory": 0}
    for machine in state.machines.values():
        for resource in machine.total:
            spare = supply.spare(Limit(MACHINE, machine.name, resource))
            amounts = (offer.room.resources.get(resource, 0) for offer in offers.free(machine))
            most[resource] = max(most.get(resource, 0), min(spare, max(amounts, default=0)))
    return most
