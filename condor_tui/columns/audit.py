"""The columns of the record of changes."""

from typing import NamedTuple

from condor_tui.columns.column import Column, TimeField, by_kind, member, members
from condor_tui.columns.formats import date_to_the_second
from condor_tui.common.styled_text import Line, joined
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.model import Outcome
from scheduler_core.model.actions import Restart

_MOST_SUBJECTS = 3
_LONGEST_VALUE = 200
_SETTING_VALUES = ("edit", "priority", "accounts", "cancel-lease", "cap", "policy")


def old_and_new(old: str | None, new: str) -> str:
    def shown(value: str | None) -> str:
        text = "unknown" if value is None else value or "not set"
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"

    return f"{shown(old)} → {shown(new)}" if old or new else ""


def summary(record: AuditRecord) -> str:
    subjects = " ".join(item.subject for item in record.items[:_MOST_SUBJECTS])
    if (more := len(record.items) - _MOST_SUBJECTS) > 0:
        subjects += f" and {more:,} more"
    text = f"{record.action} {subjects}"
    if record.action in _SETTING_VALUES and record.items:
        text = f"set {record.attribute} of {subjects}" if record.attribute else f"set {subjects}"
        old, new = record.items[0].old, record.items[0].new
        if all((item.old, item.new) == (old, new) for item in record.items):
            text += f": {old_and_new(old, new)}"
        elif all(item.new == new for item in record.items):
            text += f" to {new[:_LONGEST_VALUE]}"
    remark = record.note or record.reason
    if record.action == Restart.name and record.items:
        remark = record.items[0].new
    return f"{text} ({remark})" if remark else text


class AuditedItem(NamedTuple):
    """A row of the export: one item, with the record that holds it."""

    record: AuditRecord
    item: AuditItem


def _outcome(row: AuditRecord | AuditItem, _: float) -> Line:
    if isinstance(row, AuditRecord):
        text, has_succeeded = row.outcomes, row.has_succeeded
    else:
        text, has_succeeded = row.outcome, row.outcome in (Outcome.DONE, Outcome.UNCHANGED)
    return [(f"✓ {text}", "good") if has_succeeded else (f"✗ {text}", "bad")]


def _who(row: AuditRecord | AuditItem, _: float) -> str:
    return row.user.partition("@")[0] if isinstance(row, AuditRecord) else row.owner


def _change(row: AuditRecord | AuditItem, _: float) -> Line:
    if isinstance(row, AuditRecord):
        return summary(row)
    return joined([old_and_new(row.old, row.new), [(row.message, "muted")]])


_WHEN: Column = Column(
    "WHEN",
    by_kind({AuditRecord: lambda it, _: date_to_the_second(it.time), AuditItem: member("subject")}),
    widest=36,
    fields={
        "id": member("record.id"),
        "time": TimeField(member("record.time")),
        "subject": member("item.subject"),
    },
)
_WHO: Column = Column(
    "WHO", _who, 16, cli_cell=member("user"), fields=members("record.user", "item.owner")
)
_OUTCOME: Column = Column(
    "OUTCOME",
    _outcome,
    widest=36,
    narrowest=12,
    cli_cell=member("outcomes"),
    fields=members("item.outcome", "item.message"),
)
_CHANGE: Column = Column(
    "CHANGE",
    _change,
    widest=300,
    narrowest=24,
    fields=members("record.action", "record.attribute", "record.reason", "item.old", "item.new"),
)

#: The Audit page's tree, which has each record's items under it.
AUDIT_TREE_COLUMNS = (_WHEN, _WHO, _OUTCOME, _CHANGE)
RECORD_COLUMNS: tuple[Column[AuditRecord], ...] = (
    Column("ID", member("id")),
    _WHEN,
    _WHO,
    Column("AS", member("identity")),
    Column("POOL", member("pool")),
    _OUTCOME,
    _CHANGE,
)
ITEM_COLUMNS = (
    Column[AuditItem]("SUBJECT", lambda item, _: item.subject),
    Column[AuditItem]("OWNER", lambda item, _: item.owner),
    Column[AuditItem]("OUTCOME", lambda item, _: item.outcome),
    Column[AuditItem]("CHANGE", lambda item, _: old_and_new(item.old, item.new)),
    Column[AuditItem]("MESSAGE", lambda item, _: item.message),
)
