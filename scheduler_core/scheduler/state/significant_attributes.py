"""What a match can read of a job. Two jobs that agree on that match alike."""

import sys
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from scheduler_core.classad import Expr
from scheduler_core.classad.references import ANYTHING, reachable
from scheduler_core.scheduler.state.jobs import Cluster, QueuedJob


class SignificantAttributes(NamedTuple):
    #: The names that a match may read.
    read: frozenset[str]
    #: The expression under each, in one text that like jobs share.
    shared: str
    #: The literals that the job has in place of those.
    own: Hashable = ()


def significant_of(job: QueuedJob, roots: frozenset[str]) -> SignificantAttributes:
    """`roots` are the names that a match begins from."""
    usual = _of_cluster(job.cluster, roots, ())
    if ANYTHING not in usual.read and usual.read.isdisjoint(job.own_keys):
        return usual
    own = {name.lower(): value for name, value in job.own().items()} | {"procid": str(job.id.proc)}
    formulas = tuple((key, value) for key, value in own.items() if isinstance(value, Expr))
    read, shared, _ = _of_cluster(job.cluster, roots, formulas) if formulas else usual
    if ANYTHING in read:
        return SignificantAttributes(read, shared, job.id)
    # A literal leads to no other name, so `read` holds for it too.
    literals = [(key, text) for key, text in own.items() if key in read and isinstance(text, str)]
    return SignificantAttributes(read, shared, repr(literals) if literals else ())


@lru_cache(maxsize=64)
def _of_cluster(
    cluster: Cluster, roots: frozenset[str], changes: tuple[tuple[str, Expr], ...]
) -> SignificantAttributes:
    ad = cluster.common.updated(dict(changes))
    read, in_order = _shared(frozenset(reachable(ad, roots)))
    texts = [expr.text if expr else "" for expr in map(ad.lookup, in_order)]
    return SignificantAttributes(read, sys.intern(repr(texts)))


@lru_cache(maxsize=1024)
def _shared(names: frozenset[str]) -> tuple[frozenset[str], tuple[str, ...]]:
    """One copy of the names for all autoclusters that read them, and their order."""
    return names, tuple(sorted(names))
