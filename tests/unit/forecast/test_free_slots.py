"""The simulation's quick slots must start what the exact ones, which match ads, do."""

from collections import Counter
from random import Random

import pytest

from scheduler_core.diagnosis.negotiation.prediction import prediction
from scheduler_core.forecast.condor.inputs import condor_simulation
from scheduler_core.forecast.simulation import Arrival
from tests.support import ads
from tests.support.timed_pool import idle


def pool_and_queue(draw):
    slots = []
    for at in range(draw.randint(2, 6)):
        cores, memory = draw.choice([1, 2, 4, 8]), 1024 * draw.randint(2, 20) + 128 * at
        slots.append(
            f"Cpus = {cores}; TotalSlotCpus = {cores}; Memory = {memory}; Site = {at % 2};"
            f"TotalSlotMemory = {memory}; Rank = 0; PartitionableSlot = {draw.random() < 0.8}"
        )
    jobs = []
    for cluster in range(1, draw.randint(3, 8)):
        extra = (
            f"RequestCpus = {draw.choice([1, 1, 2, 4])}; JobPrio = {draw.choice([0, 0, 5])};"
            f"RequestMemory = {draw.choice([100, 1000, 3000])};"
            + 'ConcurrencyLimits = "db"'
            * (draw.random() < 0.2)
        )
        wants = draw.choice(["", "", "TARGET.Site == 0"])
        user = draw.choice(["amy", "bob", "zoe"])
        jobs += idle(user, draw.randint(1, 6), cluster=cluster, wants=wants, extra=extra)
    users = tuple(
        ads.ad(
            f'Name = "{name}@x"; PriorityFactor = {factor}; Ceiling = {draw.choice([-1, -1, 9])}'
        )
        for name, factor in zip(("amy", "bob", "zoe"), (100, 330, 1700), strict=True)
    )
    return ads.analysis(jobs, slots, users=users, settings={"DB_LIMIT": "2"})


@pytest.mark.parametrize("seed", range(60))
def test_the_first_cycle_starts_the_same_jobs(seed):
    analysis = pool_and_queue(Random(seed))
    jobs, predicted = analysis.idle, prediction(analysis)
    simulation = condor_simulation(analysis, [], jobs, ads.NOW)
    arrivals = [Arrival(ads.NOW, at, 10**6) for at in range(len(jobs))]
    times = simulation.run(
        [], arrivals, wanted=len(jobs), until=ads.NOW + 61, most_work=10**9, seed=seed
    ).times
    first = Counter(
        j.id.cluster for j, t in zip(jobs, times, strict=True) if t == min(times) < 1e99
    )
    fates = list(map(predicted.fate, jobs))
    surely = Counter(j.id.cluster for j, f in zip(jobs, fates, strict=True) if f.latest == 1)
    perhaps = Counter(j.id.cluster for j, f in zip(jobs, fates, strict=True) if f.soonest == 1)
    assert surely <= first <= perhaps
