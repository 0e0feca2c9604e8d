"""Idle jobs that are alike in all that a diagnosis reads."""

from collections.abc import Iterable, Iterator

from scheduler_core.classad.references import SCOPES, names_in
from scheduler_core.diagnosis.analysis.clauses import slot_clauses
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.idle.deferral import DEFERRAL_ATTRIBUTES
from scheduler_core.diagnosis.idle.quotas_and_limits import LIMIT_ATTRIBUTES
from scheduler_core.matching import SlotIndex
from scheduler_core.matching.signature import group_by_signature
from scheduler_core.model import Job
from scheduler_core.support.cancel import cancellable

_ALWAYS = ("Requirements", "GridResource", "GridJobStatus", *DEFERRAL_ATTRIBUTES, *LIMIT_ATTRIBUTES)
# The negotiator writes its reason into only one job of each autocluster.
_NOT_TELLING_APART = {"lastrejmatchreason"}


def idle_groups(analysis: PoolAnalysis) -> list[list[Job]]:
    return analysis.cached("idle groups", lambda: like_jobs(analysis, analysis.idle))


def like_jobs(analysis: PoolAnalysis, jobs: Iterable[Job]) -> list[list[Job]]:
    """Whole jobs in groups. A group's first job is the one to ask about."""
    named = (names_in(clause.expr) for clause in slot_clauses(analysis))
    names = SCOPES.union(map(str.lower, _ALWAYS), *named) - _NOT_TELLING_APART
    queue = list(jobs)
    by_first = {id(group[0]): group for group in _split(analysis.index, queue, names, frozenset())}
    return [by_first[key] for key in map(id, queue) if key in by_first]


def _split(
    index: SlotIndex, jobs: list[Job], names: frozenset[str], agreed: frozenset[str]
) -> Iterator[list[Job]]:
    """Group by `names`, and then by whatever else a match reads, as through `eval` or a slot."""
    for read, group in group_by_signature(cancellable(jobs), names):
        matched = index.significant_keys(group[0].ad) if len(group) > 1 else ()
        if matched is None:
            yield from ([job] for job in group)
        elif further := frozenset(matched) - read - agreed:
            yield from _split(index, group, further, agreed | read)
        else:
            yield group


def representative(group: list[Job]) -> Job:
    """The job that the negotiator last answered, since its word holds for the whole group."""
    return next((job for job in group if job.ad.lookup("lastrejmatchreason")), group[0])
