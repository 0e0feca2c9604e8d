"""A snapshot as the simulation of an HTCondor pool takes it. All matching is done here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from math import inf
from operator import or_, sub

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, Storable
from scheduler_core.classad.references import CLOCK_ATTRIBUTES, names_in, reachable
from scheduler_core.diagnosis.analysis.clauses import Clause, slot_clauses
from scheduler_core.diagnosis.analysis.conflicts import common
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import Mentions
from scheduler_core.diagnosis.health.negotiation import cycle_duration
from scheduler_core.diagnosis.idle.deferral import as_if_due
from scheduler_core.diagnosis.idle.match_analysis import MatchAnalysis
from scheduler_core.diagnosis.idle.time_windows import open_periods
from scheduler_core.diagnosis.lint.checks.job_lease import seconds
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.forecast.condor.cycles import Claim, CondorSimulation, CycleTiming
from scheduler_core.forecast.condor.machines import (
    Account,
    JobKind,
    Machines,
    Room,
    SlotFormula,
    Tiers,
)
from scheduler_core.matching.match import Side
from scheduler_core.matching.partitionable import QUANTA, carve, requested, resources_of
from scheduler_core.matching.signature import signature_of
from scheduler_core.matching.slot_sets import first, members
from scheduler_core.model import Job, JobId, Slot
from scheduler_core.model.slot import parent_of
from scheduler_core.model.user_records import release_of
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.offers import as_rank, weight_expr, weight_of_request
from scheduler_core.negotiator.requests import ORDER_ATTRIBUTES, Place
from scheduler_core.support.cancel import cancellable

_JOB_RANK = Expr("MY.Rank")
# Each of them may cost an evaluation on every slot.
_MOST_JOB_RANKS = 16
# A negotiator's ad that is older than so many cycles no longer tells when the next one is.
_CYCLES_REMEMBERED = 3
_RESCHEDULES_SELDOM_SINCE = (25, 14)
# So many machines each with an end of its own are pilots.
_FEWEST_PILOTS = 48
_NO_JOB = ClassAd()


def condor_simulation(
    analysis: PoolAnalysis, running: Sequence[Job], kinds: Sequence[Job], until: float
) -> CondorSimulation:
    """`kinds` has a whole job of each kind. The clock opens and shuts slots up to `until`."""
    inputs, builder = model_inputs(analysis), _Builder(analysis, until)
    claims = list(map(builder.claim, cancellable(running)))
    made = [(builder.kind(job), _priorities(job)) for job in cancellable(kinds, 1)]
    accounts = (*(kind.account for kind, _ in made), *(each.account for each in claims if each))
    half_life, draining = inputs.settings.half_life, analysis.draining & builder.slots
    defragmenting = defaultdict[str, list[int]](list)
    for machine in analysis.snapshot.machines if draining else ():
        if (note := machine.drain_note) and note.is_defrag:
            numbers = (analysis.number_of[slot.name] for slot in machine.slots)
            defragmenting[machine.name] += (n for n in numbers if builder.slots >> n & 1)

    def recent_usage(customer: Customer) -> float:
        in_use = inputs.usage.get(customer, 0)
        since = analysis.now if analysis.snapshot.users else inf
        return customer.priority(in_use, since, half_life) / customer.factor

    return CondorSimulation(
        now=analysis.now,
        settings=inputs.settings,
        groups=inputs.groups,
        timing=cycle_timing(analysis),
        worklife=seconds(analysis.snapshot.settings, "CLAIM_WORKLIFE"),
        machines=builder.machines,
        service=[(-inf, builder.slots & ~analysis.unavailable, inputs.pool_size)],
        defragmenting=list(defragmenting.values()),
        claims=claims,
        kinds=made,
        recent_usage={each.customer: recent_usage(each.customer) for each in accounts},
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
        self._resources = list({n.lower(): n for n in (*resources_of(_NO_JOB), *listed)}.values())
        self._ranks: dict[object, Tiers] = {}

    @cached_property
    def machines(self) -> Machines:
        settings, numbers = self._inputs.settings, members(self.slots)
        pre, post = (settings.expr(f"NEGOTIATOR_{each}_JOB_RANK") for each in ("PRE", "POST"))

        def formula(expr: Expr | None) -> SlotFormula:
            return SlotFormula(expr or Expr("0"), self._index, numbers, self._resources)

        sizes = {
            number: self._size(self._analysis.slots[number]) for number in cancellable(numbers)
        }
        post_rank = formula(post)
        return Machines(
            resources=self._resources,
            sizes=sizes,
            partitionable=self._analysis.partitionable,
            weight=formula(weight_expr(settings)),
            pre_job_rank=formula(pre),
            post_job_rank=Tiers(
                (as_rank(post_rank.value(number, size), Side.SLOT), 1 << number)
                for number, size in cancellable(sizes.items())
            ),
        )

    def _size(self, slot: Slot) -> Room:
        """An ad that was made by hand may not tell its memory or its disk."""
        return tuple(
            int(slot.total(name)) if name in slot.ad or name not in QUANTA else _plenty(name)
            for name in self._resources
        )

    def _account(self, job: Job) -> Account:
        limits = tuple(sorted(self._inputs.limits_of(job).items(), key=str))
        return Account(self._inputs.customer_of(job), job.id.schedd, limits)

    def _request(self, job: ClassAd, slot: int) -> tuple[Room, Room]:
        """As it asks, and as it is rounded up."""
        try:
            ad = self._index.slots[slot] if slot >= 0 else None
            asked = requested(job, ad, self._resources, self._index.context)
        except BudgetExceeded:
            asked = requested(_NO_JOB, None, self._resources, self._index.context)
        rounded = carve(asked, dict.fromkeys(asked, 2**63)) or asked
        return tuple(asked.values()), tuple(rounded.values())

    def claim(self, job: Job) -> Claim | None:
        analysis, host = self._analysis, job.ad.string("RemoteHost")
        number = analysis.number_of.get(parent_of(host), analysis.number_of.get(host))
        if number is None or not self.slots >> number & 1:
            return None
        slot = analysis.snapshot.slot_by_name.get(host)
        is_claimed = slot is not None and slot.is_claimed
        size = self.machines.sizes[number]
        if analysis.partitionable >> number & 1:
            size = self._request(job.ad, number)[1]
            size = tuple(map(slot.ad.integer, self._resources)) if slot and is_claimed else size
        since = slot.ad.integer("EnteredCurrentState") if slot and is_claimed else 0
        since = since or job.ad.integer("JobCurrentStartDate")
        return Claim(self._account(job), number, size, since)

    def kind(self, job: Job) -> JobKind:
        inputs, now = self._inputs, self._analysis.now
        ad, not_before, last = (
            inputs.schedds.as_offered(job),
            now + inputs.schedds.cool_down(job),
            inf,
        )
        if due := job.ad.number("DeferralTime") or 0:
            lead = job.ad.integer("DeferralPrepTime") + job.ad.integer("ScheddInterval")
            ad, not_before = as_if_due(self._analysis, Job(job.id, ad)), max(not_before, due - lead)
            last = due + (job.ad.number("DeferralWindow") or 0)
        matches = [each for each in self._matches(ad) if each[0] < last]
        ever = max((slots for _, slots in matches), default=0)
        request, rounded = self._request(ad, first(ever))
        return JobKind(
            self._account(job),
            (*matches, *[(last, 0)] * (last < inf)),
            request,
            rounded,
            weight_of_request(inputs.settings, job.ad),
            self._rank(ad) if ever else None,
            not inputs.hiding_knob(job),
            not_before if not_before > now else -inf,
            due,
        )

    @cached_property
    def _timed(self) -> int:
        """The slots whose own policy the clock changes."""
        timed = (clause.applies for clause, _ in _timed_clauses(self._analysis))
        return reduce(or_, timed, 0) & self.slots & ~pilots(self._analysis)

    def _matches(self, job: ClassAd) -> Iterator[tuple[float, int]]:
        slots, flips = self._index.matching(job, self.slots), defaultdict[int, int](int)
        has_own_clock = reachable(job, ["requirements"]) & CLOCK_ATTRIBUTES
        if timed := self.slots & ~pilots(self._analysis) if has_own_clock else self._timed:
            match = MatchAnalysis(self._analysis, job, timed)
            among = common(match.passes_now, match.untimed, match.among) if match.timed else 0
            for alike, times in open_periods(self._analysis, match.timed, job, among, self._until):
                slots &= ~alike
                for time in times:
                    flips[time] |= alike
        slots ^= flips.pop(int(self._analysis.now), 0)
        yield -inf, slots
        for time in sorted(flips):
            slots ^= flips[time]
            yield time, slots

    def _rank(self, job: ClassAd) -> Tiers | None:
        if "Rank" not in job or job["Rank"].literal is not None:
            return None
        key = signature_of(job, names_in(_JOB_RANK))
        if key not in self._ranks and len(self._ranks) < _MOST_JOB_RANKS:
            values = self._index.values(_JOB_RANK, job, Side.JOB, self.slots)
            self._ranks[key] = Tiers((as_rank(value, Side.JOB), slots) for value, slots in values)
        return self._ranks.get(key)


def _timed_clauses(analysis: PoolAnalysis) -> Iterator[tuple[Clause, Mentions]]:
    for clause in cancellable(slot_clauses(analysis, analysis.parent_slots)):
        read = clause.mentions(_NO_JOB, analysis.first_in(clause.applies).ad)
        if read.reads_clock:
            yield clause, read


def pilots(analysis: PoolAnalysis) -> int:
    """The slots that run out of time, and whose places others then take."""

    def find() -> int:
        found = analysis.index.defining("GLIDEIN_ToRetire")
        for clause, read in _timed_clauses(analysis):
            names = () if read.is_cyclic else read.names[Side.SLOT].keys() - CLOCK_ATTRIBUTES
            columns = (analysis.index.column(name, clause.applies) for name in names)
            if any(len(column.groups) > _FEWEST_PILOTS for column in columns):
                found |= clause.applies
        return found

    return analysis.cached("pilots", find)


def _plenty(resource: str) -> int:
    return 1 if resource == "Cpus" else 2**40


def unread_jobs(analysis: PoolAnalysis) -> Iterator[Job]:
    """A stand-in for each job that has a slot, but is in no queue that was read."""
    read = {feed.name for feed in analysis.snapshot.feeds if feed.schedd is not None}
    read |= {job.ad.string("GlobalJobId").partition("#")[0] for job in analysis.running.values()}
    numbers = iter(range(-1, -(2**31), -1))

    def stand_in(host: str, facts: dict[str, Storable]) -> Job:
        return Job(JobId(next(numbers), 0, "unread"), ClassAd({"RemoteHost": host, **facts}))

    for slot in analysis.slots_in(analysis.in_state("Claimed") & ~analysis.partitionable):
        # A slot's ad outlasts its job by a moment.
        has_ended = slot.global_job_id.partition("#")[0] in read or not slot.is_busy
        if slot.name not in analysis.running and not has_ended:
            user, group, limits = map(
                slot.ad.string, ("RemoteUser", "AccountingGroup", "ConcurrencyLimits")
            )
            account = {"User": user, "AccountingGroup": group.partition("@")[0]}
            yield stand_in(slot.name, {**account, "ConcurrencyLimits": limits})
    if not model_inputs(analysis).is_partial:
        return
    # A dump that was made by hand may lack the dynamic slots too.
    used = defaultdict[str, list[Room]](list)
    names = ("Cpus", "Memory", "GPUs")
    for slot in analysis.slots_in(analysis.claimed_dynamic):
        used[parent_of(slot.name)].append(tuple(map(slot.ad.integer, names)))
    for host, job in analysis.running.items():
        if host not in analysis.number_of or host == parent_of(host):
            used[parent_of(host)].append(tuple(job.ad.integer(f"Request{n}") for n in names))
    for slot in analysis.slots_in(analysis.partitionable):
        rest = tuple(int(slot.in_use(name)) for name in names)
        for size in used[slot.name]:
            rest = tuple(map(sub, rest, size))
        if rest[0] > 0:
            yield stand_in(slot.name, {f"Request{n}": x for n, x in zip(names, rest, strict=True)})
