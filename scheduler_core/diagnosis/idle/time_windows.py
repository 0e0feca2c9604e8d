"""When time alone opens or closes a match."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Context, holds
from scheduler_core.diagnosis.analysis.clauses import Clause
from scheduler_core.diagnosis.analysis.clock import first_moment, slot_at, wall_clock
from scheduler_core.diagnosis.analysis.evaluation import within_budget
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.wording import format_duration
from scheduler_core.matching.match import Side
from scheduler_core.matching.slot_sets import first

_MOVED_BY_CLOCK = ("mycurrenttime", "clockmin", "clockday")
# Slots that differ in more ways than this are almost always pilots, whose time only runs out.
_MAX_KINDS = 48
_MAX_ROUNDS, _MAX_CHANGES = 16, 2000


class WindowChange(NamedTuple):
    when: int
    slots: int
    zone: int
    clause: Clause
    is_cyclic: bool

    def phrase(self, now: float) -> str:
        if not self.is_cyclic:
            return f"in {format_duration(self.when - now)}"
        wait = format_duration(self.when - now // 60 * 60)
        return f"at {wall_clock(self.when, self.zone)} on the machine, in {wait}"


class _LikeSlots(NamedTuple):
    """Slots that have the same timed clauses, the same zone, and agree on all that those read."""

    analysis: PoolAnalysis
    job: ClassAd
    clauses: list[Clause]
    slots: int
    zone: int

    def opening(self, start: float = 0, end: float = inf) -> WindowChange | None:
        """The first moment from `start` on, and not in the past, at which all the clauses hold."""
        latest: WindowChange | None = None
        when = int(max(start, self.analysis.now))
        for _ in range(_MAX_ROUNDS):
            began = when
            for clause in self.clauses:
                change = self.next_change(clause, when, end, to=True)
                if change is None:
                    return None
                if latest is None or change.when > when:
                    latest, when = change, change.when
            if when == began:
                return latest
        return None

    def next_change(
        self, clause: Clause, start: int, end: float = inf, *, to: bool
    ) -> WindowChange | None:
        analysis, job, _, slots, zone = self
        slot = analysis.index_if_unloaded.slots[first(slots)]
        read = clause.mentions(job, slot)

        def test(when: int) -> bool:
            moved = slot_at(slot, when, analysis.now, zone)
            ads = (job, moved) if clause.side is Side.JOB else (moved, job)
            return within_budget(holds, clause.expr, *ads, Context(now=when, max_steps=5_000)) is to

        facts = [job.lookup(key) for key in read.names[Side.JOB]]
        facts += [slot.lookup(key) for key in read.names[Side.SLOT] if key not in _MOVED_BY_CLOCK]
        question = ("window change", clause.expr, clause.side, zone, start, to, end, *facts)
        search = partial(first_moment, test, start, is_cyclic=read.is_cyclic, end=end)
        when = analysis.cached(question, search)
        return None if when is None else WindowChange(when, slots, zone, clause, read.is_cyclic)


def openings(
    analysis: PoolAnalysis, timed: Sequence[Clause], job: ClassAd, among: int
) -> list[WindowChange]:
    """For each kind of slot, the first moment at which all these clauses hold; soonest first."""
    changes = (kind.opening() for kind in _like_slots(analysis, timed, job, among))
    return sorted(filter(None, changes), key=lambda change: change.when)


def is_open_between(
    analysis: PoolAnalysis,
    timed: Sequence[Clause],
    job: ClassAd,
    among: int,
    start: float = 0,
    end: float = inf,
) -> bool:
    """False only if on none of these slots the clauses ever hold together in that time."""
    for kind in _like_slots(analysis, timed, job, among):
        change = kind.opening(start, end)
        if not kind.clauses or (change and change.when <= end):
            return True
        among &= ~kind.slots
    return bool(among)


def closing(
    analysis: PoolAnalysis, timed: Sequence[Clause], job: ClassAd, among: int
) -> WindowChange | None:
    """When the last of these slots stops matching, if all of them will."""
    last = None
    for kind in _like_slots(analysis, timed, job, among):
        changes = (kind.next_change(each, int(analysis.now), to=False) for each in kind.clauses)
        soonest = min(filter(None, changes), key=lambda change: change.when, default=None)
        if soonest is None:
            return None
        last = soonest if last is None or soonest.when > last.when else last
        among &= ~kind.slots
    return None if among else last


def open_periods(
    analysis: PoolAnalysis, timed: Sequence[Clause], job: ClassAd, among: int, until: float
) -> Iterator[tuple[int, list[int]]]:
    """Like slots, with the times at which the clauses begin, cease, begin and so on to hold."""
    for kind in _like_slots(analysis, timed, job, among):
        times: list[int] = []
        while len(times) < _MAX_CHANGES:
            opening = kind.opening(times[-1] if times else 0, until)
            if opening is None or opening.when > until:
                break
            ends = (kind.next_change(each, opening.when, until, to=False) for each in kind.clauses)
            times += [opening.when, *sorted(end.when for end in ends if end)[:1]]
            if len(times) % 2:
                break
        if kind.clauses:
            yield kind.slots, times


def _like_slots(
    analysis: PoolAnalysis, timed: Sequence[Clause], job: ClassAd, among: int
) -> Iterator[_LikeSlots]:
    for _ in range(_MAX_KINDS):
        if not among:
            return
        number = first(among)
        zone, alike = next(pair for pair in analysis.zones(among).items() if pair[1] >> number & 1)
        alike &= among
        own = [clause for clause in timed if clause.applies >> number & 1]
        for clause in timed:
            alike &= clause.applies if clause in own else ~clause.applies
        for clause in own:
            for key in clause.mentions(job, analysis.slots[number].ad).names[Side.SLOT]:
                if key not in _MOVED_BY_CLOCK:
                    alike &= analysis.index_if_unloaded.column(key, alike).like(number)
        yield _LikeSlots(analysis, job, own, alike, zone)
        among &= ~alike
