"""The submits that have gone on steadily, and so are likely to go on."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise
from random import Random
from typing import NamedTuple

from scheduler_core.forecast.run_times import RunTime
from scheduler_core.model import Job
from scheduler_core.support.cancel import cancellable

_LOOK_BACK = 86400
_FEWEST_SUBMITS, _FEWEST_CYCLES = 6, 5
# Submits are steady if none of the gaps between them takes more than this part of their span.
_LONGEST_GAP = 1 / 4
# They have ceased if the last is longer ago than so many of their longest gaps.
_GAPS_TO_CEASE = 2
# A script may submit for minutes, and that is one burst if its jobs take hours.
_RUN_TIMES_SPANNED, _SPAN_OF_ANY_STREAM = 2, 6 * 3600
# On average, they go on for so many times as long as they have.
_SPANS_TO_COME = 4


class SteadySubmits(NamedTuple):
    owner: str
    #: The time in which the jobs came, which is also how often they are taken to come again.
    span: float
    #: Each with the seconds from the start of the span to its submit.
    jobs: list[tuple[float, Job]]


class ArrivalStream(NamedTuple):
    """`SteadySubmits`, with each job's kind and run time in place of its ad."""

    span: float
    jobs: Sequence[tuple[float, int, RunTime | None]]

    def drawn(self, now: float, random: Random) -> Iterator[tuple[float, int, RunTime | None]]:
        """The same submits again and again, from any point among them."""
        end = now + self.span * random.expovariate(1 / _SPANS_TO_COME)
        for began in count(now - self.span * random.random(), self.span):
            for offset, kind, run_time in self.jobs:
                if began + offset > end:
                    return
                if began + offset > now:
                    yield began + offset, kind, run_time


def steady_submits(
    jobs: Sequence[Job], now: float, cycle: float, typical_seconds: Callable[[Job], float]
) -> Iterator[SteadySubmits]:
    """`jobs` are those of the queue and of the history."""
    by_owner = defaultdict[str, list[tuple[int, Job]]](list)
    for job in cancellable(jobs):
        if now - _LOOK_BACK < (submitted := job.ad.integer("QDate")) <= now + 1:
            by_owner[job.owner].append((submitted, job))
    for owner, own in sorted(by_owner.items()):
        own.sort(key=lambda each: (each[0], each[1].id))
        times = _steady_times(sorted({time for time, _ in own}), now)
        if len(times) < _FEWEST_SUBMITS:
            continue
        span = (times[-1] - times[0]) * len(times) / (len(times) - 1)
        least = min(_SPAN_OF_ANY_STREAM, _RUN_TIMES_SPANNED * typical_seconds(own[-1][1]))
        if span >= max(least, _FEWEST_CYCLES * cycle):
            steady = _without_bursts([each for each in own if each[0] >= times[0]], span)
            yield SteadySubmits(owner, span, [(time - times[0], job) for time, job in steady])


def _steady_times(times: list[int], now: float) -> list[int]:
    """The longest run of the latest times that is steady, and has not ceased."""
    longest_gap, found = 0, len(times)
    for at, (later, earlier) in enumerate(pairwise(reversed(times)), 2):
        longest_gap = max(longest_gap, later - earlier)
        is_steady = longest_gap <= (times[-1] - earlier) * _LONGEST_GAP
        if is_steady and now - times[-1] <= _GAPS_TO_CEASE * longest_gap:
            found = len(times) - at
    return times[found:]


def _without_bursts(jobs: list[tuple[int, Job]], span: float) -> list[tuple[int, Job]]:
    """Leave out any twentieth of the span that brought more jobs than all the rest."""
    parts = defaultdict[int, list[tuple[int, Job]]](list)
    for each in jobs:
        parts[int((each[0] - jobs[0][0]) / span * 20)].append(each)
    return [each for part in parts.values() if len(part) <= len(jobs) / 2 for each in part]
