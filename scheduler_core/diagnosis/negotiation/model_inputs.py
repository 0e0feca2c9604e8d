"""A snapshot as the model of the negotiator takes it. Each part is made when it is first read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from scheduler_core.classad import ClassAd, Expr, holds
from scheduler_core.classad.bulk_lookup import strings_across
from scheduler_core.classad.references import ANYTHING, SCOPES, names_in_text
from scheduler_core.diagnosis.analysis.evaluation import within_budget
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.schedd_rules import ScheddRules, schedd_of
from scheduler_core.matching.match import Side
from scheduler_core.matching.signature import group_by_signature
from scheduler_core.matching.slot_sets import bits_of, members
from scheduler_core.model import Job
from scheduler_core.model.accounting import NO_GROUP
from scheduler_core.model.job import Universe
from scheduler_core.model.slot import parent_of
from scheduler_core.negotiator.accounts import Accountant, Customer
from scheduler_core.negotiator.groups import GroupTree
from scheduler_core.negotiator.leftovers import Leftovers
from scheduler_core.negotiator.offers import SlotOffers, weight_of_request
from scheduler_core.negotiator.pool_model import PoolModel
from scheduler_core.negotiator.requests import (
    JobLimit,
    ResourceRequest,
    SubmitterQueue,
    concurrency_limits,
    in_order,
)
from scheduler_core.negotiator.settings import NegotiatorSettings
from scheduler_core.support.cancel import cancellable

#: Besides what expressions read, what tells one request from another.
REQUEST_ATTRIBUTES = (
    "Requirements", "Rank", "Owner", "User", "AccountingGroup", "ConcurrencyLimits", "JobUniverse",
    "JobCoolDownExpiration", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs",
    "ProjectName",
)  # fmt: skip
_KNOBS_THAT_READ_JOBS = (
    "NEGOTIATOR_JOB_CONSTRAINT", "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK",
    "PREEMPTION_REQUIREMENTS", "START_VANILLA_UNIVERSE",
)  # fmt: skip
_LARGEST_POOL = 1e15
_NO_JOB = ClassAd()


class ModelInputs:
    def __init__(self, analysis: PoolAnalysis) -> None:
        self._analysis, self._snapshot = analysis, analysis.snapshot
        knobs = self._snapshot.settings
        groups = {} if "GROUP_NAMES" in knobs else _groups_as_knobs(self._snapshot.users)
        self.knobs = {**groups, **knobs}
        self.settings = NegotiatorSettings(self.knobs)
        self.schedds = ScheddRules(analysis)
        #: Whether the negotiator's configuration was read, so that a missing knob is unset.
        self.has_settings = "NEGOTIATOR_INTERVAL" in knobs
        #: A dump made by hand has no word of the negotiator, and may hold only some slots.
        self.is_partial = self._snapshot.negotiators is None

    @cached_property
    def _as_advertised(self) -> SlotOffers:
        analysis = self._analysis
        visible = self._passing("NEGOTIATOR_SLOT_CONSTRAINT", analysis.index.everything)
        return SlotOffers(analysis.index, self.settings, visible, analysis.free)

    @cached_property
    def _just_started(self) -> list[tuple[Job, int]]:
        """The jobs that slots' ads are too old to show, each with its slot or that one's parent."""
        analysis, found = self._analysis, []
        for name, job in analysis.running.items() if not self.is_partial else ():
            number = analysis.number_of.get(name, analysis.number_of.get(parent_of(name)))
            if number is not None and self._as_advertised.free >> number & 1:
                heard = analysis.slots[number].ad.integer("LastHeardFrom")
                if heard <= job.ad.integer("JobCurrentStartDate"):
                    found.append((job, number))
        return found

    @cached_property
    def offers(self) -> SlotOffers:
        analysis, taken, leftovers = self._analysis, 0, dict[int, Leftovers]()
        for job, number in self._just_started:
            taken |= 1 << number
            if (slot := analysis.slots[number]).is_partitionable:
                before = leftovers.get(number) or Leftovers.of(slot.ad, self._snapshot.context)
                leftovers[number] = before.after(job.ad, 1, is_matched=True)
        return self._as_advertised.after(taken, leftovers) if taken else self._as_advertised

    def _passing(self, knob: str, slots: int) -> int:
        test = self.settings.expr(knob)
        return (
            self._analysis.index.verdicts(test, _NO_JOB, Side.SLOT, slots).true if test else slots
        )

    @cached_property
    def pool_size(self) -> float:
        counted = self._passing("NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT", self.offers.visible)
        size = self._as_advertised.weight(counted)
        if self.is_partial:  # It may lack the dynamic slots.
            slots = self._analysis.slots_in(counted & self._analysis.parent_slots)
            size = max(size, sum(slot.total("Cpus") for slot in slots))
        return min(max(1, size), _LARGEST_POOL)

    @cached_property
    def groups(self) -> GroupTree:
        return GroupTree(self.settings, self.pool_size)

    @cached_property
    def _accountant(self) -> Accountant:
        return Accountant(self.settings, self.groups, self._snapshot.users, self._snapshot.now)

    def customer_of(self, job: Job) -> Customer:
        domain = job.ad.string("User").partition("@")[2]
        name = job.ad.string("AccountingGroup") or job.owner
        return self._accountant.customer(f"{name}@{domain}" if domain else name)

    def limits_of(self, job: Job) -> dict[JobLimit, float]:
        own = concurrency_limits(job.ad.string("ConcurrencyLimits"), self.settings)
        return own | dict.fromkeys(self.schedds.caps_on(job), 1)

    def hiding_knob(self, job: Job) -> str:
        """The constraint that keeps the job from the negotiator, if any."""
        for knob in ("NEGOTIATOR_JOB_CONSTRAINT", "NEGOTIATOR_SUBMITTER_CONSTRAINT"):
            if test := self.settings.expr(knob):
                ad = job.ad if "JOB" in knob else self.submitter_ad(job)
                if not within_budget(holds, test, ad, None, self._snapshot.context):
                    return knob
        return ""

    def submitter_ad(self, job: Job) -> ClassAd:
        """The part of a submitter's ad that follows from its job."""
        schedd = schedd_of(self._analysis, job)
        host = schedd.rpartition("@")[2]
        return ClassAd({"Name": self.customer_of(job).name, "ScheddName": schedd, "Machine": host})

    @cached_property
    def claims(self) -> dict[Customer, int]:
        claimed = self.offers.visible & (
            self._analysis.in_state("Claimed") | self._analysis.in_state("Preempting")
        )
        numbers = members(claimed)
        ads = [self._analysis.slots[number].ad for number in numbers]
        names = strings_across(ads, "AccountingGroup"), strings_across(ads, "RemoteUser")
        by_name = defaultdict[str, list[int]](list)
        for number, group, user in zip(numbers, *names, strict=True):
            by_name[group or user].append(number)
        claims = defaultdict[Customer, int](int)
        for name, slots in by_name.items():
            claims[self._accountant.customer(name)] |= bits_of(slots)
        return dict(claims)

    @cached_property
    def usage(self) -> dict[Customer, float]:
        """By the slots, as the negotiator's own count is a cycle old."""
        usage = {customer: self.offers.weight(slots) for customer, slots in self.claims.items()}
        for job, _ in self._just_started:
            customer = self.customer_of(job)
            usage[customer] = usage.get(customer, 0) + weight_of_request(self.settings, job.ad)
        # Groups come last, and are charged only for what their users are not.
        for ad in sorted(self._snapshot.users if self.is_partial else (), key=_is_group):
            name = ad.string("Name")
            customer = self._accountant.customer(f"{name}.*" if _is_group(ad) else name)
            known = (w for c, w in usage.items() if _is_group(ad) and c.group is customer.group)
            counted = (ad.number("WeightedResourcesUsed") or 0) - sum(known)
            usage[customer] = max(usage.get(customer, 0), counted)
        return {customer: weight for customer, weight in usage.items() if weight > 0}

    @cached_property
    def limits_in_use(self) -> dict[JobLimit, float]:
        def tally(ads: list[ClassAd]) -> Counter[JobLimit]:
            used = Counter[JobLimit]()
            for listed, count in Counter(strings_across(ads, "ConcurrencyLimits")).items():
                amounts = concurrency_limits(listed, self.settings)
                used.update({limit: amount * count for limit, amount in amounts.items()})
            return used

        analysis = self._analysis
        used = tally([slot.ad for slot in analysis.slots_in(sum(self.claims.values()))])
        used += tally([job.ad for job, _ in self._just_started])
        if self.is_partial:
            used |= tally([job.ad for job in analysis.running.values()])
        return {**used, **self.schedds.caps_in_use}

    @cached_property
    def preemptable(self) -> int:
        analysis, settings = self._analysis, self.settings
        if not settings.flag("NEGOTIATOR_CONSIDER_PREEMPTION"):
            return 0
        claimed = self.offers.visible & analysis.in_state("Claimed") & ~analysis.unavailable
        claimed &= ~analysis.partitionable
        policy = settings.expr("PREEMPTION_REQUIREMENTS")
        if policy and policy.literal is False:
            ranks = analysis.index.column("Rank", claimed).groups.items()
            claimed &= sum(slots for expr, slots in ranks if expr and expr.literal is None)
        retiring = Expr("RetirementTimeRemaining > 0")
        return claimed & ~analysis.index.verdicts(retiring, _NO_JOB, Side.SLOT, claimed).true

    def pool_model(self, idle: Iterable[Job]) -> PoolModel:
        """The model, with these whole jobs as the queue."""
        submitters: dict[tuple[Customer, str], SubmitterQueue] = {}
        for jobs in self._like_jobs(idle):
            job, customer = jobs[0], self.customer_of(jobs[0])
            submitter = submitters.setdefault(
                (customer, job.id.schedd), SubmitterQueue(customer, job.id.schedd)
            )
            if is_negotiated(job):
                submitter.requests.append(self._request(submitter, jobs))
        usage, now, half_life = self.usage, self._snapshot.now, self.settings.half_life
        customers = (*usage, *self.claims, *(customer for customer, _ in submitters))
        return PoolModel(
            settings=self.settings,
            groups=self.groups,
            pool_size=self.pool_size,
            offers=self.offers,
            partitionable=self._analysis.partitionable,
            claims=self.claims,
            preemptable=self.preemptable,
            submitters=list(submitters.values()),
            priorities={c: c.priority(usage.get(c, 0), now, half_life) for c in customers},
            usage=usage,
            limits_in_use=self.limits_in_use,
        )

    def _request(self, submitter: SubmitterQueue, like_jobs: list[Job]) -> ResourceRequest:
        job, rules = like_jobs[0], self.schedds
        is_runnable = not (rules.cool_down(job) or rules.is_curbed(job))
        return ResourceRequest(
            submitter,
            *in_order(like_jobs),
            ad=rules.as_offered(job),
            weight=weight_of_request(self.settings, job.ad),
            limits=self.limits_of(job),
            is_runnable=is_runnable,
            is_offered=is_runnable and not self.hiding_knob(job),
        )

    @cached_property
    def significant_names(self) -> frozenset[str]:
        """In lower case, what a match or a policy may read of any job."""
        roots = {"requirements", "start", "rank", *policy_names(self._snapshot.settings)}
        names = self._analysis.index.names_reached(roots)
        # WithinResourceLimits may name GlobalJobId, but reads it only of a job with shared files.
        names.update(map(str.lower, REQUEST_ATTRIBUTES))
        return frozenset(names - SCOPES - {ANYTHING, "globaljobid"})

    def _like_jobs(self, jobs: Iterable[Job]) -> Iterator[list[Job]]:
        """The jobs as a schedd would put them into autoclusters."""
        return (group for _, group in group_by_signature(cancellable(jobs), self.significant_names))


