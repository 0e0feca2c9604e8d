"""`why` on dumps, from a cold start, beside `condor_q -better-analyze`."""

import json
from collections.abc import Iterator

from benchmarks.harness import Row, agree
from benchmarks.synthetic import counts_in, made_pool, whole_queue


def rows(scale: float) -> Iterator[Row]:
    with made_pool(100_000 * scale, 10_000 * scale) as pool:
        ours, peer = whole_queue(pool)
        yield Row("`why --json`, whole queue", "s", ours.seconds, peer.seconds, 12)
        yield Row("The same, peak memory", "MB", ours.peak_mb, peer.peak_mb, 2)

        # Its report on one job counts slots otherwise, so ours is held against its summary.
        expected = counts_in(peer)["1"]
        ours, peer = pool.why("1.0"), pool.condor_q("-better-analyze", "1.0")
        agree("the slots that match 1.0", len(json.loads(ours.output)["matching_slots"]), expected)
        yield Row("`why` for one job", "s", ours.seconds, peer.seconds, 2)
