"""Users and groups, with what the negotiator and the queue say of each."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.model.job import Job, JobStatus
from scheduler_core.model.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Account:
    #: As `condor_userprio` gives it. For a user whom only the queue knows, just the Name.
    ad: ClassAd
    running: int
    idle: int
    held: int
    cores: float

    @property
    def name(self) -> str:
        return self.ad.string("Name")

    @property
    def is_group(self) -> bool:
        return self.ad.flag("IsAccountingGroup")

    @property
    def priority(self) -> float | None:
        """Lower is better."""
        return self.ad.number("Priority")

    @property
    def factor(self) -> float | None:
        return self.ad.number("PriorityFactor")

    @property
    def quota(self) -> float | None:
        """In cores: a group's quota, or a user's ceiling."""
        limit = self.ad.number("EffectiveQuota" if self.is_group else "Ceiling")
        return limit if limit is not None and limit > 0 else None


def account_key(name: str) -> str:
    return name.partition("@")[0].lower()


def submitter(job: Job) -> str:
    """The key of the account that a job is charged to."""
    return account_key(job.ad.string("AccountingGroup") or job.owner)


def accounts_of(snapshot: Snapshot) -> list[Account]:
    """Groups first, then by name."""
    ads = {account_key(ad.string("Name")): ad for ad in snapshot.users}
    statuses: dict[str, Counter[JobStatus]] = defaultdict(Counter)
    cores: dict[str, float] = defaultdict(float)
    for job in snapshot.jobs:
        key, status = submitter(job), job.status
        status = JobStatus.RUNNING if status.is_on_a_slot else status
        statuses[key][status] += 1
        if status is JobStatus.RUNNING and job.needs_slot:
            cores[key] += job.ad.number("RequestCpus") or 1
    ads |= {key: ClassAd({"Name": key}) for key in statuses.keys() - ads.keys()}

    accounts = []
    for key, ad in ads.items():
        is_group = ad.flag("IsAccountingGroup")
        members = [each for each in statuses if each.startswith(f"{key}.")] if is_group else [key]
        counts = sum((statuses.get(member, Counter()) for member in members), Counter[JobStatus]())
        used = ad.number("WeightedResourcesUsed")
        used = sum(cores[member] for member in members) if used is None else used
        accounts.append(
            Account(
                ad, counts[JobStatus.RUNNING], counts[JobStatus.IDLE], counts[JobStatus.HELD], used
            )
        )
    return sorted(accounts, key=lambda account: (not account.is_group, account.name.lower()))
