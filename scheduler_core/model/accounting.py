"""Users and groups, with what the negotiator and the queue say of each."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from scheduler_core.classad import ClassAd
from scheduler_core.model.actions import AccountSetting, Answer, Outcome, SetAccount
from scheduler_core.model.job import Job, JobStatus
from scheduler_core.model.snapshot import Snapshot

#: The negotiator's group of those who are in no other.
NO_GROUP = "<none>"
_LEAST_USAGE = 0.5
_COUNTED = (JobStatus.RUNNING, JobStatus.IDLE, JobStatus.HELD)


@dataclass(frozen=True, slots=True)
class Account:
    #: The record from `condor_userprio`; just the Name for a user whom only the queue knows.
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
        """A user's priority, where lower is better. A group has one that nothing goes by."""
        return None if self.is_group else self.ad.number("Priority")

    @property
    def factor(self) -> float | None:
        return self.ad.number("PriorityFactor") or None

    @property
    def usage(self) -> float | None:
        """Recent usage in cores, as a running average in which the past fades."""
        return setting_of(self.ad, AccountSetting.USAGE)

    @property
    def core_hours(self) -> float | None:
        seconds = self.ad.number("WeightedAccumulatedUsage")
        return None if seconds is None else seconds / 3600

    @property
    def quota(self) -> float | None:
        """A group's quota or a user's ceiling, in cores."""
        limit = self.ad.number("EffectiveQuota" if self.is_group else "Ceiling")
        return limit if limit is not None and limit >= 0 else None


def account_key(name: str) -> str:
    return name.partition("@")[0].lower()


def submitter(job: Job) -> str:
    """The key of the account that a job is charged to."""
    return account_key(job.ad.string("AccountingGroup") or job.owner)


def accounts_of(snapshot: Snapshot) -> list[Account]:
    """Every user and group: the groups first, and each kind by name."""
    ads = {ad.string("Name"): ad for ad in snapshot.users}
    users = [name for name, ad in ads.items() if not ad.flag("IsAccountingGroup")]
    # One name may have a record in each of several domains.
    names = {account_key(name): name for name in users} | {name.lower(): name for name in users}
    statuses: dict[str, Counter[JobStatus]] = defaultdict(Counter)
    cores: dict[str, float] = defaultdict(float)
    for job in snapshot.jobs:
        key, domain = submitter(job), job.ad.string("User").partition("@")[2].lower()
        name = names.get(f"{key}@{domain}") or names.get(key, key)
        status = JobStatus.RUNNING if job.status.is_on_a_slot else job.status
        statuses[name][status] += 1
        if status is JobStatus.RUNNING and job.needs_slot:
            cores[name] += job.ad.number("RequestCpus") or 1
    ads |= {name: ClassAd({"Name": name}) for name in statuses.keys() - ads.keys()}
    groups = [name for name, ad in ads.items() if ad.flag("IsAccountingGroup")]

    accounts = []
    for name, ad in ads.items():
        members = [name]
        if name in groups:
            members = [each for each in statuses if name in _groups_of(each, groups)]
        counts = sum((statuses.get(member, Counter()) for member in members), Counter[JobStatus]())
        used = ad.number("WeightedResourcesUsed")
        used = sum(cores[member] for member in members) if used is None else used
        running, idle, held = (counts[status] for status in _COUNTED)
        accounts.append(Account(ad, running, idle, held, used))
    return sorted(accounts, key=lambda account: (not account.is_group, account.name.lower()))


def _groups_of(user: str, groups: list[str]) -> list[str]:
    key = account_key(user)
    return [group for group in groups if key.startswith(f"{group.lower()}.")] or [NO_GROUP]


def setting_of(ad: ClassAd, setting: AccountSetting) -> float | None:
    """A user's setting, rounded, since the negotiator gives 5000 back as 4999.999999."""
    priority, factor, ceiling = map(ad.number, ("Priority", "PriorityFactor", "Ceiling"))
    match setting:
        case AccountSetting.CEILING:
            return None if ceiling is None or ceiling < 0 else ceiling
        case AccountSetting.FACTOR:
            value = factor
        case AccountSetting.USAGE if "RecentUsage" in ad:
            value = ad.number("RecentUsage")
        case AccountSetting.USAGE:
            value = priority / factor if priority and factor else None
    return None if value is None else float(f"{value:.8g}")


def is_same_value(setting: AccountSetting, one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    # Usage drifts all the time, so it gets a wider tolerance.
    slack = 0.02 if setting is AccountSetting.USAGE else 1e-7
    return math.isclose(one, other, rel_tol=slack, abs_tol=slack)


def ruled_out_for(action: SetAccount, name: str, records: Mapping[str, ClassAd]) -> Answer | None:
    """The outcome and its reason, if the negotiator's records leave `action` nothing to do."""
    if name not in records:
        like = [each for each in records if account_key(each) == account_key(name)]
        like = like or get_close_matches(name, records, 1)
        hint = f"; did you mean {like[0]}?" if like else ""
        return Outcome.NOT_FOUND, f"the negotiator has no record of that name{hint}"
    if records[name].flag("IsAccountingGroup"):
        return Outcome.DENIED, "it is a group, and only users have a record to set"
    is_floored = action.setting is AccountSetting.USAGE and "RecentUsage" not in records[name]
    if is_floored and (action.value or 0) < _LEAST_USAGE:
        return Outcome.DENIED, f"HTCondor keeps usage at {_LEAST_USAGE} or more"
    if setting_of(records[name], action.setting) == action.value:
        return Outcome.UNCHANGED, f"its {action.setting} already has that value"
    return None
