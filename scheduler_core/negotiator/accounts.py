"""The negotiator's accountant: each user's priority, floor, ceiling and group."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from scheduler_core.classad import ClassAd
from scheduler_core.model.accounting import account_key
from scheduler_core.negotiator.groups import Group, GroupTree
from scheduler_core.negotiator.settings import NegotiatorSettings

_LEAST_USAGE, _LARGEST = 0.5, 1e30


@dataclass(frozen=True, eq=False)
class Customer:
    """Whoever a slot is charged to: a user, or a user within a group."""

    name: str
    group: Group
    factor: float
    #: A running average of the slot weight in use, and the time that it is right for.
    recent_usage: float
    as_of: float
    floor: float
    ceiling: float
    is_ceiling_temporary: bool

    def priority(self, in_use: float, now: float, half_life: float) -> float:
        """The effective priority, if `in_use` has held since `as_of`. Lower is better."""
        half_lives = max(0, now - self.as_of) / half_life
        return self.factor * recent_usage_after(self.recent_usage, in_use, half_lives)


def recent_usage_after(before: float, in_use: float, half_lives: float) -> float:
    kept = float(0.5**half_lives)
    return max(_LEAST_USAGE, kept * before + (1 - kept) * in_use)


class Accountant:
    def __init__(
        self, settings: NegotiatorSettings, groups: GroupTree, users: Iterable[ClassAd], now: float
    ) -> None:
        """`users` are the records of `condor_userprio`."""
        self._settings, self._groups, self._now = settings, groups, now
        records = {ad.string("Name").lower(): ad for ad in users if "@" in ad.string("Name")}
        # ACCOUNTING_DOMAIN gives a job's record another domain than the job's User has.
        self._records = {account_key(name): ad for name, ad in records.items()} | records
        self._customers: dict[str, Customer] = {}

    def customer(self, name: str) -> Customer:
        key = account_key(name)
        record = self._records.get(name.lower()) or self._records.get(key) or ClassAd()
        known_as = record.string("Name").lower() or key
        if known_as not in self._customers:
            self._customers[known_as] = self._read(record.string("Name", name), record)
        return self._customers[known_as]

    def _read(self, name: str, record: ClassAd) -> Customer:
        group = self._groups.group_of(name)
        factor = record.number("PriorityFactor") or first_factor(self._settings, name, group.name)
        factor = min(factor, _LARGEST) if factor >= 1 else 1
        ceiling = record.integer("Ceiling", -1)
        return Customer(
            name,
            group,
            factor,
            # The tool gives 500 back as 499.99999, which would break a tie.
            recent_usage=round(min(_LARGEST, record.number("Priority") or 0) / factor, 6),
            as_of=record.number("LastUpdate") or self._now,
            floor=record.integer("Floor"),
            ceiling=inf if ceiling < 0 else ceiling,
            is_ceiling_temporary=record.integer("CeilingLeaseExpiration") > self._now,
        )


def first_factor(settings: NegotiatorSettings, name: str, group: str) -> float:
    """The factor that a user gets who has no record yet."""
    if name.startswith("nice-user"):
        return settings.number("NICE_USER_PRIO_FACTOR", 1)
    is_local = settings.text("ACCOUNTANT_LOCAL_DOMAIN") in ("", name.partition("@")[2])
    usual = settings.number("DEFAULT_PRIO_FACTOR" if is_local else "REMOTE_PRIO_FACTOR")
    return settings.number(f"GROUP_PRIO_FACTOR_{group}") or usual or 1
