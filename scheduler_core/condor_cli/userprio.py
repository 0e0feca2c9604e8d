"""Changing a user's record in the negotiator."""

import re

from scheduler_core.condor_cli.tools import Denied, Tools, error_text, failure
from scheduler_core.model import AccountSetting, SetAccount

_OPTIONS = {
    AccountSetting.FACTOR: "-setfactor",
    AccountSetting.USAGE: "-setprio",
    AccountSetting.CEILING: "-setceiling",
}
_NO_CEILING = -1


def userprio_words(action: SetAccount, name: str) -> list[str]:
    value = _NO_CEILING if action.value is None else action.value
    return [_OPTIONS[action.setting], name, f"{value:.15g}"]


def set_account(tools: Tools, action: SetAccount, name: str) -> None:
    """A name that the negotiator does not know becomes a new record. Raises ToolError."""
    done = tools.change("condor_userprio", *userprio_words(action, name))
    # All that it says of a denial is "failed to send". Callers know that the daemon is up.
    if re.search(r"failed to send|Not an admin|not authorized", done.out + done.err, re.IGNORECASE):
        raise Denied(
            f"only those in the negotiator's ALLOW_ADMINISTRATOR may do this ({error_text(done)})"
        )
    if done.status:
        raise failure("condor_userprio", done)
