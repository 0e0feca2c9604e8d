"""The user command: who may submit, and each user's cap, factor, ceiling, floor and usage."""

from dataclasses import replace

from condor_tui.cli.confirm import (
    as_bad_request,
    ask_to_proceed,
    is_dry_run,
    named_pool,
    not_attempted,
    print_preview,
    refused,
    report_results,
)
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.common.user_changes import read_account_change, read_cap
from condor_tui.previews.users import preview_accounts, preview_users
from scheduler_core.model import AccountSetting, Outcome, Result
from scheduler_core.model.actions import AccountAction, DisableUser, EnableUser, UserAction
from scheduler_core.pools import Pool

_IN_POOL_TOML = (
    "an embedded pool keeps priorities and quotas in its pool.toml, "
    "and has no floors or temporary values"
)
_TAKEN = {"disable": ("--reason",), "enable": ("--reason",), "cap": ("VALUE",)}


def user(run: Invocation) -> ExitStatus:
    with as_bad_request():
        action = _action(run)
    pool, name = named_pool(run), run.args.name
    may_preview = is_dry_run(run, action) and pool.info.is_live
    if action.ability not in pool.info.abilities and not may_preview:
        return report_results(run, refused(pool, action, [name]), action.target)
    if isinstance(action, UserAction):
        preview = preview_users(pool, action, [name])
    elif pool.info.kind == "embedded" and action.setting is not AccountSetting.USAGE:
        result = Result(name, Outcome.DENIED, _IN_POOL_TOML)
        return report_results(run, [result], action.target)
    else:
        preview = preview_accounts(pool, action, [_full_name(pool, name)])
    changes = [item for item in preview.items if not isinstance(item, Result)]
    skipped = [item for item in preview.items if isinstance(item, Result)]
    if changes or preview.lines:
        print_preview(replace(preview, items=changes))
    if run.args.dry_run or not preview.act:
        results = not_attempted(action, (subject for subject, _ in changes))
    elif ask_to_proceed(run, is_required=False):
        results = preview.act(show_progress)
    else:
        report_results(run, [])
        return ExitStatus.FAILED
    status = report_results(run, [*results, *skipped], action.target)
    # Only a schedd that did not answer makes the preview skip a name as unknown.
    is_partial = any(each.outcome is Outcome.UNKNOWN for each in skipped)
    return ExitStatus.UNREACHABLE if is_partial else status


def _action(run: Invocation) -> UserAction | AccountAction:
    args, verb = run.args, run.args.verb
    given = {"VALUE": args.value, "--reason": args.reason or None, "--duration": args.duration}
    taken = _TAKEN.get(verb, ("VALUE", "--duration"))
    for option, text in given.items():
        if text is not None and option not in taken:
            raise ValueError(f"user {verb} takes no {option}")
    if verb in ("disable", "enable"):
        return DisableUser(args.reason) if verb == "disable" else EnableUser(args.reason)
    # An empty value is more often a shell's unset variable than a wish to clear one.
    if not (args.value or "").strip():
        raise ValueError(f"give the {verb} after the name")
    if verb == "cap":
        return read_cap(args.value)
    length = "" if args.duration is None else f" for {args.duration}"
    return read_account_change(AccountSetting(verb), args.value + length)


def _full_name(pool: Pool, name: str) -> str:
    """The negotiator's name for a user who was named with no domain, if that can mean only one."""
    known = (ad.string("Name") for ad in pool.users())
    meant = [each for each in known if each.partition("@")[0] == name]
    return meant[0] if len(meant) == 1 else name
