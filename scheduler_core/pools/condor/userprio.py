"""Changing users' priorities, and finding out whether the negotiator took each change."""

import re
from collections.abc import Sequence

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.central_manager import negotiator_ads, user_ads
from scheduler_core.condor_cli.change_commands import userprio_command
from scheduler_core.condor_cli.tools import Denied, Tools, error_text, failure
from scheduler_core.model.accounting import is_same_value, lease_end_of, ruled_out_for, setting_of
from scheduler_core.model.actions import AccountAction, Answer, CancelLease, Outcome, Result
from scheduler_core.transport.runner import ToolError

# The tool says only "failed to send" of a denial. The negotiator has just answered, so it is up.
_DENIAL = re.compile(r"failed to (send|start)|Not an admin|not authorized", re.IGNORECASE)


def act_on_accounts(tools: Tools, action: AccountAction, names: Sequence[str]) -> list[Result]:
    """Set users' records, and read them back. Raises ToolError only if nothing was tried."""
    before = _records(tools)
    is_temporary = not isinstance(action, CancelLease) and action.seconds
    negotiators = negotiator_ads(tools) if is_temporary else []
    failures = {
        name: ruled_out_for(action, name, before, negotiators) or _send(tools, action, name)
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


def _send(tools: Tools, action: AccountAction, name: str) -> Answer | None:
    """Send the request, and give only a failure. An unknown name would become a new record."""
    try:
        done = tools.change(*userprio_command(action, name))
        if (done.out + done.err).startswith("usage:"):
            raise Denied("this release of condor_userprio does not offer that")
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


def _confirmed(action: AccountAction, ad: ClassAd | None) -> Answer:
    """Check the record, since the tool reports success once it has sent the request."""
    unseen = Outcome.UNKNOWN, "it was sent, but the negotiator does not show it"
    if ad is None:
        return unseen
    setting, is_leased = action.setting, bool(lease_end_of(ad, action.setting))
    if isinstance(action, CancelLease):
        return unseen if is_leased else (Outcome.DONE, "")
    if not is_same_value(setting, setting_of(ad, setting), action.value):
        return unseen
    if action.seconds:
        return (Outcome.DONE, "") if is_leased else unseen
    return Outcome.DONE, f"it lasts only until the temporary {setting} ends" * is_leased
