"""Actions on users: on the negotiator's record of each, and on the schedds'."""

import time
from datetime import UTC, datetime
from enum import StrEnum
from typing import TypeAlias

from scheduler_core.model.actions.base import Ability, Action, AuditFields, TargetKind
from scheduler_core.model.units import duration, pluralize

_LARGEST_COUNT = 2**31 - 1
_TEMPORARY, _UNTIL = "temporary ", " until "


class AccountSetting(StrEnum):
    #: A user's priority is usage times factor, and lower is better.
    FACTOR = "factor"
    #: Recent usage in cores, which HTCondor calls the real priority.
    USAGE = "usage"
    #: The most cores at once.
    CEILING = "ceiling"
    #: The cores up to which a user is served before the others.
    FLOOR = "floor"


class SetAccount(Action, target=TargetKind.USER, ability=Ability.ACCOUNTS):
    """A ceiling of None is no ceiling. Raises ValueError for a value out of range."""

    setting: AccountSetting
    value: float | None
    #: If set, the value is temporary, and then the old one returns. HTCondor calls that a lease.
    seconds: int = 0

    def __post_init__(self) -> None:
        if self.seconds and self.setting is AccountSetting.USAGE:
            raise ValueError("the usage cannot be temporary")
        if not 0 <= self.seconds <= _LARGEST_COUNT:
            raise ValueError(f"a duration must lie between 1 and {_LARGEST_COUNT:,} seconds")
        if self.setting is AccountSetting.CEILING and self.value is None:
            return
        is_count = self.setting in (AccountSetting.CEILING, AccountSetting.FLOOR)
        least = 1 if self.setting is AccountSetting.FACTOR else 0
        most = _LARGEST_COUNT if is_count else 10**15
        if self.value is None or not least <= self.value <= most:
            raise ValueError(f"the {self.setting} must lie between {least} and {most:,}")
        if is_count and self.value % 1:
            raise ValueError(f"a {self.setting} is a whole number of cores")

    def verb(self) -> str:
        return f"set the {self.setting} of"

    def effect(self, running: int) -> str:
        effect = "It counts from the next negotiation cycle"
        effect += f", and ends in {duration(self.seconds)}." if self.seconds else "."
        if self.setting is AccountSetting.FLOOR and self.value:
            effect += " A floor is served first, within the user's fair share, and evicts nothing."
        return effect

    def audit_fields(self) -> AuditFields:
        value = setting_text(self.value)
        if not self.seconds:
            return AuditFields(value, attribute=self.setting)
        length = f"for {duration(self.seconds)}"
        return AuditFields(value, attribute=_TEMPORARY + self.setting, reason=length)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        # Setting the old value would leave the lease, whose end would wipe out any later change.
        if attribute.startswith(_TEMPORARY):
            return CancelLease(setting_named(attribute))
        return cls(AccountSetting(attribute), setting_value(old))


class CancelLease(Action, target=TargetKind.USER, ability=Ability.ACCOUNTS, name="cancel-lease"):
    """End a temporary value now, which brings back the value from before it."""

    setting: AccountSetting

    def __post_init__(self) -> None:
        if self.setting is AccountSetting.USAGE:
            raise ValueError("the usage cannot be temporary")

    def verb(self) -> str:
        return f"end the temporary {self.setting} of"

    def audit_fields(self) -> AuditFields:
        return AuditFields(attribute=self.setting)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        left = max(1, round(lease_end(old) - time.time()))
        return SetAccount(AccountSetting(attribute), setting_value(old), left)


def setting_named(attribute: str) -> AccountSetting:
    """The setting that an audit record's attribute names."""
    return AccountSetting(attribute.removeprefix(_TEMPORARY))


def setting_text(value: float | None, until: int = 0) -> str:
    """A value as the audit has it, with its end if it is temporary."""
    if until:
        end = datetime.fromtimestamp(until, UTC).isoformat(" ")
        return f"{setting_text(value) or 'none'}{_UNTIL}{end}"
    return "" if value is None else f"{value:.15g}"


def setting_value(text: str | None) -> float | None:
    number = (text or "").partition(_UNTIL)[0]
    return None if number in ("", "none") else float(number)


def lease_end(text: str) -> float:
    """The end that `setting_text` wrote, or else 0."""
    end = text.partition(_UNTIL)[2]
    return datetime.fromisoformat(end).timestamp() if end else 0


class DisableUser(Action, target=TargetKind.USER, ability=Ability.USER_RECORDS, name="disable"):
    """Refuse a user's submissions, with this reason."""

    reason: str = ""

    def __post_init__(self) -> None:
        # A line break in the reason crashes the schedd.
        object.__setattr__(self, "reason", " ".join(self.reason.replace("\0", " ").split()))

    def effect(self, running: int) -> str:
        return "They can submit nothing more. Their queued jobs still run, unless you hold them."

    def audit_fields(self) -> AuditFields:
        return AuditFields(": ".join(filter(None, ("disabled", self.reason))), reason=self.reason)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return EnableUser()


class EnableUser(Action, target=TargetKind.USER, ability=Ability.USER_RECORDS, name="enable"):
    #: Only the audit keeps it.
    reason: str = ""

    def effect(self, running: int) -> str:
        return "They can submit again. Their held jobs stay held."

    def audit_fields(self) -> AuditFields:
        return AuditFields("enabled", reason=self.reason)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return DisableUser(old.partition(": ")[2])


class CapUser(Action, target=TargetKind.USER, ability=Ability.USER_RECORDS, name="cap"):
    """Limit a user's running jobs on a schedd; None for no cap. Raises ValueError."""

    jobs: int | None

    def __post_init__(self) -> None:
        if not 0 <= (self.jobs or 0) < _LARGEST_COUNT:
            raise ValueError(f"a cap must lie between 0 and {_LARGEST_COUNT - 1:,}")

    def verb(self) -> str:
        return "clear the cap of" if self.jobs is None else "cap"

    def effect(self, running: int) -> str:
        if not self.jobs:
            return ""
        return f"Each schedd runs at most {pluralize(self.jobs, 'job')} of theirs, and evicts none."

    def warning(self, running: int) -> str:
        return "A cap of 0 stops all of a user's jobs from starting." if self.jobs == 0 else ""

    def audit_fields(self) -> AuditFields:
        return AuditFields(setting_text(self.jobs), attribute="cap")

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return cls(int(old) if old else None)


#: Actions on the negotiator's record of a user, and on the schedds' records.
AccountAction: TypeAlias = SetAccount | CancelLease
UserAction: TypeAlias = DisableUser | EnableUser | CapUser
