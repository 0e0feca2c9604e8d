"""The audit command: the record of changes, and undoing one."""

import math
from dataclasses import asdict

from condor_tui.cli.confirm import ask_to_proceed, named_pool, print_preview, report_results
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import streams
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.columns.audit import ITEM_COLUMNS, RECORD_COLUMNS
from condor_tui.sources.audit_log import personal_trail
from scheduler_core.audit.record import AuditRecord
from scheduler_core.pools import BadRequest

_ROWS_IN_A_PREVIEW = 20


def audit(run: Invocation) -> ExitStatus:
    wanted = run.args.id and run.args.id.strip().lower()
    if run.args.undo and not wanted:
        raise BadRequest("name the change to undo: audit ID --undo")
    trail = personal_trail()
    if wanted:
        page = trail.read(1, lambda record: record.id == wanted)
    elif run.is_past or run.named_source:
        pool, end = (run.recording.pool, run.now) if run.is_past else (run.pool.info.id, math.inf)
        page = trail.read(run.args.limit, lambda r: r.pool_id.is_same(pool) and r.time <= end)
    else:
        page = trail.read(run.args.limit)
    streams.print_warnings(page.warnings)
    if wanted and not page.records:
        raise BadRequest(f"there is no change {wanted} in {trail.path}")
    if run.args.undo:
        return _undo(run, page.records[0])
    if run.args.json:
        streams.print_json([asdict(record) for record in page.records])
        return ExitStatus.DONE
    streams.print_table(RECORD_COLUMNS, page.records, 0)
    if wanted:
        streams.print_line()
        streams.print_table(ITEM_COLUMNS, page.records[0].items, 0)
        for line in ("", *page.records[0].commands):
            streams.print_line(line)
    return ExitStatus.DONE


def _undo(run: Invocation, record: AuditRecord) -> ExitStatus:
    from condor_tui.previews.undo import preview_undo
    from scheduler_core.audit.undo import plan_undo

    pool = named_pool(run)
    undo = plan_undo(pool, record)
    preview = preview_undo(pool, undo)
    print_preview(preview, _ROWS_IN_A_PREVIEW)
    if preview.act and not ask_to_proceed(run, is_required=True):
        return ExitStatus.FAILED
    results = preview.act(show_progress) if preview.act else []
    return report_results(run, [*results, *undo.skipped])
