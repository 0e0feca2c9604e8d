"""`why` on dumps, from a cold start, beside `condor_q -better-analyze`."""

import json
from collections.abc import Iterator
from statistics import median

from benchmarks.harness import Row, agree
from benchmarks.synthetic import counts_in, made_pool, whole_queue

ROUNDS = 5


def rows(scale: float) -> Iterator[Row]:
    with made_pool(100_000 * scale, 10_000 * scale) as pool:
        ours, peer = whole_queue(pool)
        yield Row("`why --json`, whole queue", "s", ours.seconds, peer.seconds, 12)
        yield Row("The same, peak memory", "MB", ours.peak_mb, peer.peak_mb, 2)

        # Its report on one job counts slots otherwise, so ours is held against its summary.
        expected = counts_in(peer)["1"]
        pairs = []
        for _ in range(ROUNDS):
            ours, peer = pool.why("1.0"), pool.condor_q("-better-analyze", "1.0")
            matching = json.loads(ours.output)["matching_slots"]
            agree("the slots that match 1.0", len(matching), expected)
            pairs.append((ours.seconds, peer.seconds))
        seconds, peer_seconds = map(median, zip(*pairs, strict=True))
        yield Row("`why` for one job", "s", seconds, peer_seconds, 2)