def model_inputs(analysis: PoolAnalysis) -> ModelInputs:
    return analysis.cached("model inputs", lambda: ModelInputs(analysis))


def is_negotiated(job: Job) -> bool:
    """A dedicated scheduler, which is not modelled, finds the slots of a parallel job."""
    return job.needs_slot and job.ad.integer("JobUniverse") != Universe.PARALLEL


def policy_names(settings: Mapping[str, str]) -> set[str]:
    """The lower-case names that the negotiator's and the schedds' policies may read of a job."""
    texts = (text for knob, text in settings.items() if knob.startswith(_KNOBS_THAT_READ_JOBS))
    return set[str]().union(*map(names_in_text, texts)) - SCOPES - {ANYTHING}


def _is_group(record: ClassAd) -> bool:
    return record.flag("IsAccountingGroup")


def _groups_as_knobs(users: Iterable[ClassAd]) -> Mapping[str, str]:
    """The groups' records tell their quotas, where the configuration was not saved."""
    groups = {ad.string("Name").upper(): ad for ad in users if _is_group(ad)}
    groups.pop(NO_GROUP.upper(), None)
    knobs = {"GROUP_NAMES": " ".join(ad.string("Name") for ad in groups.values())}
    for name, ad in groups.items():
        knobs[f"GROUP_QUOTA_{name}"] = str(
            ad.number("SubtreeQuota") or ad.number("EffectiveQuota") or 0
        )
        if ad.string("SurplusPolicy", "no") != "no":
            knobs[f"GROUP_ACCEPT_SURPLUS_{name}"] = "true"
    return knobs
