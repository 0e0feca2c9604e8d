"""Why idle jobs waited: how that is stored, and a job's stretches of waiting."""

import json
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
    """For each cluster, a JSON list of its reasons, each with the ranges of its procs."""
    ranges: dict[tuple[int, str], list[tuple[int, int, str]]] = {}
    for job, reason in yielding(sorted(reasons), 500):
        own = ranges.setdefault((job.cluster, job.schedd), [])
        if own and own[-1][1:] == (job.proc - 1, reason):
            own[-1] = own[-1][0], job.proc, reason
        else:
            own.append((job.proc, job.proc, reason))
    return {cluster: _stored(own) for cluster, own in yielding(ranges.items())}


def _stored(ranges: list[tuple[int, int, str]]) -> str:
    procs: dict[str, list[tuple[int, int]]] = {}
    for first, last, reason in ranges:
        procs.setdefault(reason, []).append((first, last))
    return json.dumps(list(procs.items()), separators=(",", ":"))


def stretches(
    proc: int, rounds: Sequence[tuple[int, str]], gaps: Sequence[tuple[int, int]], until: float
) -> list[Wait]:
    """One job's waits, out of what was stored for its cluster at each time, without the gaps."""

    def reason_in(stored: tuple[int, str]) -> str:
        reasons = json.loads(stored[1])
        return next((why for why, spans in reasons if any(a <= proc <= b for a, b in spans)), "")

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
