"""Constraints as the tools take them, and constraints that choose jobs by id."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from scheduler_core.classad import Expr
from scheduler_core.classad.regrouping import regrouped
from scheduler_core.condor_cli.tools import BadConstraint

#: A cluster and a proc; None stands for every proc.
Number = tuple[int, int | None]

# Linux allows 128 KiB in one argument, and over SSH a whole command is one.
_MAX_ARGUMENT_BYTES = 120_000
_RANGES_PER_CONSTRAINT = 500
_LAST_PROC = 2**31 - 1


class _Range(NamedTuple):
    cluster: int
    first: int
    last: int


def constraint_words(constraint: Expr | None) -> tuple[str, ...]:
    if constraint is None:
        return ()
    # The tools paste constraints together, so nothing in one may depend on being last.
    text = Expr(f"({regrouped(constraint).text}\n)").old_text
    if len(text.encode("utf-8", "surrogateescape")) > _MAX_ARGUMENT_BYTES:
        raise BadConstraint(f"a constraint may be at most {_MAX_ARGUMENT_BYTES:,} bytes long")
    return ("-constraint", text)


def selections(numbers: Iterable[Number] | None, constraint: Expr | None) -> list[tuple[str, ...]]:
    """The words for each of the queries that together select these jobs."""
    words = constraint_words(constraint)
    if numbers is None:
        return [words]
    choices = [" && ".join([ids, *words[1:]]) for ids in id_constraints(numbers)]
    if any(len(choice) > _MAX_ARGUMENT_BYTES for choice in choices):
        raise BadConstraint("the constraint is too long to go with this many ids")
    return [("-constraint", choice) for choice in choices]


def id_constraints(numbers: Iterable[Number]) -> Iterator[str]:
    """Constraints of bounded length that together hold for exactly these jobs, each job once.

    A schedd tries a constraint on every job in its queue, so these are binary searches over ranges:
    the `||` list that the tools would make of 500 ids costs 500 comparisons for each job.
    """
    ranges = _ranges(numbers)
    for start in range(0, len(ranges), _RANGES_PER_CONSTRAINT):
        chunk = ranges[start : start + _RANGES_PER_CONSTRAINT]
        clusters = [
            (cluster, f"ClusterId == {cluster} && {_procs(members)}")
            for cluster, members in groupby(chunk, key=lambda each: each.cluster)
        ]
        yield _search("ClusterId", clusters)


def _ranges(numbers: Iterable[Number]) -> list[_Range]:
    merged: list[_Range] = []
    for each in sorted(
        _Range(cluster, 0, _LAST_PROC) if proc is None else _Range(cluster, proc, proc)
        for cluster, proc in numbers
    ):
        if merged and merged[-1].cluster == each.cluster and each.first <= merged[-1].last + 1:
            merged[-1] = merged[-1]._replace(last=max(merged[-1].last, each.last))
        else:
            merged.append(each)
    return merged


def _procs(ranges: Iterable[_Range]) -> str:
    tests = [(first, f"ProcId >= {first} && ProcId <= {last}") for _, first, last in ranges]
    return _search("ProcId", tests)


def _search(attribute: str, tests: Sequence[tuple[int, str]]) -> str:
    """A binary search of `tests`, each paired with the lowest `attribute` that can pass it."""
    if len(tests) == 1:
        return tests[0][1]
    half = len(tests) // 2
    below, above = _search(attribute, tests[:half]), _search(attribute, tests[half:])
    return f"({attribute} < {tests[half][0]} ? {below} : {above})"
