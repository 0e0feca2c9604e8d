import random

import pytest

from scheduler_core.classad import ClassAd, holds, parse
from scheduler_core.condor_cli.constraints import id_constraints
from scheduler_core.condor_cli.cron_check import impossible_date


@pytest.mark.parametrize("seed", range(10))
def test_id_constraints_choose_exactly_their_jobs(seed):
    rng = random.Random(seed)
    numbers = {(rng.randint(1, 8), rng.choice([None, *range(12)])) for _ in range(4 * seed)}
    constraints = [parse(text) for text in id_constraints(numbers)]
    for cluster in range(10):
        for proc in range(14):
            ad = ClassAd({"ClusterId": cluster, "ProcId": proc})
            is_wanted = not numbers.isdisjoint({(cluster, proc), (cluster, None)})
            assert sum(holds(each, ad) for each in constraints) == is_wanted


@pytest.mark.parametrize(
    ("days", "months", "is_possible"),
    [("30", "2", False), (31, "4,6", False), ("*/31", "2", False), ("29", "2", True),
     ("31", "2-3", True), ("30", "*/2", True), ("75", "2", True)],
)  # fmt: skip
def test_dates_that_never_come(days, months, is_possible):
    ad = ClassAd({"CronDayOfMonth": days, "CronMonth": months})
    assert (impossible_date(ad) is None) == is_possible
