"""`why` on ten times the jobs. There is no peer."""

from collections.abc import Iterator

from benchmarks.harness import Bounded
from benchmarks.synthetic import made_pool, whole_queue_alone


def rows(scale: float) -> Iterator[Bounded]:
    jobs, slots = round(100_000 * scale), 10_000 * scale
    with made_pool(jobs, slots) as pool:
        before = whole_queue_alone(pool)
    with made_pool(10 * jobs, slots) as pool:
        after = whole_queue_alone(pool)
    work, base = f"`why --json`, {10 * jobs:,} jobs", f"with {jobs:,}"
    yield Bounded(work, "s", after.seconds, before.seconds, base, 10)
    yield Bounded("The same, peak memory", "MB", after.peak_mb, before.peak_mb, base, 10)
