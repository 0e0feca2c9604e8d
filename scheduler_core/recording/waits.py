"""Why idle jobs waited: how that is stored, and a job's stretches of waiting."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from scheduler_core.model import JobId
from scheduler_core.model.units import duration
from scheduler_core.support.cancel import yielding

#: What is stored for a cluster with no idle job.
NO_REASONS = "[]"


class Wait(NamedTuple):
    start: float
    end: float
    #: It follows a duration, as "for memory" does.
    reason: str


def in_words(waits: Iterable[Wait]) -> str:
    return ", then ".join(f"{duration(wait.end - wait.start)} {wait.reason}" for wait in waits)


def by_cluster(reasons: Iterable[tuple[JobId, str]]) -> dict[tuple[int, str], str]:
    """For each cluster, a JSON list of its reasons, each with the set of its procs."""
    clusters: dict[tuple[int, str], dict[str, list[int]]] = {}
    for job, reason in yielding(sorted(reasons), 500):
        clusters.setdefault((job.cluster, job.schedd), {}).setdefault(reason, []).append(job.proc)
    return {
        cluster: json.dumps([(reason, procs[0], _bitmap(procs)) for reason, procs in own.items()])
        for cluster, own in yielding(clusters.items())
    }


def _bitmap(procs: Sequence[int]) -> str:
    """From the first proc on. Ranges would take ten times the room once jobs start out of order."""
    bits = bytearray((procs[-1] - procs[0]) // 8 + 1)
    for proc in procs:
        byte, bit = divmod(proc - procs[0], 8)
        bits[byte] |= 1 << bit
    return b64encode(zlib.compress(bits)).decode()


def _has(bitmap: str, place: int) -> bool:
    bits = zlib.decompress(b64decode(bitmap))
    return 0 <= place < 8 * len(bits) and bool(bits[place // 8] >> place % 8 & 1)


def stretches(
    proc: int, rounds: Sequence[tuple[int, str]], gaps: Sequence[tuple[int, int]], until: float
) -> list[Wait]:
    """One job's waits, out of what was stored for its cluster at each time, without the gaps."""

    def reason_in(stored: tuple[int, str]) -> str:
        reasons = json.loads(stored[1])
        return next((why for why, first, bits in reasons if _has(bits, proc - first)), "")

    starts = [(next(alike)[0], reason) for reason, alike in groupby(rounds, reason_in)]
    ends = [*(time for time, _ in starts[1:]), until]
    waits = [Wait(start, end, why) for (start, why), end in zip(starts, ends, strict=True) if why]
    for start, end in gaps:
        parts = (
            part
            for wait in waits
            for part in (
                wait._replace(end=min(wait.end, start)),
                wait._replace(start=max(wait.start, end)),
            )
        )
        waits = [part for part in parts if part.start < part.end]
    return waits
