"""Changing users' priorities, and finding out whether the negotiator took each change."""

from collections.abc import Sequence

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.central_manager import user_ads
from scheduler_core.condor_cli.tools import Denied, Tools
from scheduler_core.condor_cli.userprio import set_account
from scheduler_core.model import Outcome, Result, SetAccount
from scheduler_core.model.accounting import is_same_value, ruled_out_for, setting_of
from scheduler_core.transport.runner import ToolError


def act_on_accounts(tools: Tools, action: SetAccount, names: Sequence[str]) -> list[Result]:
    """Raises ToolError only if nothing was tried."""
    before = _records(tools)
    verdicts = {
        name: ruled_out_for(action, name, before) or _send(tools, action, name)
        for name in dict.fromkeys(names)
    }
    try:
        after = _records(tools)
    except ToolError:
        after = {}
    return [
        Result(name, *(verdicts[name] or _confirmed(action, after.get(name)))) for name in names
    ]


def _records(tools: Tools) -> dict[str, ClassAd]:
    return {ad.string("Name"): ad for ad in user_ads(tools)}


def _send(tools: Tools, action: SetAccount, name: str) -> tuple[Outcome, str] | None:
    try:
        set_account(tools, action, name)
    except Denied as error:
        return Outcome.DENIED, str(error)
    except ToolError as error:
        return Outcome.UNKNOWN, f"the negotiator did not confirm it: {error}"
    return None


def _confirmed(action: SetAccount, ad: ClassAd | None) -> tuple[Outcome, str]:
    """The tool reports success once it has sent the request."""
    if ad is not None and is_same_value(
        action.setting, setting_of(ad, action.setting), action.value
    ):
        return Outcome.DONE, ""
    return Outcome.UNKNOWN, "it was sent, but the negotiator does not show it"
