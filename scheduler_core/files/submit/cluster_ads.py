"""A submit's jobs in the form that a queue takes: what a cluster shares, and what each job adds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from scheduler_core.classad import ClassAd, Expr

#: Each attribute's name, with its expression in new syntax.
Texts: TypeAlias = dict[str, str]


class MadeJob(NamedTuple):
    #: Neighbours have the same object.
    base: ClassAd
    #: Without ProcId, since a queue numbers the jobs in their order.
    own: Mapping[str, Expr]


class ClusterText(NamedTuple):
    number: int
    #: The first job's value for each attribute that all have.
    common: Texts
    jobs: list[Texts]


def cluster_text(number: int, jobs: Sequence[MadeJob]) -> ClusterText:
    bases = {id(job.base): job.base for job in jobs}
    texts = {key: _texts(dict(base.pairs())) for key, base in bases.items()}
    common = texts[id(jobs[0].base)] | _texts(jobs[0].own)
    for key, names in {(id(base), frozenset(own)) for base, own in jobs}:
        common = {n: text for n, text in common.items() if n in texts[key] or n in names}

    def added(given: Texts) -> Texts:
        return {name: text for name, text in given.items() if common.get(name) != text}

    rests = {key: added(base) for key, base in texts.items()}
    return ClusterText(number, common, [added(rests[id(b)] | _texts(own)) for b, own in jobs])


def _texts(exprs: Mapping[str, Expr]) -> Texts:
    return {name: expr.text for name, expr in exprs.items()}
