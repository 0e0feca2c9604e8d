"""Hold `forecast` and `replay` against real daemons.

python -m tests.support.forecast_trials FIRST COUNT [--keep FOLDER]

Each workload runs twice: as it is, with dumps from which the forecasts are made, and under its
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
from tests.support.forecast_runs import record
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
    plain: float


class Replayed(NamedTuple):
    seed: int
    user: str
    real: float
    model: float | None
    cycle: float
    #: Whether the replay said not to trust it for this user.
    is_doubtful: bool

    @property
    def is_near(self):
        tolerance = max(0.2 * self.real, self.cycle)
        return self.model is not None and abs(self.model - self.real) <= tolerance


def _history(folder):
    return DumpPool(folder).snapshot().history


def forecasts(folder):
    started = {job.id: job.ad.integer("JobStartDate") for job in _history(folder / "end")}
    for moment in MOMENTS:
        found = Forecaster(DumpPool(folder / str(moment))).forecast()
        recent = sum(found.now - _RECENT_SECONDS < time <= found.now for time in started.values())
        for each in map(found.of, found.idle):
            waits = [time - found.now for time in each.start] if each.start else [None] * 3
            plain = (each.ahead or 0) / (max(1, recent) / _RECENT_SECONDS)
            yield Scored(started[each.job] - found.now, *waits, plain)


def replays(seed, folder):
    change = {name: str(value) for name, value in workload(seed).change.items()}
    first = min(job.ad.integer("QDate") for job in _history(folder / "end"))
    report = replay(DumpPool(folder / "end"), first - 1, time.time(), change)
    real = defaultdict(list)
    for job in _history(folder / "changed"):
        real[job.owner].append(job.ad.integer("JobStartDate") - job.ad.integer("QDate"))
    for user in sorted(report.users):
        name, model = user.changed.name, user.changed.median_wait
        is_doubtful = bool(user.doubt) or user.is_left_to_chance
        yield Replayed(seed, name, median(real[name]), model, report.cycle, is_doubtful)


def measures(scored):
    given = [each for each in scored if each.p50 is not None]
    wait, error = median(e.wait for e in given), median(abs(e.p50 - e.wait) for e in given)
    return {
        "with a forecast": len(given) / len(scored),
        "p10 to p90": sum(each.p10 <= each.wait <= each.p90 for each in given) / len(given),
        "error": error / wait,
        "width": median(each.p90 - each.p10 for each in given) / wait,
        "against plain": error / median(abs(each.plain - each.wait) for each in given),
    }


def print_table(rows):
    """`rows` has, by its title, each row's scored jobs and replayed users."""
    for at, (title, (scored, replayed)) in enumerate(rows.items()):
        figures = measures(scored)
        if not at:
            print(
                "| Workloads | Jobs |",
                " | ".join(figures),
                "| replays near | of those with no doubt |",
            )
        parts = (replayed, [each for each in replayed if not each.is_doubtful])
        near = " | ".join(f"{sum(each.is_near for each in part)} of {len(part)}" for part in parts)
        shares = " | ".join(f"{value:.0%}" for value in figures.values())
        print(f"| {title} | {len(scored):,} | {shares} | {near} |")


def record_missing(seeds, folder, pools):
    with ThreadPoolExecutor(pools) as threads:
        begun = []
        for seed, name in ((seed, name) for seed in seeds for name in ("end", "changed")):
            if not (own := folder / str(seed)).joinpath(name).exists():
                begun.append(threads.submit(record, seed, own, is_changed=name == "changed"))
                time.sleep(_SECONDS_APART)
        for each in begun:
            each.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--pools", type=int, default=8, help="how many run at once")
    parser.add_argument("--keep", type=Path, help="a folder for the dumps")
    args = parser.parse_args()
    seeds, rows = range(args.first, args.first + args.count), defaultdict(lambda: ([], []))
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.keep or Path(temporary)).absolute()
        record_missing(seeds, folder, args.pools)
        for seed in seeds:
            scored, replayed = (
                list(forecasts(folder / str(seed))),
                list(replays(seed, folder / str(seed))),
            )
            for title in ("All", workload(seed).theme):
                rows[title][0].extend(scored)
                rows[title][1].extend(replayed)
    print_table(rows)
    scored, replayed = rows["All"]
    for each in replayed:
        if not each.is_near:
            print("Missed:", each)
    found = measures(scored)
    has_met = 0.7 <= found["p10 to p90"] <= 0.9 and found["error"] <= 0.2 and found["width"] <= 1
    is_honest = all(each.is_near or each.is_doubtful for each in replayed)
    return not (has_met and found["against plain"] <= 0.5 and is_honest)


if __name__ == "__main__":
    sys.exit(main())
