"""Who goes next: the user whose usage, divided by the admin's priorities, is least."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.matching.partitionable import QUANTA, Resources


class UsageAccount(NamedTuple):
    """What a job's usage is charged to. It is fixed at submit."""

    user: str
    group: str = ""
    application: str = ""


def weight_of(account: UsageAccount, config: PoolConfig) -> float:
    """The product of the group's, the user's and the application's priority."""
    group, user = config.groups.get(account.group), config.users.get(account.user)
    if application := config.applications.get(account.application):
        weight = application.priority
    else:
        weight = min([1.0, *(listed.priority for listed in config.applications.values())])
    return weight * (group.priority if group else 1) * (user.priority if user else 1)


def groups_of(user: str, unix_groups: tuple[str, ...], config: PoolConfig) -> list[str]:
    """The groups that a user is in. The first is the default."""
    groups, own = config.groups.values(), set(unix_groups)
    return [each.name for each in groups if user in each.users or own & set(each.unix_groups)]


def application_of(resolved_path: str, config: PoolConfig) -> str:
    """The application that lists the file itself or, failing that, the nearest folder above it.

    An application that lists "/" takes all the rest, even a path that could not be resolved.
    """
    path = PurePosixPath(resolved_path)
    if path.root != "/" or ".." in path.parts:
        path = PurePosixPath("/")
    for place in (path, *path.parents):
        for application in config.applications.values():
            if str(place) in application.paths:
                return application.name
    return ""


def charge_for(grant: Resources, machine: Resources) -> float:
    """A slot's cost in cores. Half of a machine's memory or disk costs half of its cores."""
    return max(grant[name] * machine["Cpus"] / max(machine[name], 1) for name in QUANTA)


@dataclass(slots=True)
class Balance:
    """An account's usage, in cores."""

    #: A running average of `current`, in which the past fades by half in each half-life.
    recent: float = 0.0
    current: float = 0.0
    core_seconds: float = 0.0
    runs: int = 0
    #: The monotonic time that `recent` and `core_seconds` are correct for.
    as_of: float = 0.0

    def advance(self, now: float, half_life: float) -> None:
        elapsed, self.as_of = max(0.0, now - self.as_of), now
        self.recent += (self.current - self.recent) * (1 - 0.5 ** (elapsed / half_life))
        self.core_seconds += self.current * elapsed

    def open_run(self, charge: float) -> None:
        self.runs += 1
        self.current += charge

    def close_run(self, charge: float) -> None:
        self.runs -= 1
        self.current = self.current - charge if self.runs else 0.0


class Ledger:
    def __init__(self) -> None:
        self._by_user: dict[str, dict[UsageAccount, Balance]] = {}

    def balance(self, account: UsageAccount, now: float, config: PoolConfig) -> Balance:
        balances = self._by_user.setdefault(account.user, {})
        balance = balances.setdefault(account, Balance(as_of=now))
        balance.advance(now, config.usage_half_life)
        return balance

    def score(self, user: str, now: float, config: PoolConfig) -> float:
        """A user's weighted usage; the lowest goes first. Splitting accounts gains nothing."""
        score = 0.0
        for account, balance in self._by_user.get(user, {}).items():
            balance.advance(now, config.usage_half_life)
            score += (balance.recent + balance.current) / weight_of(account, config)
        return score

    def __iter__(self) -> Iterator[UsageAccount]:
        return iter([account for accounts in self._by_user.values() for account in accounts])
