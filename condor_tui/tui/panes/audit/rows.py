"""The record of changes, and the preview of an undo."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from condor_tui.columns import audit
from condor_tui.columns.column import Column
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.jobs import Preview
from condor_tui.previews.pool_toml import change_line, preview_policy
from condor_tui.previews.users import account_warnings
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.audit.undo import Undo, apply_undo, old_policy_values, plan_undo
from scheduler_core.model import Ability, AccountSetting
from scheduler_core.model.units import pluralize
from scheduler_core.pools import Pool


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


def _undo_notes(pool: Pool, undo: Undo) -> list[str]:
    if undo.record.action == Ability.ACCOUNTS:
        values = {item.subject: float(item.old) if item.old else None for item in undo.items}
        return account_warnings(pool, AccountSetting(undo.record.attribute), values, pool.users())
    olds = Counter(item.old for item in undo.items)
    if undo.record.action == Ability.HOLD and (running := olds["running"]):
        return [f"The hold stopped {pluralize(running, 'run')}, which will start anew."]
    if undo.record.action == Ability.EDIT and olds[""]:
        return [f"{undo.record.attribute} was not set before, and becomes undefined."]
    return []


def _restored(undo: Undo, item: AuditItem) -> str:
    if undo.record.action == Ability.HOLD:
        return "held → released"
    return audit.old_and_new(item.new, item.old or "")


def preview_undo(pool: Pool, record: AuditRecord) -> Preview:
    return preview_planned_undo(pool, plan_undo(pool, record))


def preview_planned_undo(pool: Pool, undo: Undo) -> Preview:
    record = undo.record
    what = audit.summary(record)
    if record.action == Ability.POLICY and undo.items:
        preview = preview_policy(pool, old_policy_values(undo.items))
        left = [[(f"{each.subject} stays: {each.message}", "muted")] for each in undo.skipped]
        return replace(
            preview,
            question="Undo this change of policy?",
            lines=[*left, *preview.lines],
            act=lambda progress: apply_undo(pool, undo, progress),
        )
    rows: list[tuple[Any, Line]] = [(item.subject, _restored(undo, item)) for item in undo.items]
    rows += [(each.subject, [(f"– skipped: {each.message}", "muted")]) for each in undo.skipped]
    share = f"{len(undo.items):,} of {len(rows):,}"
    return Preview(
        question=f"Undo {share}?" if undo.items else "Nothing can be undone",
        lines=[what, *([(f"! {note}", "warning")] for note in _undo_notes(pool, undo))],
        table_data=TableData(
            [Column("ID", lambda row, _: row[0], 48), Column("", lambda row, _: row[1], 300, 10)],
            [Row(*each) for each in enumerate(rows)],
        ),
        act=(lambda progress: apply_undo(pool, undo, progress)) if undo.items else None,
    )
