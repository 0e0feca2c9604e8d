"""What each pane exports for each column. Scripts read these names, so they never change."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from condor_tui.columns import jobs_and_slots
from condor_tui.columns.history import ResourceUse
from condor_tui.tui.data.table.chosen_columns import Datum
from condor_tui.tui.data.table.table_data import Row
from condor_tui.tui.panes.ad.rows import AttributeRow
from condor_tui.tui.panes.timeline.rows import Stage
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.diagnosis.analysis.hold_categories import hold_cause
from scheduler_core.diagnosis.analysis.liveness import Lease
from scheduler_core.diagnosis.findings import Finding
from scheduler_core.diagnosis.health.black_holes import last_machine
from scheduler_core.model import Job, JobStatus, Slot, units
from scheduler_core.model.accounting import Account

Exact: TypeAlias = Datum | datetime
#: Given a row's item and the pool's time.
Field: TypeAlias = Callable[[Any, float], Exact]
Fields: TypeAlias = Mapping[str, Field]


@dataclass(frozen=True)
class ExportLayout:
    #: The things that get a line each. A group gets none, or totals would count twice.
    items: Callable[[Sequence[Row[Any]]], Iterable[Any]]
    #: Those of the first column, which is always shown.
    naming: Fields
    by_title: Mapping[str, Fields]


def _each(kind: type, rows: Sequence[Row[Any]]) -> Iterator[Any]:
    for row in rows:
        if isinstance(row.item, kind):
            yield row.item
        if row.children:
            yield from _each(kind, row.children)


def _member(path: str) -> Field:
    read = attrgetter(path)
    return lambda item, _: read(item)


def _text(attribute: str) -> Field:
    return lambda item, _: item.ad.string(attribute)


def _number(attribute: str) -> Field:
    return lambda item, _: item.ad.number(attribute)


def _moment(field: Field) -> Field:
    def moment(item: object, now: float) -> datetime | None:
        seconds = field(item, now)
        if isinstance(seconds, int | float) and 0 < seconds < units.LAST_DATE:
            return datetime.fromtimestamp(int(seconds)).astimezone()
        return None

    return moment


def _only(is_meant: Callable[[Any], object], field: Field) -> Field:
    return lambda item, now: field(item, now) if is_meant(item) else None


def _job_id(path: str) -> Fields:
    """In parts too, since a spreadsheet reads 1.10 as 1.1."""
    read = attrgetter(path)
    return {
        "job": lambda item, _: str(read(item)),
        "cluster": _member(f"{path}.cluster"),
        "proc": _member(f"{path}.proc"),
    }


def _use(resource: str, name: str) -> Fields:
    return {
        f"used_{name}": lambda job, _: ResourceUse.of(job, resource).used,
        f"request_{name}": lambda job, _: ResourceUse.of(job, resource).requested,
    }


def _ended(*, by_signal: bool) -> Callable[[Job], bool]:
    return lambda job: (
        job.status is JobStatus.COMPLETED and job.ad.flag("ExitBySignal") == by_signal
    )


def _slot_type(slot: Slot, _: float) -> str:
    return "partitionable" if slot.is_partitionable else "dynamic" if slot.is_dynamic else "static"


class _AuditChange(NamedTuple):
    record: AuditRecord
    item: AuditItem


def _changes(rows: Sequence[Row[AuditRecord]]) -> Iterator[_AuditChange]:
    return (_AuditChange(row.item, item) for row in rows for item in row.item.items)


_ENTERED = _moment(_number("EnteredCurrentStatus"))
_OF_JOBS: dict[str, Fields] = {
    "OWNER": {"owner": jobs_and_slots.OWNER.text},
    "STATUS": {"status": jobs_and_slots.STATUS.text},
    "BATCH": {"batch": jobs_and_slots.BATCH.text},
    "SUBMITTED": {"submitted": _moment(_number("QDate"))},
    "RUN TIME": {"run_seconds": lambda job, now: round(jobs_and_slots.run_seconds(job, now))},
    "COMMAND": {"command": jobs_and_slots.COMMAND.text},
}
_ACCOUNT_FIGURES = (
    "priority", "factor", "usage", "cores", "quota", "running", "idle", "held", "core_hours",
)  # fmt: skip

_QUEUE = ExportLayout(
    partial(_each, Job),
    _job_id("id"),
    _OF_JOBS
    | {
        "FOR": {"since": _ENTERED},
        "CPUS": {"request_cpus": _number("RequestCpus")},
        "MEMORY": {"request_memory_mb": _number("RequestMemory")},
        "PRIO": {"priority": lambda job, _: job.ad.integer("JobPrio")},
        "NEXT RUN": {
            "next_run": _moment(
                lambda job, now: jobs_and_slots.next_run(job, now) and job.ad.number("DeferralTime")
            )
        },
        "SLOT": {"slot": jobs_and_slots.HOST.text},
    },
)
_HOLDS = ExportLayout(
    partial(_each, Job),
    {
        **_job_id("id"),
        "cause": lambda job, _: hold_cause(job).title,
        "reason": jobs_and_slots.HOLD_REASON.text,
        "machine": lambda job, _: last_machine(job),
    },
    {
        "JOBS": {},
        "OWNER": _OF_JOBS["OWNER"],
        "FOR": {"since": _ENTERED},
        "CODE": {"code": _number("HoldReasonCode"), "subcode": _number("HoldReasonSubCode")},
    },
)
_HISTORY = ExportLayout(
    partial(_each, Job),
    _job_id("id"),
    _OF_JOBS
    | {
        "EXIT": {
            "exit_code": _only(_ended(by_signal=False), _number("ExitCode")),
            "exit_signal": _only(_ended(by_signal=True), _number("ExitSignal")),
        },
        "ENDED": {"ended": _ENTERED},
        "CPUS": _use("Cpus", "cpus"),
        "MEMORY": _use("Memory", "memory_mb"),
        "DISK": _use("Disk", "disk_kb"),
    },
)
_SLOTS = ExportLayout(
    partial(_each, Slot),
    {"slot": _member("name"), "machine": _member("machine"), "type": _slot_type},
    {
        "STATE": {
            "state": _member("state"),
            "activity": _member("activity"),
            "is_draining": _member("is_draining"),
        },
        "ADDRESS": {"address": _text("EC2InstanceAddress")},
        "UP": {"up_since": _only(attrgetter("is_instance"), _moment(_number("JobStart")))},
        "CPUS": {"cpus": _number("Cpus")},
        "MEMORY": {"memory_mb": _number("Memory")},
        "GPUS": {"gpus": lambda slot, _: slot.ad.number("GPUs") or 0},
        "DISK": {"disk_kb": _number("Disk")},
        "LOAD": {"load": _number("LoadAvg")},
        "JOB": {
            "job": _text("JobId"),
            "global_job_id": _text("GlobalJobId"),
            "user": _text("RemoteUser"),
        },
        "HEARD": {"last_heard": _moment(_number("LastHeardFrom"))},
        "SYSTEM": {
            "system": lambda slot, _: slot.ad.string("OpSysAndVer") or slot.ad.string("OpSys"),
            "arch": _text("Arch"),
        },
    },
)
_LEASES = ExportLayout(
    partial(_each, Lease),
    _job_id("job.id"),
    {
        "OWNER": {"owner": _member("job.owner")},
        "SLOT": {"slot": _member("slot")},
        "STATE": {"state": _member("state.value")},
        "LEASE": {"duration": _member("duration")},
        "HEARD": {"last_heard": _moment(_member("last_heard"))},
        "LEFT": {"remaining": Lease.remaining},
    },
)
_USERS = ExportLayout(
    partial(_each, Account),
    {"name": _member("name")},
    {
        "KIND": {"is_group": _member("is_group")},
        **{name.replace("_", " ").upper(): {name: _member(name)} for name in _ACCOUNT_FIGURES},
    },
)
_DOCTOR = ExportLayout(
    partial(_each, Finding),
    {
        "rule": _member("rule"),
        "severity": _member("severity.value"),
        "headline": _member("headline"),
        "subjects": lambda finding, _: " ".join(finding.subjects),
    },
    {
        "JOBS": {"jobs": _member("jobs")},
        "CORES": {"cores": _member("cores")},
        "FIX": {"fix": lambda finding, _: finding.fix and finding.fix.summary},
    },
)
_AUDIT = ExportLayout(
    _changes,
    {
        "id": _member("record.id"),
        "time": _moment(_member("record.time")),
        "subject": _member("item.subject"),
    },
    {
        "WHO": {"user": _member("record.user"), "owner": _member("item.owner")},
        "OUTCOME": {"outcome": _member("item.outcome"), "message": _member("item.message")},
        "CHANGE": {
            **{name: _member(f"record.{name}") for name in ("action", "attribute", "reason")},
            **{name: _member(f"item.{name}") for name in ("old", "new")},
        },
    },
)
_TIMELINE = ExportLayout(
    partial(_each, Stage),
    {"time": _moment(_member("step.time"))},
    {
        "STEP": {"step": _member("step.kind.value")},
        "FOR": {"seconds": _member("seconds")},
        "WHY": {"by": _member("step.by"), "detail": _member("step.detail")},
    },
)
_AD = ExportLayout(
    partial(_each, AttributeRow),
    {"attribute": _member("name")},
    {"VALUE": {"expr": _member("expr.text")}},
)

#: By the pane's title.
LAYOUTS = {
    "Queue": _QUEUE,
    "Slots": _SLOTS,
    "Holds": _HOLDS,
    "Leases": _LEASES,
    "Users": _USERS,
    "Doctor": _DOCTOR,
    "History": _HISTORY,
    "Audit": _AUDIT,
    "Timeline": _TIMELINE,
    "Job or slot": _AD,
}
