"""The slots that a job matches as the clock opens and shuts them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from math import inf
from operator import or_

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import CLOCK_ATTRIBUTES, reachable
from scheduler_core.diagnosis.analysis.clauses import Clause, slot_clauses
from scheduler_core.diagnosis.analysis.conflicts import common
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import Mentions
from scheduler_core.diagnosis.idle.match_analysis import MatchAnalysis
from scheduler_core.diagnosis.idle.time_windows import open_periods
from scheduler_core.matching.match import Side
from scheduler_core.support.cancel import cancellable

# So many machines, each with an end of its own, are pilots.
_FEWEST_PILOTS = 48
_NO_JOB = ClassAd()


def matches_over_time(
    analysis: PoolAnalysis, job: ClassAd, among: int, until: float
) -> Iterator[tuple[float, int]]:
    """As `JobKind.matches`."""
    slots, flips = analysis.index_if_empty.matching(job, among), defaultdict[int, int](int)
    timed = among & ~pilots(analysis)
    if not reachable(job, ["requirements"]) & CLOCK_ATTRIBUTES:
        timed &= analysis.cached("slots that read the clock", lambda: _reading_the_clock(analysis))
    if timed:
        match = MatchAnalysis(analysis, job, timed)
        possible = common(match.passes_now, match.untimed, match.among) if match.timed else 0
        for alike, times in open_periods(analysis, match.timed, job, possible, until):
            slots &= ~alike
            for time in times:
                flips[time] |= alike
    slots ^= flips.pop(int(analysis.now), 0)
    yield -inf, slots
    for time in sorted(time for time in flips if time < until):
        slots ^= flips[time]
        yield time, slots


def _timed_clauses(analysis: PoolAnalysis) -> Iterator[tuple[Clause, Mentions]]:
    for clause in cancellable(slot_clauses(analysis, analysis.parent_slots)):
        read = clause.mentions(_NO_JOB, analysis.first_in(clause.applies).ad)
        if read.reads_clock:
            yield clause, read


def _reading_the_clock(analysis: PoolAnalysis) -> int:
    return reduce(or_, (clause.applies for clause, _ in _timed_clauses(analysis)), 0)


def pilots(analysis: PoolAnalysis) -> int:
    """The slots that run out of time, and whose places others then take."""

    def find() -> int:
        found = analysis.index.defining("GLIDEIN_ToRetire")
        for clause, read in _timed_clauses(analysis):
            names = () if read.is_cyclic else read.names[Side.SLOT].keys() - CLOCK_ATTRIBUTES
            columns = (analysis.index.column(name, clause.applies) for name in names)
            if any(len(column.groups) > _FEWEST_PILOTS for column in columns):
                found |= clause.applies
        return found

    return analysis.cached("pilots", find)
