"""Each concurrency limit's use and maximum, and whose jobs hold it or wait for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from scheduler_core.model import Job, JobStatus, Snapshot
from scheduler_core.model.needs import SLOT_KINDS
from scheduler_core.model.slot import parent_of
from scheduler_core.negotiator.requests import JobLimit, concurrency_limits
from scheduler_core.negotiator.settings import STOCK, NegotiatorSettings
from scheduler_core.policy.ec2_access import DEFAULT_MOST_INSTANCES, EC2

#: A slot holds the limits of its claim, and of the claim that is preempting that one.
_CLAIMS = (("ConcurrencyLimits", "RemoteUser"), ("PreemptingConcurrencyLimits", "PreemptingUser"))
#: What `limits_in` reads of the pool, and of each job.
NEEDS = SLOT_KINDS.reading(sum(_CLAIMS, ())).only("settings", "negotiators")
JOB_ATTRIBUTES = (
    "ConcurrencyLimits", "JobStatus", "JobUniverse", "Owner", "User", "RemoteHost",
    "GlobalJobId", "GridResource",
)  # fmt: skip
#: HTCondor's own knobs that only look like a concurrency limit's.
_NOT_LIMITS = ("ARC_GAHP_COMMAND", "CGROUP_LOW_MEMORY", "DETECTED_CPUS", "EC2_GAHP_RATE")


@dataclass
class LimitShare:
    """What one user's jobs hold of a limit, or ask for."""

    user: str
    amount: float = 0
    #: A job's id, or the slot's name where a claim has no job.
    jobs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LimitUse:
    name: str
    used: float
    #: The maximum and the knob that gives it; both None if the configuration was not read.
    maximum: float | None
    knob: str | None
    #: The idle jobs that need the limit, and those of them that need more than is left.
    idle: int
    blocked: int
    #: The largest share first. Those who wait are the owners of the idle jobs.
    holders: list[LimitShare]
    waiting: list[LimitShare]

    @property
    def is_unlimited(self) -> bool:
        return self.maximum == float(STOCK["CONCURRENCY_LIMIT_DEFAULT"])


#: A user, a job, and its list of limits or its amount of one.
_Listed = tuple[str, str, str]
_Amount = tuple[str, str, float]


def limits_in(
    snapshot: Snapshot, jobs: Iterable[Job], *, is_embedded: bool = False
) -> list[LimitUse]:
    """The limits that are configured, held or asked for, by name."""
    implied = {f"{EC2.upper()}_LIMIT": str(DEFAULT_MOST_INSTANCES)} if is_embedded else {}
    settings = NegotiatorSettings({**implied, **snapshot.settings})
    amounts_of = cache(lambda listed: concurrency_limits(listed, settings))

    def by_limit(entries: Iterable[_Listed]) -> dict[JobLimit, list[_Amount]]:
        found = defaultdict[JobLimit, list[_Amount]](list)
        for user, job, listed in entries:
            for limit, amount in amounts_of(listed).items():
                found[limit].append((user, job, amount))
        return found

    counted = [(job, listed) for job in jobs if (listed := _limits_of(job, is_embedded))]
    held = by_limit(_holders(snapshot, counted))
    asked = by_limit(_entry(*each) for each in counted if each[0].status is JobStatus.IDLE)
    names = (knob.removesuffix("_LIMIT") for knob in snapshot.settings if knob.endswith("_LIMIT"))
    configured = amounts_of(" ".join(name for name in names if name not in _NOT_LIMITS))
    # Only once the negotiator's configuration was read is a missing knob known to be unset.
    has_settings = "NEGOTIATOR_INTERVAL" in snapshot.settings

    def use_of(limit: JobLimit) -> LimitUse:
        used = sum(amount for *_, amount in held[limit])
        is_known = has_settings or limit.knob.upper() in snapshot.settings
        return LimitUse(
            limit.name,
            used,
            maximum=limit.maximum if is_known else None,
            knob=limit.knob if is_known else None,
            idle=len(asked[limit]),
            blocked=sum(used + amount > limit.maximum for *_, amount in asked[limit]),
            holders=_shares(held[limit]),
            waiting=_shares(asked[limit]),
        )

    return [use_of(limit) for limit in sorted({*configured, *held, *asked})]


def _limits_of(job: Job, is_embedded: bool) -> str:
    """HTCondor counts only the jobs that it negotiates for, and an embedded pool counts all."""
    listed = job.ad.string("ConcurrencyLimits")
    if not is_embedded:
        return listed if listed and job.needs_slot else ""
    is_instance = job.ad.string("GridResource").lower().startswith(EC2)
    return f"{EC2}, {listed}" if is_instance else listed


def _entry(job: Job, listed: str) -> _Listed:
    return job.ad.string("User") or job.owner, str(job.id), listed


def _holders(snapshot: Snapshot, jobs: list[tuple[Job, str]]) -> Iterator[_Listed]:
    """By the slots, as the negotiator counts, so that other schedds' jobs count too."""
    running = [each for each in jobs if each[0].status.is_on_a_slot]
    ids = {job.ad.string("GlobalJobId"): str(job.id) for job, _ in running}
    # The slots, and their jobs, that have been counted.
    counted = set[str]()
    for slot in snapshot.slots:
        for limits, user in _CLAIMS:
            if listed := slot.ad.string(limits):
                global_id = slot.ad.string("GlobalJobId")
                counted.update(filter(None, (slot.name, global_id)))
                job = global_id and ids.get(global_id, global_id.rpartition("#")[0])
                yield slot.ad.string(user), job or slot.name, listed

    def is_yet_to_show(host: str) -> bool:
        slot = snapshot.slot_by_name.get(host) or snapshot.slot_by_name.get(parent_of(host))
        return slot is not None and (slot.is_partitionable or not slot.is_claimed)

    # The slots of an embedded pool, or of a dump made by hand, may not say what their jobs hold.
    is_partial = snapshot.negotiators is None
    for each, listed in running:
        host = each.ad.string("RemoteHost")
        is_new = counted.isdisjoint((host, each.ad.string("GlobalJobId")))
        if is_new and (is_partial or is_yet_to_show(host)):
            yield _entry(each, listed)


def _shares(amounts: Iterable[_Amount]) -> list[LimitShare]:
    shares: dict[str, LimitShare] = {}
    for user, job, amount in amounts:
        share = shares.setdefault(user, LimitShare(user))
        share.amount += amount
        share.jobs.append(job)
    return sorted(shares.values(), key=lambda share: (-share.amount, share.user))
