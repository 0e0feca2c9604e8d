"""The audit command: the record of changes, and undoing one."""

from dataclasses import asdict

from condor_tui.cli.confirm import ask_to_proceed, named_pool, report_results
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_line,
    print_note,
    print_table,
)
from condor_tui.columns import audit as audit_columns
from condor_tui.common.styled_text import plain
from condor_tui.sources.audit_log import personal_trail
from scheduler_core.audit.record import AuditRecord
from scheduler_core.pools import BadRequest

_ROWS_IN_A_PREVIEW = 20


def audit(run: Invocation) -> ExitStatus:
    wanted = run.args.id and run.args.id.strip().lower()
    if run.args.undo and not wanted:
        raise BadRequest("name the change to undo: audit ID --undo")
    if wanted:
        page = personal_trail().read(1, lambda record: record.id == wanted)
    elif run.named_source:
        info = run.pool.info
        page = personal_trail().read(
            run.args.limit, lambda r: (r.pool, r.kind) == (info.name, info.kind)
        )
    else:
        page = personal_trail().read(run.args.limit)
    for warning in page.warnings:
        print_note(f"warning: {warning}")
    if wanted and not page.records:
        raise BadRequest(f"there is no change {wanted} in {personal_trail().path}")
    if run.args.undo:
        return _undo(run, page.records[0])
    if run.args.json:
        print_json([asdict(record) for record in page.records])
        return ExitStatus.DONE
    print_table(audit_columns.RECORD_COLUMNS, page.records, 0)
    if wanted:
        print_line()
        print_table(audit_columns.ITEM_COLUMNS, page.records[0].items, 0)
        for line in ("", *page.records[0].commands):
            print_line(line)
    return ExitStatus.DONE


def _undo(run: Invocation, record: AuditRecord) -> ExitStatus:
    from condor_tui.previews.undo import preview_planned_undo
    from scheduler_core.audit.undo import plan_undo

    pool = named_pool(run)
    undo = plan_undo(pool, record)
    preview = preview_planned_undo(pool, undo)
    for line in [preview.question, *preview.lines]:
        print_note(plain(line))
    for item in preview.items[:_ROWS_IN_A_PREVIEW]:
        print_note("  " + "  ".join(plain(each.cell(item, 0)) for each in preview.columns))
    if more := len(preview.items[_ROWS_IN_A_PREVIEW:]):
        print_note(f"  and {more:,} more")
    if preview.act and not ask_to_proceed(run, is_required=True):
        return ExitStatus.FAILED
    results = preview.act(show_progress) if preview.act else []
    return report_results(run, [*results, *undo.skipped])
