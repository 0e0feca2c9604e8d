"""The `reconfig` and `restart` commands."""

import sys

from condor_tui.cli.confirm import ask_to_proceed, named_pool, print_preview, report_results
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_note
from condor_tui.previews.daemons import preview_daemons
from scheduler_core.model import Outcome, Result
from scheduler_core.model.actions import Reconfig, Restart
from scheduler_core.pools import BadRequest
from scheduler_core.pools.pool import refusal


def reconfig(run: Invocation) -> ExitStatus:
    return _perform(run, Reconfig())


def restart(run: Invocation) -> ExitStatus:
    try:
        action = Restart(run.args.kind, run.args.evict)
    except ValueError as error:
        raise BadRequest(str(error)) from None
    return _perform(run, action)


def _perform(run: Invocation, action: Reconfig | Restart) -> ExitStatus:
    pool, names = named_pool(run), list(dict.fromkeys(run.args.names))
    if run.args.dry_run:
        preview, results = preview_daemons(pool, action, names)
        print_preview(preview)
        message = f"dry run: would {action.verb()} it"
        results += (Result(each.typed, Outcome.UNCHANGED, message) for each in preview.items)
    elif action.ability not in pool.info.abilities:
        reason = str(refusal(pool.info, action.ability))
        print_note(f"condor-tui: {reason}")
        results = [Result(name, Outcome.DENIED, reason) for name in names]
    else:
        if isinstance(action, Restart) and sys.stdin.isatty() and not run.args.yes:
            preview, _ = preview_daemons(pool, action, names)
            print_preview(preview)
            if preview.items and not ask_to_proceed(run, is_required=False):
                report_results(run, [])
                return ExitStatus.FAILED
        results = pool.perform(action, names)
    return report_results(run, results, action.target)
