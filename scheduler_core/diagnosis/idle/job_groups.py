"""Idle jobs that are alike in all that a diagnosis reads."""

from collections import defaultdict
from collections.abc import Iterable

from scheduler_core.diagnosis.analysis.clauses import slot_clauses
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import direct
from scheduler_core.diagnosis.idle.deferral import DEFERRAL_ATTRIBUTES
from scheduler_core.diagnosis.idle.quotas_and_limits import LIMIT_ATTRIBUTES
from scheduler_core.matching import SlotIndex
from scheduler_core.model import Job
from scheduler_core.support.cancel import cancellable

_ALWAYS = ("Requirements", "GridResource", "GridJobStatus", *DEFERRAL_ATTRIBUTES, *LIMIT_ATTRIBUTES)
# The negotiator writes this into only one job of each kind.
_NOT_TELLING_APART = {"lastrejmatchreason"}


def idle_groups(analysis: PoolAnalysis) -> list[list[Job]]:
    return analysis.cached("idle groups", lambda: like_jobs(analysis, analysis.idle))


def like_jobs(analysis: PoolAnalysis, jobs: Iterable[Job]) -> list[list[Job]]:
    """Whole jobs in groups. A group's first job is the one to ask about."""
    named = (name for clause in slot_clauses(analysis) for _, name in direct(clause.expr)[0])
    shared = tuple({name.lower() for name in (*_ALWAYS, *named)} - _NOT_TELLING_APART)
    kinds = defaultdict[object, _SharedAttributes](
        lambda: _SharedAttributes(analysis.index, shared)
    )
    groups: list[list[Job]] = []
    for job in cancellable(jobs):
        group = kinds[job.id.schedd, job.ad.lookup_all(shared)].group_for(job)
        if not group:
            groups.append(group)
        group.append(job)
    return groups


class _SharedAttributes:
    """Jobs that agree on the shared keys. They may still differ in what their own clauses read."""

    def __init__(self, index: SlotIndex, shared: tuple[str, ...]) -> None:
        self._index = index
        self._shared = shared
        #: For each set of further keys: the groups, by their texts under those.
        self._options: dict[tuple[str, ...], dict[object, list[Job]]] = {}
        #: Filing a group takes a match against the pool, so it waits until another job comes.
        self._unfiled: list[Job] = []

    def group_for(self, job: Job) -> list[Job]:
        """An empty one, if no earlier job is like it."""
        if self._unfiled:
            self._file(self._unfiled)
            self._unfiled = []
        for keys, alike in self._options.items():
            if group := alike.get(job.ad.lookup_all(keys)):
                return group
        return self._unfiled

    def _file(self, group: list[Job]) -> None:
        keys = self._index.significant_keys(group[0].ad)
        if keys is not None:
            keys = tuple(key for key in keys if key not in self._shared)
            self._options.setdefault(keys, {})[group[0].ad.lookup_all(keys)] = group


def representative(group: list[Job]) -> Job:
    """The job that the negotiator last answered, since its word holds for the whole group."""
    return next((job for job in group if job.ad.lookup("lastrejmatchreason")), group[0])
