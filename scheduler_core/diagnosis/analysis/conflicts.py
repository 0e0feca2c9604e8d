"""The smallest set of clauses that no slot satisfies together."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_

from scheduler_core.classad import ClassAd, Context, Storable, holds
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clauses import Clause
from scheduler_core.diagnosis.analysis.evaluation import within_budget
from scheduler_core.matching import Side
from scheduler_core.matching.slot_column import MIRRORED

_MOST_TO_COMBINE = 24


def common(passes: Mapping[Clause, int], clauses: Sequence[Clause], among: int) -> int:
    return reduce(and_, (passes[clause] for clause in clauses), among)


def smallest_conflict(
    passes: Mapping[Clause, int], clauses: Sequence[Clause], among: int
) -> list[Clause]:
    """The fewest of `clauses` that leave no slot, given that all of them together leave none."""
    telling = [clause for clause in clauses if among & ~passes[clause]]
    if len(telling) <= _MOST_TO_COMBINE:
        for size in (2, 3, 4):
            for chosen in combinations(telling, size):
                if not common(passes, chosen, among):
                    return list(chosen)
    # Too many to try: settle for a set from which no clause can be spared.
    for clause in list(telling):
        rest = [other for other in telling if other is not clause]
        if not common(passes, rest, among):
            telling = rest
    return telling


def contradiction(
    clauses: Sequence[Clause], job: ClassAd, context: Context
) -> tuple[str, list[Clause]] | None:
    """Two comparisons of one slot attribute that no value at all could satisfy."""
    by_name: dict[str, list[Clause]] = {}
    for clause in clauses:
        read = clause.mentions(job, ClassAd())
        if (
            len(read.names[Side.SLOT]) == 1
            and read.operations
            and read.operations <= MIRRORED.keys()
        ):
            by_name.setdefault(read.of(Side.SLOT)[0].lower(), []).append(clause)
    for alike in by_name.values():
        for pair in combinations(alike[:_MOST_TO_COMBINE], 2):
            name = pair[0].mentions(job, ClassAd()).of(Side.SLOT)[0]
            trials = [ClassAd({name: value}) for value in _trial_values(pair, job)]
            first, second = (
                {
                    n
                    for n, ad in enumerate(trials)
                    if within_budget(holds, each.expr, job, ad, context)
                }
                for each in pair
            )
            if first and second and first.isdisjoint(second):
                return name, list(pair)
    return None


def _trial_values(clauses: Sequence[Clause], job: ClassAd) -> list[Storable]:
    """A value from each region into which the clauses' constants cut all possible values."""
    values: list[object] = []
    for clause in clauses:
        values += [
            node.value for node in tree.walk(clause.expr.tree) if isinstance(node, tree.Constant)
        ]
        values += [job.value(name) for name in clause.mentions(job, ClassAd()).of(Side.JOB)]
    numbers = [value for value in values if isinstance(value, int | float)]
    between = [(low + high) / 2 for low, high in combinations(numbers, 2)]
    strings = [value for value in values if isinstance(value, str)]
    beside = [text + suffix for text in strings for suffix in ("", "\x01")] + [
        text.swapcase() for text in strings
    ]
    return [*numbers, *between, *(n + step for n in numbers for step in (-1, 1)), *beside, ""]
