"""Users and groups, with what the negotiator and the queue say of each."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from scheduler_core.classad import ClassAd
from scheduler_core.model.actions import AccountAction, AccountSetting, Answer, CancelLease, Outcome
from scheduler_core.model.job import Job, JobStatus
from scheduler_core.model.snapshot import Snapshot
from scheduler_core.model.units import LAST_DATE
from scheduler_core.model.user_records import UserRecord, release_of

#: The negotiator's group of those who are in no other.
NO_GROUP = "<none>"
_LEAST_USAGE = 0.5
_COUNTED = (JobStatus.RUNNING, JobStatus.IDLE, JobStatus.HELD)
#: For each setting that can be temporary: its attribute, and the release that brought that.
_LEASES = {
    AccountSetting.FACTOR: ("PriorityFactor", (25, 12)),
    AccountSetting.CEILING: ("Ceiling", (25, 11)),
    AccountSetting.FLOOR: ("Floor", (25, 12)),
}


@dataclass(frozen=True, slots=True)
class Account:
    #: The record from `condor_userprio`; just the Name for a user whom only the queue knows.
    ad: ClassAd
    running: int
    idle: int
    held: int
    #: The cores in use, and those together with what idle jobs ask for. A group's take in its
    #: subgroups'.
    cores: float
    demand: float = 0
    #: The name of the group that it lies in, if any.
    group: str | None = None
    #: Whose jobs are charged to a user's account, as `NAME` or `NAME@DOMAIN`.
    owners: tuple[str, ...] = ()
    #: The schedds' records of those owners, as far as they are known.
    records: tuple[UserRecord, ...] = ()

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
        if self.is_group and self.name != NO_GROUP:
            limit = self.ad.number("SubtreeQuota") or limit
        return limit if limit is not None and limit >= 0 else None

    @property
    def floor(self) -> float | None:
        return setting_of(self.ad, AccountSetting.FLOOR) or None

    @property
    def is_disabled(self) -> bool | None:
        """Whether some schedd refuses the user's submissions; None with no record to tell by."""
        return any(record.is_disabled for record in self.records) if self.records else None

    @property
    def disable_reason(self) -> str | None:
        return next(filter(None, (record.reason for record in self.records)), None)

    @property
    def cap(self) -> int | None:
        """The lowest cap on running jobs that a schedd enforces."""
        caps = (record.cap for record in self.records if record.is_cap_enforced)
        return min((cap for cap in caps if cap is not None), default=None)


@dataclass(slots=True)
class _AccountJobs:
    """The jobs of one account."""

    jobs: Counter[JobStatus] = field(default_factory=Counter)
    cores: dict[JobStatus, float] = field(default_factory=lambda: defaultdict(float))
    owners: set[str] = field(default_factory=set)


def account_key(name: str) -> str:
    return name.partition("@")[0].lower()


def submitter(job: Job) -> str:
    """The key of the account that a job is charged to."""
    return account_key(job.ad.string("AccountingGroup") or job.owner)


def accounts_of(snapshot: Snapshot, records: Iterable[UserRecord] = ()) -> list[Account]:
    """Every user and group: the groups first, and each kind by name."""
    ads = {ad.string("Name"): ad for ad in snapshot.users}
    groups = {name.lower(): name for name, ad in ads.items() if ad.flag("IsAccountingGroup")}
    tallies = _tallies(snapshot.jobs, [name for name in ads if name.lower() not in groups])
    records_by_name = defaultdict[str, list[UserRecord]](list)
    for record in records:
        for spelling in record.spellings:
            records_by_name[spelling].append(record)

    def account_of_user(name: str) -> Account:
        ad, tally = ads.get(name) or ClassAd({"Name": name}), tallies[name]
        group = _group_above(name, groups) or groups.get(NO_GROUP)
        own_name = name[len(group) + 1 :] if group and group != NO_GROUP else name
        owners = tuple(sorted(tally.owners)) or (own_name,)
        known = tuple(record for owner in owners for record in records_by_name.get(owner, ()))
        used = ad.number("WeightedResourcesUsed")
        used = tally.cores[JobStatus.RUNNING] if used is None else used
        demand = max(used, tally.cores[JobStatus.RUNNING]) + tally.cores[JobStatus.IDLE]
        running, idle, held = (tally.jobs[status] for status in _COUNTED)
        return Account(ad, running, idle, held, used, demand, group, owners, known)

    users = [account_of_user(name) for name in {*ads, *tallies} - {*groups.values()}]
    # A user who is disabled or capped is listed, even with no job and no priority.
    listed = {record.user for account in users for record in account.records}
    barred = (r for each in records_by_name.values() for r in each if r.is_restricted)
    users += map(account_of_user, {record.user for record in barred} - listed)

    members = defaultdict[str | None, list[Account]](list)
    for account in users:
        members[account.group].append(account)
    for name in sorted(groups.values(), key=len, reverse=True):  # Subgroups come first.
        parent = _group_above(name, groups)
        members[parent].append(_account_of_group(ads[name], parent, members[name]))
    accounts = (account for each in members.values() for account in each)
    return sorted(accounts, key=lambda it: (not it.is_group, it.name.lower(), it.name))


