"""Ruling out, with no evaluation, the autoclusters of a long lane that cannot start now."""

from collections.abc import Hashable

from scheduler_core.scheduler.matchmaking.availability import MACHINE, Availability, Limit
from scheduler_core.scheduler.startd.offers import Offers
from scheduler_core.scheduler.state.autoclusters import Autocluster, Fit, Place
from scheduler_core.scheduler.state.state import State


def hopeful(state: State, offers: Offers, supply: Availability, places: list[Place]) -> list[Place]:
    for resource, most in _most_to_be_had(state, offers, supply).items():
        places = [each for each in places if each[-1].request.get(resource, 0) <= most]
    verdicts: dict[Hashable, bool] = {}

    def is_allowed(autocluster: Autocluster) -> bool:
        cores = autocluster.request.get("Cpus", 1)
        kind = (autocluster.account, autocluster.route, cores, *autocluster.limits.items())
        if kind not in verdicts:
            demand = supply.demand(autocluster, Fit("", {"Cpus": cores}))
            is_short = any(amount > supply.spare(stock) for stock, amount in demand.items())
            verdicts[kind] = not (
                is_short or state.closed_to(autocluster.account, autocluster.route)
            )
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
