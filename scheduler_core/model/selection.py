"""Choosing jobs by id and by constraint, where their whole ads are at hand."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from scheduler_core.classad import Context, Expr, holds
from scheduler_core.model.job import Factory, Job, JobId, JobRef

Chosen = TypeVar("Chosen", Job, Factory)


def select(
    candidates: Iterable[Chosen],
    refs: Collection[JobId | JobRef] | None,
    constraint: Expr | None,
    context: Context,
) -> tuple[Chosen, ...]:
    """The candidates that `refs` and `constraint` both select; None selects all.

    Raises BudgetExceeded.
    """
    if refs is not None:
        wanted = set(refs)
        candidates = (each for each in candidates if not wanted.isdisjoint(spellings(each.id)))
    if constraint is not None:
        candidates = (each for each in candidates if holds(constraint, each.ad, None, context))
    return tuple(candidates)


def spellings(job: JobId) -> set[JobRef]:
    """Every reference that covers this job."""
    return {JobRef(job.cluster, proc, at) for proc in (job.proc, None) for at in (job.schedd, "")}
