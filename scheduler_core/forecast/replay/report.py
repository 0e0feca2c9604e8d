"""What a replay found for each user, and who gains and who loses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf
from statistics import median, median_low
from typing import NamedTuple

from scheduler_core.diagnosis.wording import format_duration, join_names
from scheduler_core.forecast.replay.workload import RealJob
from scheduler_core.model import Listing

# Two waits differ if they are further apart than this part of one, and than one cycle.
_MUCH_FOR_THE_MODEL, _MUCH_FOR_A_USER = 0.2, 0.1
_MOST_NAMED = 2


class UserResult(NamedTuple):
    name: str
    #: Those that started, and the hours that they took on the cores that they were given.
    jobs: int
    core_hours: float
    #: In seconds. None if so many of the jobs never start.
    median_wait: int | None
    p90_wait: int | None
    not_started: int


class UserComparison(NamedTuple):
    actual: UserResult
    unchanged: UserResult
    changed: UserResult
    #: "gains", "loses" or "".
    outcome: str
    #: Whether the model is far from what happened.
    is_doubtful: bool


@dataclass(frozen=True, kw_only=True)
class ReplayReport:
    since: float
    until: float
    #: By name. Each of these has every user.
    actual: Sequence[UserResult]
    unchanged: Sequence[UserResult]
    changed: Sequence[UserResult]
    has_change: bool
    cycle: float
    #: What could not be modelled.
    limits: Sequence[str]
    #: Has no jobs, but says what could not be read.
    sources: Listing

    @cached_property
    def users(self) -> list[UserComparison]:
        """Those whose waits change the most come first."""
        rows = zip(self.actual, self.unchanged, self.changed, strict=True)
        return sorted(map(self._compared, rows), key=lambda each: (not each.outcome, -_stake(each)))

    def _compared(self, row: tuple[UserResult, UserResult, UserResult]) -> UserComparison:
        actual, before, after = row
        longer = after.not_started - before.not_started
        longer = longer or self._apart(before.median_wait, after.median_wait, _MUCH_FOR_A_USER)
        longer = longer or self._apart(before.p90_wait, after.p90_wait, _MUCH_FOR_A_USER)
        is_far = self._apart(actual.median_wait, before.median_wait, _MUCH_FOR_THE_MODEL)
        return UserComparison(*row, "loses" if longer > 0 else "gains" * bool(longer), bool(is_far))

    def _apart(self, one: int | None, other: int | None, much: float) -> int:
        """1 if the other wait is much longer, -1 if it is much shorter, and else 0."""
        if one is None or other is None:
            return (other is None) - (one is None)
        return (
            (other > one) - (other < one) if abs(other - one) > max(one * much, self.cycle) else 0
        )

    @property
    def headline(self) -> str:
        if not self.users:
            return "No job that waits for a slot was submitted in this period."
        doubtful = join_names(each.actual.name for each in self.users if each.is_doubtful)
        parts = [text for outcome in ("gains", "loses") if (text := self._those_who(outcome))]
        lead = "; ".join(parts) or "Nobody's wait would change much"
        lead = lead if self.has_change else "No setting was changed"
        if doubtful:
            return f"{lead}, but the model is far from what happened to {doubtful}."
        return f"{lead}." if self.has_change else f"{lead}, and the model is near to what happened."

    def _those_who(self, outcome: str) -> str:
        users = [each for each in self.users if each.outcome == outcome]
        names = join_names((each.actual.name for each in users), _MOST_NAMED)
        if not users:
            return ""
        whose = f"{users[0].actual.name}'s " * (len(users) > 1)
        return f"{names} would {outcome.removesuffix('s')} ({whose}{self._change_of(users[0])})"

    def _change_of(self, user: UserComparison) -> str:
        before, after = user.unchanged, user.changed
        if before.not_started != after.not_started:
            return f"jobs that never start: {before.not_started:,} to {after.not_started:,}"
        if self._apart(before.median_wait, after.median_wait, _MUCH_FOR_A_USER):
            return f"median wait {wait_text(before.median_wait)} to {wait_text(after.median_wait)}"
        return f"p90 wait {wait_text(before.p90_wait)} to {wait_text(after.p90_wait)}"

    @property
    def notes(self) -> list[str]:
        doubts = [
            f"The model differs much from what happened to {each.actual.name}, whose median wait "
            f"was {wait_text(each.actual.median_wait)} and not "
            f"{wait_text(each.unchanged.median_wait)}, so do not trust it there."
            for each in self.users
            if each.is_doubtful
        ]
        more = [f"It is as far off for {len(doubts) - 5:,} more."] * (len(doubts) > 5)
        return [*doubts[:5], *more, *self.limits]


def wait_text(seconds: int | None) -> str:
    return "for ever" if seconds is None else format_duration(seconds)


def _stake(user: UserComparison) -> float:
    before, after = user.unchanged, user.changed
    waits = (
        each.median_wait if each.median_wait is not None else 10**9 for each in (before, after)
    )
    return abs(next(waits) - next(waits)) * max(before.jobs, after.jobs)


def results(
    jobs: Sequence[RealJob], runs: Sequence[Sequence[float]], now: float
) -> list[UserResult]:
    """`runs` has the jobs' starts in each of several runs, and each figure is their median."""
    by_owner = defaultdict[str, list[int]](list)
    for at, each in enumerate(jobs):
        by_owner[each.job.owner].append(at)

    def figures(places: list[int], starts: Sequence[float]) -> tuple[float, ...]:
        # Of a job that is still waiting, nothing later than now can be compared.
        ends = {at: now if jobs[at].started == inf else inf for at in places}
        waits = sorted(max(0, min(starts[at], ends[at]) - jobs[at].submitted) for at in places)
        ran = [jobs[at] for at in places if starts[at] < ends[at]]
        hours = sum(each.cores * each.seconds for each in ran if each.seconds < inf) / 3600
        return len(ran), hours, median(waits), waits[ceil(0.9 * len(waits)) - 1]

    def result(name: str, places: list[int]) -> UserResult:
        of_runs = (figures(places, starts) for starts in runs)
        count, hours, *waits = map(median_low, zip(*of_runs, strict=True))
        typical, long = (round(wait) if wait < inf else None for wait in waits)
        return UserResult(
            name, int(count), round(hours, 3), typical, long, len(places) - int(count)
        )

    return [result(name, places) for name, places in sorted(by_owner.items())]
