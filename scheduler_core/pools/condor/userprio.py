"""Changing users' priorities, and finding out whether the negotiator took each change."""

import re
from collections.abc import Sequence

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.central_manager import user_ads
from scheduler_core.condor_cli.change_commands import userprio_command
from scheduler_core.condor_cli.tools import Denied, Tools, error_text, failure
from scheduler_core.model.accounting import is_same_value, ruled_out_for, setting_of
from scheduler_core.model.actions import Answer, Outcome, Result, SetAccount
from scheduler_core.transport.runner import ToolError

# The tool says only "failed to send" of a denial. The negotiator has just answered, so it is up.
_DENIAL = re.compile(r"failed to send|Not an admin|not authorized", re.IGNORECASE)


def act_on_accounts(tools: Tools, action: SetAccount, names: Sequence[str]) -> list[Result]:
    """Set users' records, and read them back. Raises ToolError only if nothing was tried."""
    before = _records(tools)
    failures = {
        name: ruled_out_for(action, name, before) or _send(tools, action, name)
        for name in dict.fromkeys(names)
    }
    try:
        after = _records(tools)
    except ToolError:
        after = {}
    answers = {name: failures[name] or _confirmed(action, after.get(name)) for name in failures}
    return [Result(name, *answers[name]) for name in names]


def _records(tools: Tools) -> dict[str, ClassAd]:
    return {ad.string("Name"): ad for ad in user_ads(tools)}


def _send(tools: Tools, action: SetAccount, name: str) -> Answer | None:
    """Send the request, and give only a failure. An unknown name would become a new record."""
    try:
        done = tools.change(*userprio_command(action, name))
        if _DENIAL.search(done.out + done.err):
            who = "only those in the negotiator's ALLOW_ADMINISTRATOR"
            raise Denied(f"{who} may do this ({error_text(done)})")
        if done.status:
            raise failure("condor_userprio", done)
    except Denied as error:
        return Outcome.DENIED, str(error)
    except ToolError as error:
        return Outcome.UNKNOWN, f"the negotiator did not confirm it: {error}"
    return None


def _confirmed(action: SetAccount, ad: ClassAd | None) -> Answer:
    """Check the record, since the tool reports success once it has sent the request."""
    setting = action.setting
    if ad is not None and is_same_value(setting, setting_of(ad, setting), action.value):
        return Outcome.DONE, ""
    return Outcome.UNKNOWN, "it was sent, but the negotiator does not show it"
