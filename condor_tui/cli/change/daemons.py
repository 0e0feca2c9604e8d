"""The `reconfig` and `restart` commands."""

import sys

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
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.previews.daemons import preview_daemons
from scheduler_core.model.actions import Reconfig, Restart


def reconfig(run: Invocation) -> ExitStatus:
    return _perform(run, Reconfig())


def restart(run: Invocation) -> ExitStatus:
    with as_bad_request():
        action = Restart(run.args.kind, run.args.evict)
    return _perform(run, action)


def _perform(run: Invocation, action: Reconfig | Restart) -> ExitStatus:
    pool, names = named_pool(run), list(dict.fromkeys(run.args.names))
    if is_dry_run(run, action):
        preview, results = preview_daemons(pool, action, names)
        print_preview(preview)
        results += not_attempted(action, (each.typed for each in preview.items))
    elif action.ability not in pool.info.abilities:
        results = refused(pool, action, names)
    else:
        if isinstance(action, Restart) and sys.stdin.isatty() and not run.args.yes:
            preview, _ = preview_daemons(pool, action, names)
            print_preview(preview)
            if preview.items and not ask_to_proceed(run, is_required=False):
                report_results(run, [])
                return ExitStatus.FAILED
        results = pool.perform(action, names)
    return report_results(run, results, action.target)
