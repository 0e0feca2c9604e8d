"""`why` on ten times the jobs. There is no peer."""

from collections.abc import Iterator

from benchmarks.harness import Growth
from benchmarks.synthetic import made_pool, whole_queue_alone


def rows(scale: float) -> Iterator[Growth]:
    jobs, slots = round(100_000 * scale), 10_000 * scale
    with made_pool(jobs, slots) as pool:
        before = whole_queue_alone(pool)
    with made_pool(10 * jobs, slots) as pool:
        after = whole_queue_alone(pool)
    work = f"`why --json`, {10 * jobs:,} jobs against {jobs:,}"
    yield Growth(work, "s", before.seconds, after.seconds, 10)
    yield Growth("The same, peak memory", "MB", before.peak_mb, after.peak_mb, 10)
