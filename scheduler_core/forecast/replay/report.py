"""Who gains and who loses in a replay, and how far it can be trusted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from scheduler_core.diagnosis.wording import format_duration, join_names
from scheduler_core.forecast.replay.results import UserResult, Wait
from scheduler_core.model import Listing
from scheduler_core.model.units import LAST_DATE, pluralize

# Two waits differ if they are further apart than a cycle, and than this part of the first.
_MEDIAN_CHANGES, _MEDIAN_IS_OFF, _P90_DIFFERS = 0.1, 0.2, 0.5
# The model is also off if it never starts this part of a user's jobs that really ran.
_MOST_LOST = 0.1
_MOST_NAMED, _MOST_NOTED = 2, 5


class UserComparison(NamedTuple):
    actual: UserResult
    unchanged: UserResult
    changed: UserResult
    #: "gains", "loses" or "", and the figures that show it.
    outcome: str
    evidence: str
    #: How the model is far from what happened; empty if it is not.
    doubt: str
    #: Whether chance alone moves the median wait so much that the model cannot tell it.
    is_left_to_chance: bool


@dataclass(frozen=True, kw_only=True)
class ReplayReport:
    since: float
    until: float
    #: When the first of the period's jobs that are on record was submitted.
    first_submit: float
    #: By name. Each of these has every user.
    actual: Sequence[UserResult]
    unchanged: Sequence[UserResult]
    changed: Sequence[UserResult]
    has_change: bool
    cycle: float
    #: The users of whose jobs too many have no known run time.
    unknown_users: Collection[str]
    #: What could not be modelled.
    limits: Sequence[str]
    #: Has no jobs, but says what could not be read.
    sources: Listing

    @cached_property
    def users(self) -> list[UserComparison]:
        """Those whose waits change the most come first."""
        users = map(self._compared, self.actual, self.unchanged, self.changed)
        return sorted(users, key=lambda each: (not each.outcome, -_seconds_at_stake(each)))

    def _compared(self, real: UserResult, before: UserResult, after: UserResult) -> UserComparison:
        outcome = evidence = ""
        if real.name not in self.unknown_users and (
            change := next(self._changes(before, after), None)
        ):
            outcome, evidence = "loses" if change[0] else "gains", change[1]
        ends = after.median_wait_range
        is_chancy = any(self._differ(end, after.median_wait, _MEDIAN_IS_OFF) for end in ends)
        doubt = next(self._doubts(real, before), "")
        return UserComparison(real, before, after, outcome, evidence, doubt, is_chancy)

    def _changes(self, before: UserResult, after: UserResult) -> Iterator[tuple[bool, str]]:
        """Whether it is for the worse, and its words. The gravest comes first."""
        if (old_count := before.never_started) != (count := after.never_started):
            yield count > old_count, f"jobs that never start: {old_count:,} to {count:,}"
        for name, part in (("median", _MEDIAN_CHANGES), ("p90", _P90_DIFFERS)):
            old, new = (getattr(each, f"{name}_wait") for each in (before, after))
            old_range, new_range = (getattr(each, f"{name}_wait_range") for each in (before, after))
            is_chance = _is_within(new, old_range) or _is_within(old, new_range)
            if self._differ(old, new, part) and not is_chance:
                yield (
                    _seconds(new) > _seconds(old),
                    f"{name} wait {wait_text(old)} to {wait_text(new)}",
                )

    def _doubts(self, real: UserResult, model: UserResult) -> Iterator[str]:
        if (lost := model.never_started - real.not_started) > real.jobs * _MOST_LOST:
            yield f"it never starts {pluralize(lost, 'job')} that really ran"
        for name, was, would, part in (
            ("median", real.median_wait, model.median_wait, _MEDIAN_IS_OFF),
            ("p90", real.p90_wait, model.p90_wait, _P90_DIFFERS),
        ):
            if self._differ(was, would, part):
                yield f"the {name} wait was {wait_text(was)}, and not {wait_text(would)}"

    def _differ(self, one: Wait, other: Wait, part: float) -> bool:
        if one is None or other is None:
            return one != other
        return abs(other - one) > max(one * part, self.cycle)

    @property
    def headline(self) -> str:
        if not self.users:
            return "No job that waits for a slot was submitted in this period."
        doubtful = join_names(each.actual.name for each in self.users if each.doubt)
        parts = filter(None, map(self._those_who, ("gains", "loses")))
        lead = "; ".join(parts) or "Nobody would clearly gain or lose"
        lead = lead if self.has_change else "No setting was changed"
        if doubtful:
            return f"{lead}, but the model is far from what happened to {doubtful}."
        return f"{lead}." if self.has_change else f"{lead}, and the model is near to what happened."

    def _those_who(self, outcome: str) -> str:
        users = [each for each in self.users if each.outcome == outcome]
        if not users:
            return ""
        names = join_names((each.actual.name for each in users), _MOST_NAMED)
        whose = f"{users[0].actual.name}'s " if len(users) > 1 else ""
        return f"{names} would {outcome.removesuffix('s')} ({whose}{users[0].evidence})"

    @property
    def notes(self) -> list[str]:
        doubts = [
            f"Do not trust the model for {each.actual.name}, as it differs much from what "
            f"happened: {each.doubt}."
            for each in self.users
            if each.doubt
        ]
        chances = [
            f"The model cannot tell {each.name}'s median wait closely: the timing of ends and "
            f"cycles alone moves it between {' and '.join(map(wait_text, each.median_wait_range))}."
            for each in (user.changed for user in self.users if user.is_left_to_chance)
        ]
        return [*_first_few(doubts), *_first_few(chances), *self.limits]


def _first_few(notes: list[str]) -> list[str]:
    if (more := len(notes) - _MOST_NOTED) > 0:
        return [*notes[:_MOST_NOTED], f"The same holds for {pluralize(more, 'more user')}."]
    return notes


def _seconds(wait: Wait) -> float:
    return inf if wait is None else wait


def _is_within(wait: Wait, ends: tuple[Wait, Wait]) -> bool:
    return _seconds(ends[0]) <= _seconds(wait) <= _seconds(ends[1])


def wait_text(wait: Wait) -> str:
    return "for ever" if wait is None else format_duration(wait)


def _seconds_at_stake(user: UserComparison) -> float:
    before, after = (
        min(_seconds(e.median_wait), LAST_DATE) for e in (user.unchanged, user.changed)
    )
    return abs(after - before) * max(user.unchanged.jobs, user.changed.jobs)
