"""Hold `forecast` and `replay` against real daemons.

python -m tests.support.forecast_trials FIRST COUNT [--keep FOLDER]

Each workload runs as it is, with dumps from which the forecasts are made, and twice under its
changed setting. Workloads that are already in the folder are scored, and not run again.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.forecast.replay.run import replay
from scheduler_core.pools import DumpPool
from tests.support.forecast_runs import RUNS, record
from tests.support.forecast_workloads import MOMENTS, workload

#: The plain guess takes its rate from the starts in so many of the last seconds.
_RECENT_SECONDS = 60
# Pools that start together would all submit and save at the same moments.
_SECONDS_APART = 7


class Scored(NamedTuple):
    """A job's real wait from the moment of a forecast, with what was said of it."""

    wait: float
    p10: float | None
    p50: float | None
    p90: float | None
    #: The plain guess from `ahead`, and from the number of idle jobs that were submitted earlier.
    plain: tuple[float, float]


class Replayed(NamedTuple):
    seed: int
    user: str
    real: float
    #: The median wait in a second real run, and in the replay.
    again: float
    model: float | None
    cycle: float
    #: Whether the replay said not to trust it for this user.
    is_doubtful: bool

    def is_near(self, wait):
        return wait is not None and abs(wait - self.real) <= max(0.2 * self.real, self.cycle)


def _history(folder):
    return DumpPool(folder).snapshot().history


def forecasts(folder):
    started = {job.id: job.ad.integer("JobStartDate") for job in _history(folder / "end")}
    for moment in MOMENTS:
        found = Forecaster(DumpPool(folder / str(moment))).forecast()
        recent = sum(found.now - _RECENT_SECONDS < time <= found.now for time in started.values())
        for earlier, each in enumerate(map(found.of, sorted(found.idle))):
            waits = [time - found.now for time in each.start] if each.start else [None] * 3
            rate = max(1, recent) / _RECENT_SECONDS
            plain = (each.ahead or 0) / rate, earlier / rate
            yield Scored(started[each.job] - found.now, *waits, plain)


def replays(seed, folder):
    change = {name: str(value) for name, value in workload(seed).change.items()}
    first = min(job.ad.integer("QDate") for job in _history(folder / "end"))
    report = replay(DumpPool(folder / "end"), first - 1, time.time(), change)

    def real(run, user):
        ads = (job.ad for job in _history(folder / run) if job.owner == user)
        return median(ad.integer("JobStartDate") - ad.integer("QDate") for ad in ads)

    for user in sorted(report.users):
        name, model = user.changed.name, user.changed.median_wait
        is_doubtful = bool(user.doubt) or user.is_left_to_chance
        yield Replayed(
            seed, name, real("changed", name), real("again", name), model, report.cycle, is_doubtful
        )


def measures(scored):
    given = [each for each in scored if each.p50 is not None]
    wait, error = median(e.wait for e in given), median(abs(e.p50 - e.wait) for e in given)
    plain_error = min(median(abs(e.plain[way] - e.wait) for e in given) for way in (0, 1))
    return {
        "with a forecast": len(given) / len(scored),
        "p10 to p90": sum(each.p10 <= each.wait <= each.p90 for each in given) / len(given),
        "error": error / wait,
        "width": median(each.p90 - each.p10 for each in given) / wait,
        "against plain": error / plain_error,
    }


def nearness(replayed):
    """Each is a list of whether a wait was near to the real one."""
    return {
        "replay near": [each.is_near(each.model) for each in replayed],
        "with no doubt": [each.is_near(each.model) for each in replayed if not each.is_doubtful],
        "second real run near": [each.is_near(each.again) for each in replayed],
    }


def print_table(rows):
    """`rows` has, by its title, each row's scored jobs and replayed users."""
    for at, (title, (scored, replayed)) in enumerate(rows.items()):
        cells = {"workloads": title, "jobs": f"{len(scored):,}"}
        cells |= {name: f"{share:.0%}" for name, share in measures(scored).items()}
        cells |= {name: f"{sum(near)} of {len(near)}" for name, near in nearness(replayed).items()}
        for line in [cells.values()] if at else [cells, cells.values()]:
            print(f"| {' | '.join(line)} |")


def record_missing(seeds, folder, pools):
    with ThreadPoolExecutor(pools) as threads:
        begun = []
        for seed, name in ((seed, name) for seed in seeds for name in RUNS):
            if not (own := folder / str(seed)).joinpath(name).exists():
                begun.append(threads.submit(record, seed, own, name))
                time.sleep(_SECONDS_APART)
        for each in begun:
            each.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--pools", type=int, default=10, help="how many run at once")
    parser.add_argument("--keep", type=Path, help="a folder for the dumps")
    args = parser.parse_args()
    seeds, rows = range(args.first, args.first + args.count), defaultdict(lambda: ([], []))
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.keep or Path(temporary)).absolute()
        record_missing(seeds, folder, args.pools)
        for seed in seeds:
            own = folder / str(seed)
            scored, replayed = list(forecasts(own)), list(replays(seed, own))
            for title in ("All", workload(seed).theme):
                rows[title][0].extend(scored)
                rows[title][1].extend(replayed)
    print_table(rows)
    scored, replayed = rows["All"]
    for each in replayed:
        if not (each.is_near(each.model) or each.is_doubtful):
            print("Missed with no doubt:", each)
    found = measures(scored)
    has_met = 0.7 <= found["p10 to p90"] <= 0.9 and found["error"] <= 0.2 and found["width"] <= 1
    trusted = nearness(replayed)["with no doubt"]
    return not (has_met and found["against plain"] <= 0.5 and sum(trusted) >= 0.9 * len(trusted))


if __name__ == "__main__":
    sys.exit(main())
