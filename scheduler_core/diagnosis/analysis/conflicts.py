"""The smallest set of clauses that no slot satisfies together."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_

from scheduler_core.classad import ClassAd, Context, Storable, holds
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clauses import Clause
from scheduler_core.diagnosis.analysis.evaluation import within_budget
from scheduler_core.matching.match import Side

_MOST_TO_COMBINE = 24


def common(passes: Mapping[Clause, int], clauses: Sequence[Clause], among: int) -> int:
    return reduce(and_, (passes[clause] for clause in clauses), among)


def smallest_conflict(
    passes: Mapping[Clause, int], clauses: Sequence[Clause], among: int
) -> list[Clause]:
    """The fewest of `clauses` that leave no slot, given that all of them together leave none."""
    needed = [clause for clause in clauses if among & ~passes[clause]]
    if len(needed) <= _MOST_TO_COMBINE:
        for size in (2, 3, 4):
            for chosen in combinations(needed, size):
                if not common(passes, chosen, among):
                    return list(chosen)
    # Larger sets are too many to try, so find one from which no clause can be dropped.
    for clause in list(needed):
        rest = [other for other in needed if other is not clause]
        if not common(passes, rest, among):
            needed = rest
    return needed


def contradiction(
    clauses: Sequence[Clause], job: ClassAd, context: Context
) -> tuple[str, list[Clause]] | None:
    """Two comparisons of one slot attribute that no value at all could satisfy."""
    by_name: dict[str, list[Clause]] = {}
    for clause in clauses:
        read = clause.mentions(job, ClassAd())
        names = read.of(Side.SLOT)
        if len(names) == 1 and read.operations and read.operations.issubset(tree.COMPARISONS):
            by_name.setdefault(names[0].lower(), []).append(clause)

    def accepts(clause: Clause, slots: list[ClassAd]) -> set[int]:
        results = (within_budget(holds, clause.expr, job, slot, context) for slot in slots)
        return {number for number, result in enumerate(results) if result}

    for alike in by_name.values():
        for pair in combinations(alike[:_MOST_TO_COMBINE], 2):
            name = pair[0].mentions(job, ClassAd()).of(Side.SLOT)[0]
            trials = [ClassAd({name: value}) for value in _trial_values(pair, job)]
            first, second = (accepts(clause, trials) for clause in pair)
            if first and second and first.isdisjoint(second):
                return name, list(pair)
    return None


def _trial_values(clauses: Sequence[Clause], job: ClassAd) -> list[Storable]:
    """A value from each region into which the clauses' constants cut all possible values."""
    values: list[object] = []
    for clause in clauses:
        nodes = tree.walk(clause.expr.tree)
        values += [node.value for node in nodes if isinstance(node, tree.Constant)]
        values += [job.value(name) for name in clause.mentions(job, ClassAd()).of(Side.JOB)]
    numbers = [value for value in values if isinstance(value, int | float)]
    between = [(low + high) / 2 for low, high in combinations(numbers, 2)]
    strings = [value for value in values if isinstance(value, str)]
    beside = [each for text in strings for each in (text, text + "\x01", text.swapcase())]
    return [*numbers, *between, *(n + step for n in numbers for step in (-1, 1)), *beside, ""]
