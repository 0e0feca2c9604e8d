"""Concurrency limits, schedds' caps, ceilings and quotas, when they are too small or used up."""

from collections.abc import Iterator
from functools import partial

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Rule, Severity
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.diagnosis.negotiation.prediction import Fate
from scheduler_core.matching.match import Side
from scheduler_core.model import Job
from scheduler_core.model.units import pluralize
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.advertised_slots import AdvertisedSlots
from scheduler_core.negotiator.groups import Group
from scheduler_core.negotiator.pool_model import PoolModel
from scheduler_core.negotiator.requests import JobLimit
from scheduler_core.negotiator.schedds import Schedds

CONCURRENCY_LIMIT = Rule("concurrency-limit", Severity.INFO, "A limit is used up, or too small.")
QUOTA = Rule("quota", Severity.INFO, "Its group is at its quota.", reads=("AcctGroup",))
CEILING = Rule("ceiling", Severity.INFO, "Its user is at their ceiling.")
SCHEDD_CAP = Rule("schedd-cap", Severity.INFO, "Its schedd runs as many jobs as it may.")
FAIR_SHARE = Rule("fair-share", Severity.INFO, "A slot is free, but its user has their share.")
RULES = (CONCURRENCY_LIMIT, QUOTA, CEILING, SCHEDD_CAP)

_IS_PREFERRED = Expr("MY.Rank > 0")
_SET_BY = "(condor_userprio -setceiling)"


def name_of(customer: Customer) -> str:
    return customer.name.partition("@")[0]


def in_weight(analysis: PoolAnalysis, amount: float) -> str:
    """An amount of slot weight, which most pools count in cores."""
    slots = model_inputs(analysis).offers
    weights = analysis.index.column("SlotWeight", slots.visible).groups
    is_cores = all(expr is None or expr.text.lower() == "cpus" for expr in weights)
    return pluralize(round(amount, 1), "core") if is_cores else f"{amount:,.4g} in slot weight"


def too_small(analysis: PoolAnalysis, job: Job, slots: int) -> Iterator[Cause]:
    inputs = model_inputs(analysis)
    for limit, amount in inputs.limits_of(job).items():
        if amount > limit.maximum and limit.schedd is None:
            needs = f"it needs {amount:g} of the concurrency limit {limit.name}"
            yield _about(limit, f"{needs}, and {limit.knob} allows only {limit.maximum:g}")
        elif amount > limit.maximum:
            yield _about(
                limit, f"{limit.knob} is {limit.maximum:g}, so {limit.name} may run no job"
            )
    customer = inputs.customer_of(job)
    if not (customer.ceiling or customer.is_ceiling_temporary):
        yield _no_ceiling(customer)
    group = customer.group
    most = inputs.groups.most_for(group)
    # A group that has a turn, though for nothing, can still preempt where a slot's RANK prefers it.
    if most < 0 or not (
        most or analysis.index.verdicts(_IS_PREFERRED, job.ad, Side.SLOT, slots).true
    ):
        yield from _no_quota(analysis, group)


def _no_ceiling(customer: Customer) -> Cause:
    summary = f"{name_of(customer)} has a ceiling of 0 {_SET_BY}"
    return Cause(CEILING, summary, attributes=("Ceiling",))


def _no_quota(analysis: PoolAnalysis, group: Group) -> Iterator[Cause]:
    # A group's share of nothing is nothing, so the highest such group is the one to blame.
    for each in reversed(group.lineage):
        if (quota := min(each.hard_limit, each.subtree_quota if each is group else 1)) < 1:
            if not each.parent:
                return
            given = f"{each.knob} = {each.configured:g}"
            if not model_inputs(analysis).settings.text(each.knob):
                given = f"{each.knob} is not set"
            size = in_weight(analysis, quota) if quota else "0"
            surplus = "has no surplus to take" if each.accepts_surplus else "takes no surplus"
            summary = f"{_its(each, group)} has a quota of {size} ({given}), and {surplus}"
            yield Cause(QUOTA, summary, attributes=("AccountingGroup", each.knob))
            return


def _its(group: Group, own: Group) -> str:
    return f"its {'group' if group is own else 'parent group'} {group.name}"


def _about(limit: JobLimit, summary: str) -> Cause:
    if limit.schedd is None:
        return Cause(CONCURRENCY_LIMIT, summary, attributes=("ConcurrencyLimits", limit.knob))
    return Cause(SCHEDD_CAP, summary, attributes=(limit.knob,))


