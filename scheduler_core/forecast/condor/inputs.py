"""A snapshot as the simulation of an HTCondor pool takes it. All matching is done here."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from math import inf

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr
from scheduler_core.classad.ad import NO_AD
from scheduler_core.classad.references import names_in
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.health.negotiation import cycle_duration
from scheduler_core.diagnosis.idle.deferral import as_if_due
from scheduler_core.diagnosis.lint.checks.job_lease import seconds
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.forecast.condor.cycles import NO_SLOT, Claim, CondorSimulation, CycleTiming
from scheduler_core.forecast.condor.machines import (
    Claimant,
    JobKind,
    Machines,
    Room,
    SlotFormula,
    Tiers,
)
from scheduler_core.forecast.condor.windows import matches_over_time
from scheduler_core.matching.match import Side, matches
from scheduler_core.matching.partitionable import QUANTA, carve, requested, resources_of
from scheduler_core.matching.signature import signature_of
from scheduler_core.matching.slot_sets import first, members
from scheduler_core.model import Job, Slot
from scheduler_core.model.slot import parent_of
from scheduler_core.model.user_records import release_of
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.offers import as_rank, as_weight, weight_expr, weight_of_request
from scheduler_core.negotiator.requests import ORDER_ATTRIBUTES, Place
from scheduler_core.support.cancel import cancellable

_JOB_RANK = Expr("MY.Rank")
# Each of them may cost an evaluation on every slot.
_MOST_JOB_RANKS = 16
# A negotiator's ad that is older than so many cycles no longer tells when the next one is.
_CYCLES_REMEMBERED = 3
_RESCHEDULES_SELDOM_SINCE = (25, 14)


def condor_simulation(
    analysis: PoolAnalysis, running: Sequence[Job], kinds: Sequence[Job], until: float
) -> CondorSimulation:
    """`kinds` has a whole job of each kind. The clock opens and shuts slots up to `until`."""
    inputs, builder = model_inputs(analysis), _Builder(analysis, until)
    claims = list(map(builder.claim, cancellable(running)))
    made = [(builder.kind(job), _priorities(job)) for job in cancellable(kinds, 1)]
    claimants = (*(kind.claimant for kind, _ in made), *(each.claimant for each in claims))
    half_life, draining = inputs.settings.half_life, analysis.draining & builder.slots
    defragmenting = defaultdict[str, list[int]](list)
    for machine in analysis.snapshot.machines if draining else ():
        if (note := machine.drain_note) and note.is_defrag:
            numbers = (analysis.number_of[slot.name] for slot in machine.slots)
            defragmenting[machine.name] += (n for n in numbers if builder.slots >> n & 1)
    heard = {job.id.schedd: inputs.schedds.ad_for(job).integer("MyCurrentTime") for job in kinds}

    def recent_usage(customer: Customer) -> float:
        in_use = inputs.usage.get(customer, 0)
        # With no records, the present use is taken to have always held.
        when = analysis.now if analysis.snapshot.users else inf
        return customer.priority(in_use, when, half_life) / customer.factor

    return CondorSimulation(
        now=analysis.now,
        settings=inputs.settings,
        groups=inputs.groups,
        timing=cycle_timing(analysis),
        last_updates={
            schedd: time for schedd, time in heard.items() if 0 < time <= analysis.now + 1
        },
        worklife=seconds(analysis.snapshot.settings, "CLAIM_WORKLIFE"),
        machines=builder.machines,
        service=[(-inf, builder.slots & ~analysis.unavailable, inputs.pool_size)],
        defragmenting=list(defragmenting.values()),
        claims=claims,
        kinds=made,
        recent_usage={each.customer: recent_usage(each.customer) for each in claimants},
    )


def cycle_timing(analysis: PoolAnalysis) -> CycleTiming:
    negotiator = next(iter(analysis.snapshot.negotiators or ()), ClassAd())
    interval, delay, least = (
        seconds(analysis.snapshot.settings, f"NEGOTIATOR_{knob}")
        for knob in ("INTERVAL", "CYCLE_DELAY", "MIN_INTERVAL")
    )
    duration, last = cycle_duration(negotiator), negotiator.number("LastNegotiationCycleTime0")
    least_gap = max(1, least, duration + delay)
    period = max(interval, least_gap)
    is_recent = last and 0 <= analysis.now + 1 - last < period * _CYCLES_REMEMBERED
    updates = max(1, seconds(analysis.snapshot.settings, "SCHEDD_INTERVAL"))
    is_old = all(release_of(ad) < _RESCHEDULES_SELDOM_SINCE for ad in analysis.snapshot.schedds)
    return CycleTiming(last if is_recent else None, period, least_gap, duration, updates, is_old)


def _priorities(job: Job) -> Place:
    return tuple(-job.ad.integer(name) for name in ORDER_ATTRIBUTES)


class _Builder:
    def __init__(self, analysis: PoolAnalysis, until: float) -> None:
        self._analysis, self._inputs, self._until = analysis, model_inputs(analysis), until
        self._index = analysis.index_if_empty
        self.slots = analysis.parent_slots & self._inputs.offers.visible
        listed = (name for slot in analysis.slots_in(self.slots) for name in resources_of(slot.ad))
        self._resources = list({n.lower(): n for n in (*resources_of(NO_AD), *listed)}.values())
        self._ranks: dict[object, Tiers] = {}

    @cached_property
    def machines(self) -> Machines:
        settings, numbers = self._inputs.settings, members(self.slots)
        pre, post = (settings.expr(f"NEGOTIATOR_{each}_JOB_RANK") for each in ("PRE", "POST"))

        def formula(expr: Expr | None, as_number: Callable[[object], float]) -> SlotFormula:
            return SlotFormula(expr or Expr("0"), as_number, self._index, numbers, self._resources)

        sizes = {at: self._size(self._analysis.slots[at]) for at in cancellable(numbers)}
        post_rank = formula(post, _negated_rank).value
        return Machines(
            resources=self._resources,
            sizes=sizes,
            partitionable=self._analysis.partitionable,
            weight=formula(weight_expr(settings), as_weight),
            pre_job_rank=formula(pre, _negated_rank),
            post_job_rank=Tiers((post_rank(at, sizes[at]), 1 << at) for at in cancellable(sizes)),
        )

    def _size(self, slot: Slot) -> Room:
        """An ad that was made by hand may not tell its memory or its disk."""
        return tuple(
            int(slot.total(name)) if name in slot.ad or name not in QUANTA else _plenty(name)
            for name in self._resources
        )

    def _claimant(self, job: Job) -> Claimant:
        limits = tuple(sorted(self._inputs.limits_of(job).items(), key=str))
        return Claimant(self._inputs.customer_of(job), job.id.schedd, limits)

    def _request(self, job: ClassAd, slot: int) -> tuple[Room, Room]:
        """As it asks, and as it is rounded up."""
        try:
            ad = self._index.slots[slot] if slot >= 0 else None
            asked = requested(job, ad, self._resources, self._index.context)
        except BudgetExceeded:
            asked = requested(NO_AD, None, self._resources, self._index.context)
        rounded = carve(asked, dict.fromkeys(asked, 2**63)) or asked
        return tuple(asked.values()), tuple(rounded.values())

    def _needs(self, job: ClassAd, request: Room, slots: int) -> Room:
        """A match may want more to be free than the job takes, as `Memory > 8000` does."""
        slots &= self._analysis.partitionable
        samples = {first(slots), slots.bit_length() - 1} if slots else ()
        found = [self._needs_on(job, request, slot) for slot in samples]
        return tuple(map(min, zip(*found, strict=True))) if found else request

    def _needs_on(self, job: ClassAd, request: Room, slot: int) -> Room:
        def is_match(room: Room) -> bool:
            ad = self._index.slots[slot].updated(dict(zip(self._resources, room, strict=True)))
            return matches(job, ad, self._index.context)

        def least(at: int) -> int:
            def is_enough(amount: int) -> bool:
                return is_match((*whole[:at], amount, *whole[at + 1 :]))

            if is_enough(request[at]):
                return request[at]
            return bisect_left(range(whole[at]), True, request[at], key=is_enough)

        whole = self.machines.sizes[slot]
        if is_match(request) or not is_match(whole):
            return request
        return tuple(map(least, range(len(request))))

    def claim(self, job: Job) -> Claim:
        analysis, host, claimant = self._analysis, job.ad.string("RemoteHost"), self._claimant(job)
        number = analysis.number_of.get(parent_of(host), analysis.number_of.get(host))
        if number is None or not self.slots >> number & 1:
            # A negotiator counts a concurrency limit by its slots, which a partial dump may lack.
            counted = (
                e for e in claimant.limits if e[0].schedd is not None or self._inputs.is_partial
            )
            return Claim(claimant._replace(limits=tuple(counted)), NO_SLOT, (), 0)
        slot = analysis.snapshot.slot_by_name.get(host)
        claimed = slot.ad if slot and slot.is_claimed else NO_AD
        size = self.machines.sizes[number]
        if analysis.partitionable >> number & 1:
            size = tuple(map(claimed.integer, self._resources, self._request(job.ad, number)[1]))
        since = claimed.integer("EnteredCurrentState") or job.ad.integer("JobCurrentStartDate")
        return Claim(claimant, number, size, since)

    def kind(self, job: Job) -> JobKind:
        inputs, now = self._inputs, self._analysis.now
        ad = inputs.schedds.as_offered(job)
        not_before, last = now + inputs.schedds.cool_down(job), inf
        if due := job.ad.number("DeferralTime") or 0:
            lead = job.ad.integer("DeferralPrepTime") + job.ad.integer("ScheddInterval")
            ad, not_before = as_if_due(self._analysis, Job(job.id, ad)), max(not_before, due - lead)
            last = due + (job.ad.number("DeferralWindow") or 0)
        over_time = list(matches_over_time(self._analysis, ad, self.slots, min(last, self._until)))
        ever = max((slots for _, slots in over_time), default=0)
        request, rounded = self._request(ad, first(ever))
        return JobKind(
            self._claimant(job),
            (*over_time, (last, 0)) if last < inf else tuple(over_time),
            self._needs(ad, request, ever),
            rounded,
            weight_of_request(inputs.settings, job.ad),
            self._rank(ad) if ever else None,
            not inputs.hiding_knob(job),
            not_before if not_before > now else -inf,
            due,
        )

    def _rank(self, job: ClassAd) -> Tiers | None:
        if "Rank" not in job or job["Rank"].literal is not None:
            return None
        key = signature_of(job, names_in(_JOB_RANK))
        if key not in self._ranks and len(self._ranks) < _MOST_JOB_RANKS:
            values = self._index.values(_JOB_RANK, job, Side.JOB, self.slots)
            self._ranks[key] = Tiers((-as_rank(value, Side.JOB), slots) for value, slots in values)
        return self._ranks.get(key)


def _negated_rank(value: object) -> float:
    return -as_rank(value, Side.SLOT)


def _plenty(resource: str) -> int:
    return 1 if resource == "Cpus" else 2**40
