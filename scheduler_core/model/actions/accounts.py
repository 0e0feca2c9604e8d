"""Actions on users."""

from enum import StrEnum

from scheduler_core.model.actions.base import Ability, Action, AuditFields, TargetKind


class AccountSetting(StrEnum):
    #: A user's priority is usage times factor, and lower is better.
    FACTOR = "factor"
    #: Recent usage in cores, which HTCondor calls the real priority.
    USAGE = "usage"
    #: The most cores at once.
    CEILING = "ceiling"


class SetAccount(Action, target=TargetKind.USER, ability=Ability.ACCOUNTS):
    """A ceiling of None is no ceiling. Raises ValueError for a value out of range."""

    setting: AccountSetting
    value: float | None

    def __post_init__(self) -> None:
        is_ceiling = self.setting is AccountSetting.CEILING
        if is_ceiling and self.value is None:
            return
        least = 1 if self.setting is AccountSetting.FACTOR else 0
        most = 2**31 - 1 if is_ceiling else 10**15
        if self.value is None or not least <= self.value <= most:
            raise ValueError(f"the {self.setting} must lie between {least} and {most:,}")
        if is_ceiling and self.value % 1:
            raise ValueError("a ceiling is a whole number of cores")

    def verb(self) -> str:
        return f"set the {self.setting} of"

    def effect(self, running: int) -> str:
        return "It counts from the next negotiation cycle."

    def audit_fields(self) -> AuditFields:
        return AuditFields(setting_text(self.value), attribute=self.setting)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return cls(AccountSetting(attribute), setting_value(old))


def setting_text(value: float | None) -> str:
    return "" if value is None else f"{value:.15g}"


def setting_value(text: str | None) -> float | None:
    return float(text) if text else None
