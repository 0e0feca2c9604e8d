"""The columns of the record of changes, for the command line and the Audit page alike."""

import time

from condor_tui.columns.column import Column
from scheduler_core.audit.record import AuditRecord
from scheduler_core.model import Ability

_MOST_SUBJECTS = 3
_LONGEST_VALUE = 200
_SETTING_VALUES = (Ability.EDIT, Ability.PRIORITY, Ability.ACCOUNTS, Ability.POLICY)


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
        first = record.items[0]
        if all(item.new == first.new for item in record.items):
            is_alike = all(item.old == first.old for item in record.items)
            text += (
                f": {old_and_new(first.old, first.new)}"
                if is_alike
                else f" to {first.new[:_LONGEST_VALUE]}"
            )
    return text + "".join(f" ({remark})" for remark in (record.note or record.reason,) if remark)


def _when(record: AuditRecord, _: float) -> str:
    return time.strftime("%m-%d %H:%M:%S", time.localtime(record.time))


WHEN = Column("WHEN", _when)
CHANGE = Column("CHANGE", lambda record, _: summary(record))
RECORD_COLUMNS = (
    Column("ID", lambda record, _: record.id),
    WHEN,
    Column("WHO", lambda record, _: record.user),
    Column("AS", lambda record, _: record.identity),
    Column("POOL", lambda record, _: record.pool),
    Column("OUTCOME", lambda record, _: record.outcomes),
    CHANGE,
)
ITEM_COLUMNS = (
    Column("SUBJECT", lambda item, _: item.subject),
    Column("OWNER", lambda item, _: item.owner),
    Column("OUTCOME", lambda item, _: item.outcome),
    Column("CHANGE", lambda item, _: old_and_new(item.old, item.new)),
    Column("MESSAGE", lambda item, _: item.message),
)