def used_up(analysis: PoolAnalysis, now: PoolModel, fate: Fate) -> Iterator[Cause]:
    """What binds once the jobs that can start have started."""
    later, customer = fate.run.pool, fate.request.submitter.customer
    for limit, amount in fate.request.limits.items():
        used, will_use = (pool.limits_in_use.get(limit, 0) for pool in (now, later))
        if will_use + amount <= limit.maximum:
            continue
        is_now, allows = used + amount > limit.maximum, f"{limit.knob} allows {limit.maximum:g}"
        if limit.schedd is not None:
            running = f"is running {pluralize(used, 'job')}"
            running = running if is_now else f"will be running {pluralize(will_use, 'job')}"
            yield _about(limit, f"{limit.name} {running}, where {allows}")
        else:
            held = (
                f"is used up: running jobs hold {used:g}"
                if is_now
                else f"will be used up: jobs will hold {will_use:g}"
            )
            yield _about(
                limit,
                f"the concurrency limit {limit.name} {held} of {limit.maximum:g} ({limit.knob})",
            )
    yield from _not_offered(analysis, fate)
    yield from _at_ceiling(analysis, now, later, customer)
    if not customer.group.autoregroups:
        yield from _at_quota(analysis, now, later, customer.group)


def _not_offered(analysis: PoolAnalysis, fate: Fate) -> Iterator[Cause]:
    request, later = fate.request, fate.run.pool
    make = partial(Schedds, AdvertisedSlots(later), later.usage, later.limits_in_use, later.started)
    schedds = analysis.cached(("schedds", fate.run), make)
    submitter, cap = request.submitter, request.cap_of_schedd
    offer = partial(schedds.offer, submitter, later.limits_in_use)
    is_offered = analysis.cached((submitter, fate.run), offer)
    if cap and is_offered and not is_offered(request.places[fate.place]):
        spare = pluralize(cap.maximum - later.limits_in_use.get(cap, 0), "job")
        yield _about(
            cap,
            f"its schedd offers the negotiator only {name_of(submitter.customer)}'s first {spare}, "
            f"as many as {cap.knob} ({cap.maximum:g}) leaves room for",
        )


def _at_ceiling(
    analysis: PoolAnalysis, now: PoolModel, later: PoolModel, customer: Customer
) -> Iterator[Cause]:
    used, will_use = (pool.usage.get(customer, 0) for pool in (now, later))
    left, who = customer.ceiling - will_use, name_of(customer)
    if left > 0 and left >= later.least_weight:
        return
    ceiling = f"ceiling of {in_weight(analysis, customer.ceiling)} {_SET_BY}"
    if left > 0:
        least = in_weight(analysis, later.least_weight)
        part = f"what is left of {who}'s" if will_use else f"{who}'s"
        summary = (
            f"{part} {ceiling} is below the smallest slot in the pool, of {least}, "
            "so the negotiator skips them"
        )
    elif not customer.ceiling:
        summary = _no_ceiling(customer).summary
    else:
        is_now = used >= customer.ceiling
        summary = f"{who} {'is' if is_now else 'will be'} at their {ceiling}"
        summary += f", using {used:g}" * (used > customer.ceiling)
    detail = "That ends once a smaller slot exists, such as one cut for another user's job."
    yield Cause(CEILING, summary, detail * (left > 0), attributes=("Ceiling",))


def _at_quota(
    analysis: PoolAnalysis, now: PoolModel, later: PoolModel, own: Group
) -> Iterator[Cause]:
    for group in own.lineage:
        used, will_use = (group.subtree_total(pool.group_usage) for pool in (now, later))
        # The negotiator drops the fraction of a quota.
        if will_use + 1 > group.hard_limit:
            state = "is" if used + 1 > group.hard_limit else "will be"
            quota = f"{in_weight(analysis, group.hard_limit)} ({group.knob})"
            name = group.name if group is own else _its(group, own)
            where = "over" if used >= group.hard_limit + 1 else "at"
            summary = f"{name} {state} {where} its quota of {quota}"
            detail = f"It uses {in_weight(analysis, used)} now, and takes no surplus."
            yield Cause(QUOTA, summary, detail, attributes=("AccountingGroup", group.knob))


def has_its_share(analysis: PoolAnalysis, pool: PoolModel, customer: Customer) -> Cause:
    group = customer.group
    if not pool.groups.root.children:
        used = in_weight(analysis, pool.usage.get(customer, 0))
        summary = f"a slot is free, but {name_of(customer)} has their fair share, with {used}"
        return Cause(FAIR_SHARE, summary, attributes=("User",))
    used, quota = (in_weight(analysis, n) for n in (pool.group_usage.get(group, 0), group.quota))
    who = f"{group.name} has its" if group.parent else "jobs in no group have their"
    knob = group.knob or "GROUP_NAMES"
    summary = f"a slot is free, but {who} share, with {used} in use and a quota of {quota} ({knob})"
    return Cause(FAIR_SHARE, summary, attributes=("AccountingGroup", knob))
