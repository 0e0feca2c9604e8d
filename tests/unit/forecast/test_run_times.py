import math
from dataclasses import replace
from random import Random
from statistics import median

import pytest
from pytest import approx

from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.history import PastJob
from scheduler_core.forecast.run_times import Draws, RunTimes
from scheduler_core.pools.finished_job import FinishedJob
from tests.support.finished_jobs import HOUR, NOW, finished
from tests.support.timed_pool import idle, of, past


def learned(history, ages=(), cut_at=()):
    running = [
        job for age in ages for job in idle(cluster=1, extra=f"JobCurrentStartDate = {NOW - age}")
    ]
    records = [PastJob(job, FinishedJob.of(job)) for job in history]
    return RunTimes(records, dict(cut_at), running, NOW)


def draws(run_times, age=0, cluster=1):
    run_time = run_times.of(idle(cluster=cluster)[0])
    return sorted(Draws(Random(seed), math.inf).remaining(run_time, age) for seed in range(400))


def ended(lengths_and_ends):
    return [
        finished(1, at, start=round(end) - round(length), seconds=round(length), extra=of("amy"))
        for at, (length, end) in enumerate(lengths_and_ends)
    ]


def test_the_most_specific_five_jobs_are_used():
    named = 'JobBatchName = "fits"'
    history = past(seconds=100, count=5, cluster=1, extra=named)
    history += past(seconds=200, count=4, cluster=2, extra=named) + past(seconds=900, cluster=3)
    run_times = learned(history + past("bob", cluster=4))

    def basis(cluster, extra=""):
        found = run_times.of(idle(cluster=cluster, extra=extra)[0])
        return found and found.basis.partition(" (")[0]

    assert basis(1, named) == "5 finished jobs of its cluster"
    assert basis(2, named) == "9 finished jobs of its batch"
    assert basis(9) == "17 finished jobs of its user's fit"
    assert basis(9, 'Cmd = "/bin/other"') is None


def test_a_dags_node_learns_only_from_nodes_with_its_executable():
    node = 'JobBatchName = "work.dag+7"; DAGManJobId = 7'
    history = past(seconds=60, extra=f'{node}; Cmd = "/bin/prepare"') + past(cluster=2)
    assert learned(history).of(idle(cluster=9, extra=node)[0]).median == approx(HOUR)


def test_a_history_with_only_dates_gives_run_times_and_tells_of_failures():
    lacking = ("RemoteWallClockTime", "LastRemoteWallClockTime", "QDate")
    history = [replace(job, ad=job.ad.without(*lacking)) for job in past(extra="ExitCode = 1")]
    assert "(median 1 h, and 8 of them failed)" in learned(history).of(idle(cluster=1)[0]).basis


def test_a_job_that_has_run_long_is_one_of_the_long_ones():
    run_times = learned(ended([(600, NOW)] * 40 + [(7200, NOW)] * 10))
    assert median(draws(run_times)) == approx(600, rel=0.05)
    assert median(draws(run_times, age=6000)) == approx(1200, rel=0.05)


def test_a_job_that_has_outlasted_all_others_is_not_about_to_end():
    assert median(draws(learned(past(seconds=600), [10 * HOUR]), age=10 * HOUR)) > 5 * HOUR


def test_unfinished_jobs_keep_long_runs_from_being_underestimated():
    chance = Random(1)
    lengths = [chance.expovariate(1 / HOUR) for _ in range(400)]
    ages = [chance.uniform(0, 1.5 * HOUR) for _ in lengths]
    pairs = list(zip(lengths, ages, strict=True))
    done = [(length, NOW - age + length) for length, age in pairs if length <= age]
    run_times = learned(ended(done), [round(age) for length, age in pairs if length > age])
    assert median(length for length, _ in done) < 0.6 * median(lengths)
    assert median(draws(run_times)) == approx(median(lengths), rel=0.2)


def test_a_short_history_of_a_busy_pool_does_not_lengthen_runs():
    chance = Random(2)
    runs = [(chance.expovariate(1 / HOUR), NOW - chance.uniform(0, 10 * HOUR)) for _ in range(6000)]
    done = [
        (length, start + length) for length, start in runs if NOW - HOUR < start + length <= NOW
    ]
    ages = [round(NOW - start) for length, start in runs if start + length > NOW]
    run_times = learned(ended(done), ages, {"": NOW - HOUR})
    assert median(draws(run_times)) == approx(HOUR * math.log(2), rel=0.2)


def test_a_removed_job_would_have_run_on():
    removed = past(seconds=60, cluster=1, extra="JobStatus = 3; CompletionDate = 0")
    assert learned(removed).of(idle(cluster=1)[0]) is None
    assert median(draws(learned(removed + past(cluster=1)))) == approx(HOUR, rel=0.02)


def test_a_new_cluster_may_be_like_any_of_its_unlike_forerunners():
    run_times = learned(past(seconds=60, cluster=1) + past(seconds=HOUR, cluster=2))
    run_time = run_times.of(idle(cluster=9)[0])
    runs = [Draws(Random(seed), math.inf) for seed in range(20)]
    longs = [sum(run.remaining(run_time) > 600 for _ in range(10)) for run in runs]
    assert set(longs) == {0, 10}


@pytest.mark.parametrize(
    ("low", "high", "phrase"),
    [
        (26 * 60, 48 * 60, "in 25 to 50 minutes"),
        (200, 400, "in 3 to 7 minutes"),
        (10, 200, "within 4 minutes"),
        (12, 40, "in 10 to 40 seconds"),
        (3 * HOUR, 3 * HOUR, "in 3 hours"),
        (40 * 60, 3 * HOUR, "in 40 minutes to 3 hours"),
        (30 * HOUR, 100 * HOUR, "in 1 to 5 days"),
        (-100, -5, "at any moment"),
    ],
)
def test_an_estimate_is_rounded_outwards(low, high, phrase):
    assert Estimate(NOW + low, NOW + low, NOW + high).phrase(NOW) == phrase
