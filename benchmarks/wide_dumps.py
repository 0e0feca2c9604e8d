"""`why` on a dump of wide slots, beside `condor_q -better-analyze` on the same files."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Bounded, Row, agree, in_turns
from benchmarks.synthetic import MadePool, counts_in, whole_queue
from benchmarks.wide import ads_in, dump, growth, matching_slots


def rows(scale: float, given: Path | None) -> Iterator[Row | Bounded]:
    with dump(scale, given) as folder, dump(scale / 10, given) as tenth:
        pool, small = MadePool(str(folder)), MadePool(str(tenth))
        shutil.copy(folder / "jobs.ads", tenth)
        slots = sum(1 for _ in ads_in(tenth / "slots.ads"))

        queue, peer = whole_queue(pool)
        yield Row("A wide dump, `why --json`, whole queue", "s", queue.seconds, peer.seconds, 4)
        yield Bounded("The same, peak memory", "MB", queue.peak_mb, peer.peak_mb, "HTCondor", None)

        cluster, expected = next(each for each in counts_in(peer).items() if each[1])
        job = f"{cluster}.0"
        one, peer = in_turns(partial(pool.why, job), partial(pool.condor_q, "-better-analyze", job))
        agree(f"the slots that match {job}", len(matching_slots(one)), expected)
        yield Row("A wide dump, `why` for one job", "s", one.seconds, peer.seconds, 2)

        small_queue, small_one = in_turns(small.why, partial(small.why, job))
        yield from growth("A wide dump, whole queue", small_queue, queue, slots)
        yield from growth("A wide dump, one job", small_one, one, slots)
