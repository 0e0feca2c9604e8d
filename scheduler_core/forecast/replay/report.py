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
from scheduler_core.model.units import LAST_DATE, pluralize

# Two waits differ if they are further apart than this part of one, and than one cycle.
_MUCH_FOR_THE_MODEL, _MUCH_FOR_A_USER = 0.2, 0.1
_MOST_NAMED, _MOST_NOTED = 2, 5


class UserResult(NamedTuple):
    name: str
    #: Those that started, and the hours that they took on the cores that they were given.
    jobs: int
    core_hours: float
    #: In seconds. None if so many of the jobs never start.
    median_wait: int | None
    p90_wait: int | None
    not_started: int
    #: The p10 and the p90 of the median wait, over runs that differ only by chance.
    median_wait_range: tuple[int | None, int | None]


class UserComparison(NamedTuple):
    actual: UserResult
    unchanged: UserResult
    changed: UserResult
    #: "gains", "loses" or "".
    outcome: str
    #: Whether the model is far from what happened.
    is_doubtful: bool
    #: Whether chance alone moves the median wait so much that the model cannot tell it.
    is_left_to_chance: bool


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
        longer = longer or self._median_change(before, after)
        if not self._apart(before.median_wait, after.median_wait, _MUCH_FOR_A_USER):
            longer = longer or self._apart(before.p90_wait, after.p90_wait, 2 * _MUCH_FOR_THE_MODEL)
        is_far = self._apart(actual.median_wait, before.median_wait, _MUCH_FOR_THE_MODEL)
        is_chancy = any(
            self._apart(e, after.median_wait, _MUCH_FOR_THE_MODEL) for e in after.median_wait_range
        )
        outcome = "loses" if longer > 0 else "gains" * bool(longer)
        return UserComparison(*row, outcome, bool(is_far), is_chancy)

    def _median_change(self, before: UserResult, after: UserResult) -> int:
        """As `_apart`, but 0 if chance would often give the one wait in place of the other."""
        for one, other in ((before, after), (after, before)):
            low, high = map(_or_endless, one.median_wait_range)
            if low <= _or_endless(other.median_wait) <= high:
                return 0
        return self._apart(before.median_wait, after.median_wait, _MUCH_FOR_A_USER)

    def _apart(self, one: float | None, other: float | None, much: float) -> int:
        """1 if the other wait is much longer, -1 if it is much shorter, and else 0."""
        one, other = _or_endless(one), _or_endless(other)
        is_near = abs(other - one) <= max(one * much, self.cycle) < inf
        return 0 if is_near else (other > one) - (other < one)

    @property
    def headline(self) -> str:
        if not self.users:
            return "No job that waits for a slot was submitted in this period."
        doubtful = join_names(each.actual.name for each in self.users if each.is_doubtful)
        parts = [text for outcome in ("gains", "loses") if (text := self._those_who(outcome))]
        lead = "; ".join(parts) or "Nobody would clearly gain or lose"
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
            return f"jobs that do not start: {before.not_started:,} to {after.not_started:,}"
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
        chances = [
            f"The model cannot tell {each.name}'s median wait closely: the timing of ends and "
            f"cycles alone moves it between {' and '.join(map(wait_text, each.median_wait_range))}."
            for each in (user.changed for user in self.users if user.is_left_to_chance)
        ]
        return [*_first_few(doubts), *_first_few(chances), *self.limits]


def _first_few(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTED
    return notes[:_MOST_NOTED] + [f"The same holds for {pluralize(more, 'more user')}."] * (
        more > 0
    )


def _or_endless(wait: float | None) -> float:
    return inf if wait is None else wait


def wait_text(seconds: int | None) -> str:
    return "for ever" if seconds is None else format_duration(seconds)


def _stake(user: UserComparison) -> float:
    before, after = (min(_or_endless(each.median_wait), LAST_DATE) for each in user[1:3])
    return abs(after - before) * max(user.unchanged.jobs, user.changed.jobs)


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
        of_runs = [figures(places, starts) for starts in runs]
        medians, tenth = sorted(each[2] for each in of_runs), len(runs) // 10
        count, hours, *waits = map(median_low, zip(*of_runs, strict=True))
        waits += medians[tenth], medians[-1 - tenth]
        typical, long, low, high = (round(wait) if wait < inf else None for wait in waits)
        rest = len(places) - int(count)
        return UserResult(name, int(count), round(hours, 3), typical, long, rest, (low, high))

    return [result(name, places) for name, places in sorted(by_owner.items())]
