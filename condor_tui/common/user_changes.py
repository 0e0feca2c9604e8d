"""Reading the changes to a user that a person types. Each reader raises ValueError."""

from scheduler_core.files.toml.fields import seconds
from scheduler_core.model.actions import (
    AccountAction,
    AccountSetting,
    CancelLease,
    CapUser,
    SetAccount,
)

_NONE = ("", "none", "-1")


def read_cap(text: str) -> CapUser:
    if text.strip().lower() in _NONE:
        return CapUser(None)
    if not text.strip().isdecimal():
        raise ValueError("a cap is a whole number of running jobs, or none")
    return CapUser(int(text))


def read_account_change(setting: AccountSetting, text: str) -> AccountAction:
    """A number, "none" or "cancel". A value may be followed by such as "for 2 h"."""
    value, is_temporary, length = (part.strip() for part in text.lower().partition("for"))
    if value == "cancel" and not is_temporary:
        return CancelLease(setting)
    lasts = round(seconds(length)) if is_temporary else 0
    if is_temporary and not lasts:
        raise ValueError("a temporary value lasts a second at least")
    if value in _NONE and setting in (AccountSetting.CEILING, AccountSetting.FLOOR):
        return SetAccount(setting, 0 if setting is AccountSetting.FLOOR else None, lasts)
    try:
        number = float(value)
    except ValueError:
        raise ValueError("write a number, with no comma in it") from None
    return SetAccount(setting, number, lasts)