def _tallies(jobs: Iterable[Job], users: Sequence[str]) -> defaultdict[str, _AccountJobs]:
    # One name may have a record in each of several domains.
    names = {account_key(name): name for name in users} | {name.lower(): name for name in users}
    tallies = defaultdict[str, _AccountJobs](_AccountJobs)
    for job in jobs:
        key, user, status = submitter(job), job.ad.string("User"), job.status
        tally = tallies[names.get(f"{key}@{user.partition('@')[2].lower()}") or names.get(key, key)]
        status = JobStatus.RUNNING if status.is_on_a_slot else status
        tally.jobs[status] += 1
        tally.owners.add(user or job.owner)
        if status is not JobStatus.HELD and job.needs_slot:
            tally.cores[status] += job.ad.number("RequestCpus") or 1
    return tallies


def _group_above(name: str, groups: Mapping[str, str]) -> str | None:
    """The deepest group that a user or a group lies in. `groups` are by lower-case name."""
    key = account_key(name)
    while (key := key.rpartition(".")[0]) and key not in groups:
        pass
    return groups.get(key)


def _account_of_group(ad: ClassAd, parent: str | None, members: Sequence[Account]) -> Account:
    """The negotiator's figures for a group leave out its subgroups, but cover every schedd."""
    users = [each for each in members if not each.is_group]
    subgroups = [each for each in members if each.is_group]
    used = ad.number("WeightedResourcesUsed")
    used = sum(each.cores for each in users) if used is None else used
    demand = max(used, ad.number("Requested") or 0, sum(each.demand for each in users))
    return Account(
        ad,
        running=sum(each.running for each in members),
        idle=sum(each.idle for each in members),
        held=sum(each.held for each in members),
        cores=used + sum(each.cores for each in subgroups),
        demand=demand + sum(each.demand for each in subgroups),
        group=parent,
    )


def setting_of(ad: ClassAd, setting: AccountSetting) -> float | None:
    """A user's setting, rounded, since the negotiator gives 5000 back as 4999.999999."""
    priority, factor, ceiling = map(ad.number, ("Priority", "PriorityFactor", "Ceiling"))
    match setting:
        case AccountSetting.CEILING:
            return None if ceiling is None or ceiling < 0 else ceiling
        case AccountSetting.FLOOR:
            return ad.number("Floor") or 0
        case AccountSetting.FACTOR:
            value = factor
        case AccountSetting.USAGE if "RecentUsage" in ad:
            value = ad.number("RecentUsage")
        case AccountSetting.USAGE:
            value = priority / factor if priority and factor else None
    return None if value is None else float(f"{value:.8g}")


def lease_end_of(ad: ClassAd, setting: AccountSetting) -> int:
    """When a temporary value ends, or else 0. One that is past lasts until the next cycle."""
    end = ad.integer(f"{_LEASES[setting][0]}LeaseExpiration") if setting in _LEASES else 0
    return end if 0 < end < LAST_DATE else 0


def setting_after_lease(ad: ClassAd, setting: AccountSetting) -> float | None:
    """The value that returns when a temporary one ends."""
    attribute = _LEASES[setting][0]
    return setting_of(ClassAd({attribute: ad.number(f"{attribute}PreLeaseValue") or 0}), setting)


def is_same_value(setting: AccountSetting, one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    # Usage drifts all the time, so it gets a wider tolerance.
    slack = 0.02 if setting is AccountSetting.USAGE else 1e-7
    return math.isclose(one, other, rel_tol=slack, abs_tol=slack)


def ruled_out_for(
    action: AccountAction, name: str, records: Mapping[str, ClassAd], negotiators: Iterable[ClassAd]
) -> Answer | None:
    """The outcome and its reason, if the negotiator's records or its release rule `action` out."""
    if name not in records:
        key = account_key(name)
        like = [each for each in records if account_key(each) == key]
        like = like or [each for each in records if account_key(each).endswith(f".{key}")]
        like = like or get_close_matches(name, records, 1)
        hint = f"; did you mean {like[0]}?" if like else ""
        return Outcome.NOT_FOUND, f"the negotiator has no record of that name{hint}"
    if records[name].flag("IsAccountingGroup"):
        return Outcome.DENIED, "it is a group, and only users have a record to set"
    setting, is_leased = action.setting, lease_end_of(records[name], action.setting)
    if isinstance(action, CancelLease):
        return None if is_leased else (Outcome.UNCHANGED, f"it has no temporary {setting}")
    if action.seconds and is_leased:
        return Outcome.WRONG_STATE, f"it has a temporary {setting} already, so cancel that first"
    for release in filter(None, map(release_of, negotiators)) if action.seconds else ():
        if release < (first := _LEASES[setting][1]):
            needed, found = (".".join(map(str, each)) for each in (first, release))
            problem = f"a temporary {setting} needs HTCondor {needed}"
            return Outcome.DENIED, f"{problem}, and the negotiator is {found}"
    is_floored = action.setting is AccountSetting.USAGE and "RecentUsage" not in records[name]
    if is_floored and (action.value or 0) < _LEAST_USAGE:
        return Outcome.DENIED, f"HTCondor keeps usage at {_LEAST_USAGE} or more"
    if setting_of(records[name], action.setting) == action.value:
        return Outcome.UNCHANGED, f"its {action.setting} already has that value"
    return None
