"""The Requirements of a job and of the slots, as flat lists of clauses that must all hold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.parse_cache import outline
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import Mentions, mentions
from scheduler_core.diagnosis.findings import Evidence
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import REQUIREMENTS, Side
from scheduler_core.matching.slot_sets import first
from scheduler_core.support.caching import cached_by_text
from scheduler_core.support.cancel import cancellable

_MAX_DEPTH = 30
_REQUEST = re.compile(r"\bTARGET\.Request(\w+)")


@dataclass(frozen=True, slots=True)
class Clause:
    expr: Expr
    side: Side
    #: The attributes that lead to it, such as Requirements, START, FitsLifetime.
    path: tuple[str, ...]
    #: Where the clause starts in the text of the last attribute of `path`.
    start: int
    #: The slots that it bears on: all, or those whose ad has it.
    applies: int

    def __hash__(self) -> int:
        return hash(self.expr.text)  # hashing `applies` would take far longer

    @property
    def policy(self) -> str:
        """What a sentence calls the expression that the clause is part of."""
        if self.side is Side.JOB:
            return "Requirements"
        return "START" if "start" in map(str.lower, self.path) else "the slot"

    @property
    def is_resource_limit(self) -> bool:
        """Whether the startd wrote it, to test that a request fits."""
        return "withinresourcelimits" in map(str.lower, self.path)

    @property
    def steps(self) -> tuple[str, ...]:
        """The attributes of `path` that somebody wrote, and may want to change."""
        if self.side is Side.JOB:
            return self.path
        built_in = ("requirements", "withinresourcelimits")
        named = (name for name in self.path if name.lower() not in built_in)
        return tuple("START" if name.lower() == "start" else name for name in named)

    def passes(self, index: SlotIndex, job: ClassAd) -> int:
        """The slots on which the clause holds, or does not apply."""
        true = index.verdicts(self.expr, job, self.side, self.applies).true
        return true | index.everything & ~self.applies

    def mentions(self, job: ClassAd, slot: ClassAd) -> Mentions:
        return mentions(self.expr, self.side, job, slot)

    def evidence(self, analysis: PoolAnalysis, slots: int) -> Evidence:
        name = analysis.slots[first(slots)].name if slots else None
        is_start = self.policy == "START"
        return Evidence(expr=Expr("START") if is_start else REQUIREMENTS, side=self.side, slot=name)


def job_clauses(analysis: PoolAnalysis, job: ClassAd) -> list[Clause]:
    """The job's distinct clauses. condor_submit may add one that the job has already."""
    root = Clause(REQUIREMENTS, Side.JOB, (), 0, analysis.index.everything)
    return _merged(_split(root, analysis.index_if_empty, job))


def slot_clauses(analysis: PoolAnalysis, among: int | None = None) -> list[Clause]:
    """The clauses of the offered slots, or at least of those `among`."""
    slots = analysis.offered if among is None else analysis.covering(among)
    root = Clause(REQUIREMENTS, Side.SLOT, (), 0, slots)
    return analysis.cached(
        ("slot clauses", slots),
        lambda: _merged(cancellable(_split(root, analysis.index_if_empty, ClassAd()))),
    )


def with_plain_limits(analysis: PoolAnalysis, job: ClassAd, clauses: list[Clause]) -> list[Clause]:
    """The startd's tests of a request as `RequestDisk <= Disk`, where for this job they are that.

    The real ones allow for shared files and the like, which only obscures why a job does not fit.
    """

    def plain(clause: Clause) -> Clause:
        resources = set(_REQUEST.findall(clause.expr.text)) if clause.is_resource_limit else set()
        if len(resources) != 1:
            return clause
        expr = Expr("TARGET.Request{0} <= MY.{0}".format(*resources))
        simple, index = replace(clause, expr=expr), analysis.index_if_empty
        is_same = expr == clause.expr or simple.passes(index, job) == clause.passes(index, job)
        return simple if is_same else clause

    return _merged(map(plain, clauses))


def _merged(clauses: Iterable[Clause]) -> list[Clause]:
    """Join the clauses that have the same text into one, which applies to all their slots."""
    distinct: dict[str, Clause] = {}
    applies = defaultdict[str, int](int)
    for clause in clauses:
        distinct.setdefault(clause.expr.text, clause)
        applies[clause.expr.text] |= clause.applies
    return [
        each if each.applies == applies[text] else replace(each, applies=applies[text])
        for text, each in distinct.items()
    ]


@cached_by_text
def _conjuncts(text: str) -> list[tuple[Expr, int, tuple[str, str]]]:
    """The operands of `&&`, with their starts and what they refer to. Bad syntax gives none."""
    found = outline(text)
    if found is None:
        return []
    nodes = [(found.place(node.start), node) for node in tree.operands_of(found.root, "&&")]
    return [
        (Expr(text[start : found.place(node.end)]), start, tree.reference(node) or ("target", ""))
        for start, node in nodes
    ]


def _split(clause: Clause, index: SlotIndex, job: ClassAd) -> Iterator[Clause]:
    """Cut at `&&`, and go on inside any of the ad's own attributes that is an expression."""
    conjuncts = _conjuncts(clause.expr.text)
    if not conjuncts:
        yield clause
    for expr, start, (scope, name) in conjuncts:
        part = Clause(expr, clause.side, clause.path, clause.start + start, clause.applies)
        if (
            scope == "target"
            # The verdict of the startd's health checks comes and goes, whatever they read.
            or (clause.side is Side.SLOT and name.lower() == "healthy")
            or name.lower() in map(str.lower, part.path)
            or len(part.path) > _MAX_DEPTH
        ):
            yield part
            continue
        is_job = clause.side is Side.JOB
        bodies = (
            {job.get(name): part.applies} if is_job else index.column(name, part.applies).groups
        )
        plain = 0
        for body, slots in bodies.items():
            if body is None or body.literal is not None:
                plain |= slots & part.applies
            elif slots & part.applies:
                inner = Clause(body, part.side, (*part.path, name), 0, slots & part.applies)
                yield from _split(inner, index, job)
        if plain:
            is_start = name.lower() == "start"
            yield replace(part, applies=plain, path=(*part.path, name) if is_start else part.path)
