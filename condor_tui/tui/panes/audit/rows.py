"""The record of changes, as rows."""

import time
from collections.abc import Sequence

from condor_tui.columns import audit
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.pool_toml import change_line
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.model.units import pluralize


def _audited_items(rows: Sequence[Row[AuditRecord]]) -> list[audit.AuditedItem]:
    return [audit.AuditedItem(row.item, item) for row in rows for item in row.item.items]


def audit_table(records: Sequence[AuditRecord], wanted: Filter, folds: Folds) -> TableData:
    def text(record: AuditRecord) -> str:
        items = (f"{i.subject} {i.owner} {i.old} {i.new} {i.outcome}" for i in record.items)
        head = (record.id, record.user, record.action, record.attribute, record.reason, record.note)
        return " ".join([*head, *items]).lower()

    rows = [
        Row(each.id, each, [Row((each.id, n), item) for n, item in enumerate(each.items)])
        for each in wanted.keep(records, text)
    ]
    return TableData(
        audit.AUDIT_TREE_COLUMNS,
        rows,
        folds,
        empty="No change passes the filter. Esc clears it."
        if wanted
        else "No change to this pool has been made from this account. Esc goes back.",
        caption=joined([[("Audit", "key")], pluralize(len(rows), "change")]),
        exported=_audited_items,
    )


def record_lines(record: AuditRecord, *, in_full: bool = False) -> list[Line]:
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(record.time))
    who = record.user + (f" as {record.identity}" if record.identity else "")
    commands = record.commands if in_full else [each[:400] for each in record.commands[:1]]
    more = len(record.commands) - len(commands)
    prompt = "like $ " if record.kind == "embedded" else "$ "
    rest = pluralize(more, "more command") if more else ""
    return [
        joined([[(record.id, "strong")], when, who, record.note, rest]),
        *([(prompt, "muted"), (command, "accent")] for command in commands),
    ]


def item_lines(item: AuditItem) -> list[Line]:
    return [change_line(item.subject, item.old, item.new), [(item.message, "muted")]]
