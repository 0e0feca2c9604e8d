"""Which idle jobs stand between a job and the slots that it fits."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from math import inf

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Diagnosis, Rule, Verdict
from scheduler_core.diagnosis.negotiation.limit_causes import CEILING, CONCURRENCY_LIMIT, QUOTA
from scheduler_core.diagnosis.negotiation.prediction import Fate, ModelRun, Prediction, prediction
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.requests import (
    ORDER_ATTRIBUTES,
    JobLimit,
    Place,
    ResourceRequest,
    SubmitterQueue,
)
from scheduler_core.support.cancel import cancellable


@dataclass(eq=False)
class _Rivals:
    """Requests of one submitter, with the same limits and a slot in common, counted together."""

    submitter: SubmitterQueue
    limits: Mapping[JobLimit, float]
    #: The slots that all of them fit, and those that any does.
    common: int
    union: int = 0
    fitting: dict[ResourceRequest, int] = field(default_factory=dict)

    @cached_property
    def places(self) -> list[Place]:
        return sorted(chain.from_iterable(request.places for request in self.fitting))

    @cached_property
    def apart(self) -> list["_Rivals"]:
        """These requests, by just which slots they fit."""
        parts: dict[int, _Rivals] = {}
        for request, slots in self.fitting.items():
            parts.setdefault(slots, _Rivals(self.submitter, self.limits, slots, slots)).fitting[
                request
            ] = slots
        return list(parts.values())


class WaitingLine:
    def __init__(self, analysis: PoolAnalysis, predicted: Prediction, *, if_empty: bool) -> None:
        """It is the line for the slots that are free now or, `if_empty`, for all of them."""
        pool = predicted.pool
        self._priorities, self._fitting = pool.priorities, dict[ResourceRequest, int]()
        self._all: list[_Rivals] = []
        visible = analysis.parent_slots & ~analysis.claimed_dynamic & pool.offers.visible
        for submitter in pool.submitters:
            own, has_quota = list[_Rivals](), pool.groups.most_for(submitter.customer.group) > 0
            for request in cancellable(submitter.requests, 1):
                if if_empty:
                    slots = analysis.index_if_empty.matching(request.ad, visible)
                else:
                    slots = pool.offers.free_for(request, request.ad)
                self._fitting[request] = slots
                if slots and has_quota and request.can_be_matched:
                    alike = (e for e in own if e.common & slots and e.limits == request.limits)
                    if not (rivals := next(alike, None)):
                        own.append(rivals := _Rivals(submitter, request.limits, slots))
                    rivals.common, rivals.union = rivals.common & slots, rivals.union | slots
                    rivals.fitting[request] = slots
            self._all += own
        self._rivals, self._cycles = cache(self._rivals_for), cache(_cycles_of_starts)
        self._sizes = cache(_sizes_of_waiting)

    def _rivals_for(self, slots: int) -> list[_Rivals]:
        near = (each for each in self._all if each.union & slots)
        parts = chain.from_iterable([each] if each.common & slots else each.apart for each in near)
        return [each for each in parts if each.common & slots]

    def ahead_of(self, fate: Fate, binding: Rule) -> Counter[Customer]:
        """By user, the jobs that want the same slots, and come first.

        Those are its submitter's earlier jobs, any that start before it and, if it does not start,
        all the jobs of its group's users with a better priority. Where a quota, a ceiling or a
        limit is `binding`, jobs that it does not count are not in the way.
        """
        request, ahead = fate.request, defaultdict[Customer, int](int)
        me = request.submitter.customer
        for rivals in self._rivals(self._fitting[request]):
            them = rivals.submitter.customer
            if not _shares(binding, request, rivals):
                continue
            is_better = them.group is me.group and self._priorities[them] < self._priorities[me]
            if rivals.submitter is request.submitter:
                ahead[them] += bisect_left(rivals.places, request.places[fate.place])
            elif is_better and fate.latest == inf:
                ahead[them] += len(rivals.places)
            else:
                ahead[them] += bisect_left(self._cycles(rivals, fate.run), fate.latest)
        return +Counter(ahead)

    def own_places(self, request: ResourceRequest, binding: Rule) -> list[list[Place]]:
        """Those of its submitter's jobs that `ahead_of` counts if they come before a job."""
        rivals = self._rivals(self._fitting[request])
        own = (each for each in rivals if each.submitter is request.submitter)
        return [each.places for each in own if _shares(binding, request, each)]

    def outranking(self, fate: Fate) -> int:
        """Those of its submitter's jobs ahead of it that have a higher priority."""
        request = fate.request
        priorities = request.places[fate.place][: len(ORDER_ATTRIBUTES)]
        own = (e for e in self._rivals(self._fitting[request]) if e.submitter is request.submitter)
        return sum(bisect_left(each.places, priorities) for each in own)

    def has_offered_siblings(self, fate: Fate) -> bool:
        rivals = self._rivals(self._fitting[fate.request])
        return any(each.submitter is fate.request.submitter for each in rivals)

    def smaller_than(self, fate: Fate, attribute: str) -> int:
        """The jobs that go on waiting for the same slots, and request less of this."""
        size, rivals = (
            fate.request.ad.number(attribute) or 0,
            self._rivals(self._fitting[fate.request]),
        )
        return sum(bisect_left(self._sizes(each, fate.run, attribute), size) for each in rivals)


def _shares(binding: Rule, request: ResourceRequest, rivals: _Rivals) -> bool:
    me, them = request.submitter.customer, rivals.submitter.customer
    if binding is QUOTA:
        return them.group.lineage[-2:] == me.group.lineage[-2:]
    if binding is CONCURRENCY_LIMIT:
        return any(limit.schedd is None and limit in rivals.limits for limit in request.limits)
    return them is me or binding is not CEILING


def _cycles_of_starts(rivals: _Rivals, run: ModelRun) -> list[int]:
    return sorted(cycle for request in rivals.fitting for cycle, _ in run.starts.get(request, ()))


def _sizes_of_waiting(rivals: _Rivals, run: ModelRun, attribute: str) -> list[float]:
    sizes = (
        [each.ad.number(attribute) or 0] * (len(each.jobs) - len(run.starts.get(each, ())))
        for each in rivals.fitting
    )
    return sorted(chain.from_iterable(sizes))


def line_of(analysis: PoolAnalysis, predicted: Prediction, free: int = 0) -> WaitingLine:
    """The line of a job that could have the slots `free`."""
    make = partial(WaitingLine, analysis, predicted, if_empty=not free)
    return analysis.cached(("line", predicted, not free), make)


def jobs_ahead(analysis: PoolAnalysis, group: Diagnosis) -> Iterator[int | None]:
    """What `why` would say of each job of a group; None where it would name no number."""
    lead = group.causes[0]
    if lead.ahead is None or group.verdict is not Verdict.WAITING:
        yield from [None if lead.ahead is None else 0] * len(group.jobs)
        return
    predicted, known = prediction(analysis), dict[object, tuple[int, list[list[Place]]]]()
    for job in cancellable(group.jobs):
        fate = predicted.fate(job)
        request, key = fate.request, (fate.request, fate.latest, fate.run)
        place = request.places[fate.place]
        if key not in known:
            line = line_of(analysis, predicted, predicted.pool.offers.free_for(request, request.ad))
            own = line.own_places(request, lead.rule)
            everyone = line.ahead_of(fate, lead.rule).total()
            known[key] = everyone - sum(bisect_left(places, place) for places in own), own
        others, own = known[key]
        yield others + sum(bisect_left(places, place) for places in own)
