"""The `usage` command."""

import math

from condor_tui.cli.confirm import ask_to_proceed, named_pool, print_preview, report_results
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.fixes import paragraph
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_line,
    print_note,
    print_table,
    print_warnings,
    report,
    write,
)
from condor_tui.columns.column import field_rows
from condor_tui.columns.usage import OWNER, RIGHT_SIZE, USAGE_COLUMNS, period_text
from condor_tui.previews.right_size import preview_right_sizes
from condor_tui.tui.data.table.export import as_csv
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.model import Ability, Job, Outcome, Result
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest
from scheduler_core.pools.pool import require
from scheduler_core.usage.report import UsageReport, read_usage
from scheduler_core.usage.totals import Grouping, Period

_MOST_JOBS_SHOWN = 20
_DRY_RUN = "dry run: would edit it"


@collector_paused()
def usage(run: Invocation) -> ExitStatus:
    args, by = run.args, Grouping(run.args.by)
    if args.csv and (args.json or args.fix):
        raise BadRequest("--csv goes with neither --json nor --fix")
    if args.fix and by is not Grouping.BATCH:
        raise BadRequest("--fix goes with --by batch")
    period = _period(run)
    if args.fix:
        return _fix(run, period)
    found = read_usage(run.pool, by, period, args.names)
    of_batches = () if by is Grouping.BATCH else (OWNER, RIGHT_SIZE)
    columns = [each for each in USAGE_COLUMNS if each not in of_batches]
    names = [name for each in columns for name in each.fields or ()]
    if args.json:
        print_json(field_rows(columns, names, found.rows, 0))
    elif args.csv:
        rows = field_rows(columns, names, found.rows, 0)
        write([as_csv({name: [row[name] for row in rows] for name in names})])
    else:
        print_note(f"Usage by {by}, {period_text(found)}")
        print_table(columns, found.rows, 0)
        _print_right_sizes(found)
    listed = {row.name for row in found.rows}
    print_warnings(
        f"no {by} named {name} has jobs in this period" for name in args.names if name not in listed
    )
    return report(found.sources)


def _period(run: Invocation) -> Period:
    since, until = run.period
    period = Period(-math.inf if run.args.since is None else since, until)
    if period.since >= period.until:
        raise BadRequest("the period is empty: --since must be earlier than --until")
    if period.since > run.now:
        raise BadRequest(f"the period is empty: --since {run.args.since} is in the future")
    return period


def _print_right_sizes(found: UsageReport) -> None:
    for row in found.rows:
        if size := row.right_size:
            offer = f" --fix does that for {pluralize(len(size.idle), 'idle job')}."
            print_line()
            paragraph(f"{row.name}: {size.summary} {size.gain}{offer * bool(size.idle)}", "")


def _fix(run: Invocation, period: Period) -> ExitStatus:
    pool = named_pool(run)
    if not run.args.dry_run:
        require(pool, Ability.EDIT)
    preview = preview_right_sizes(pool, period, run.args.names)
    print_preview(preview, _MOST_JOBS_SHOWN)
    if run.args.dry_run or preview.act is None:
        ids = [each.id for each in preview.items if isinstance(each, Job)]
        return report_results(run, [Result(each, Outcome.UNCHANGED, _DRY_RUN) for each in ids])
    if not ask_to_proceed(run, is_required=True):
        report_results(run, [])
        return ExitStatus.FAILED
    return report_results(run, preview.act(show_progress))
