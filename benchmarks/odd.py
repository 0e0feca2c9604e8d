"""`why` on pools where grouping like ads does not help."""

from collections.abc import Iterator

from benchmarks.harness import Figure, Row
from benchmarks.synthetic import made_pool, whole_queue, whole_queue_alone

_POOLS = (
    ("Each job with its own request", "--own-requests"),
    ("Each slot with its own START", "--own-starts"),
)


def rows(scale: float) -> Iterator[Row | Figure]:
    for work, option in _POOLS:
        with made_pool(5_000 * scale, 10_000 * scale, option) as pool:
            ours, peer = whole_queue(pool)
        size = f"{5_000 * scale:,.0f} jobs on {10_000 * scale:,.0f} slots"
        yield Row(f"{work}: {size}", "s", ours.seconds, peer.seconds, 1)
        with made_pool(100_000 * scale, 10_000 * scale, option) as pool:
            ours = whole_queue_alone(pool)
        size = f"{100_000 * scale:,.0f} jobs on {10_000 * scale:,.0f} slots"
        yield Figure(f"The same, {size}", "s", ours.seconds)
        yield Figure("Its peak memory", "MB", ours.peak_mb)
