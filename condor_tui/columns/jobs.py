"""The columns of jobs. Their widths are the Queue pane's."""

from collections import Counter
from collections.abc import Callable
from operator import attrgetter

from condor_tui.columns.column import Column, TimeField, ad_number, job_id_column, member_column
from condor_tui.columns.formats import amount, date, duration, since
from condor_tui.common.styled_text import Span, joined
from scheduler_core.model import Job, JobStatus, units

_SIGNS = {
    JobStatus.RUNNING: ("●", "good"),
    JobStatus.TRANSFERRING_OUTPUT: ("»", "good"),
    JobStatus.SUSPENDED: ("‖", "warning"),
    JobStatus.IDLE: ("○", ""),
    JobStatus.HELD: ("■", "warning"),
    JobStatus.COMPLETED: ("✓", "muted"),
    JobStatus.REMOVED: ("✗", "muted"),
    JobStatus.UNKNOWN: ("?", "muted"),
}


def status_cell(status: JobStatus) -> list[Span]:
    sign, role = _SIGNS[status]
    return [(f"{sign} {status.label.split()[0]}", role)]


def status_counts(counts: Counter[JobStatus]) -> list[Span]:
    parts = ([(f"{sign} {counts[s]:,}", role)] for s, (sign, role) in _SIGNS.items() if counts[s])
    return joined(parts, " ")


def status_label(job: Job, _: float) -> str:
    return job.status.label


def batch_name(job: Job, _: float = 0) -> str:
    return job.ad.string("JobBatchName") or job.ad.string("DAGNodeName")


def run_seconds(job: Job, now: float = 0) -> float:
    """Time on slots so far. The queue adds a run to the total only when that run ends."""
    started = job.ad.number("JobCurrentStartDate")
    current = max(0, now - started) if started and job.status.is_on_a_slot else 0
    return (job.ad.number("RemoteWallClockTime") or 0) + current


def _time_in_status(job: Job, now: float) -> str:
    """Seconds show only for the first minute, so that a steady queue stands still."""
    # A suspension leaves EnteredCurrentStatus as it was.
    is_suspended = job.status is JobStatus.SUSPENDED
    entered = job.ad.integer("LastSuspensionTime" if is_suspended else "EnteredCurrentStatus")
    seconds = max(0, now - entered)
    return units.duration(seconds if seconds < 60 else seconds // 60 * 60) if entered else ""


def _next_run(job: Job, now: float) -> float | None:
    due = job.ad.number("DeferralTime")
    return due if due and due > now and job.status in (JobStatus.IDLE, JobStatus.RUNNING) else None


def _slot_name(job: Job, _: float = 0) -> str:
    return job.ad.string("RemoteHost") if job.status.is_on_a_slot else ""


def _integer(attribute: str) -> Callable[[Job], int]:
    return lambda job: job.ad.integer(attribute)


def date_column(title: str, attribute: str, expendable: int = 0) -> Column[Job]:
    return Column[Job](
        title,
        lambda job, _: date(job.ad.number(attribute)),
        expendable=expendable,
        sort_key=_integer(attribute),
        fields={title.lower(): TimeField(ad_number(attribute))},
    )


def _request_column(title: str, attribute: str, field: str, expendable: int) -> Column[Job]:
    return Column[Job](
        title,
        lambda job, _: amount(attribute, job.ad.number(attribute)),
        is_numeric=True,
        expendable=expendable,
        sort_key=lambda job: job.ad.number(attribute) or 0,
        fields={field: ad_number(attribute)},
    )


ID: Column[Job] = job_id_column("ID", "id")
OWNER: Column[Job] = member_column("OWNER", "owner", widest=20, narrowest=8)
STATUS = Column[Job](
    "STATUS",
    lambda job, _: status_cell(job.status),
    widest=32,
    cli_cell=status_label,
    has_sign=True,
    sort_key=attrgetter("status"),
    fields={"status": status_label},
)
IN_STATUS = Column[Job](
    "FOR",
    _time_in_status,
    cli_cell=lambda job, now: since(job.ad.number("EnteredCurrentStatus"), now),
    is_numeric=True,
    expendable=2,
    # Python compares floats far sooner than ints of this size.
    sort_key=lambda job: -float(job.ad.integer("EnteredCurrentStatus")),
    fields={"since": TimeField(ad_number("EnteredCurrentStatus"))},
)
BATCH = Column[Job](
    "BATCH", batch_name, 32, 16, expendable=1, sort_key=batch_name, fields={"batch": batch_name}
)
CPUS = _request_column("CPUS", "RequestCpus", "request_cpus", expendable=4)
MEMORY = _request_column("MEMORY", "RequestMemory", "request_memory_mb", expendable=3)
PRIORITY = Column[Job](
    "PRIO",
    lambda job, _: str(job.ad.integer("JobPrio")),
    is_numeric=True,
    expendable=8,
    sort_key=_integer("JobPrio"),
    fields={"priority": lambda job, _: job.ad.integer("JobPrio")},
)
SUBMITTED = date_column("SUBMITTED", "QDate", expendable=9)
RUN_TIME = Column[Job](
    "RUN TIME",
    lambda job, now: duration(run_seconds(job, now) or None),
    is_numeric=True,
    expendable=7,
    sort_key=run_seconds,
    fields={"run_seconds": lambda job, now: round(run_seconds(job, now))},
)
NEXT_RUN = Column[Job](
    "NEXT RUN",
    lambda job, now: f"in {units.duration(due - now)}" if (due := _next_run(job, now)) else "",
    expendable=5,
    sort_key=_integer("DeferralTime"),
    fields={"next_run": TimeField(_next_run)},
)
SLOT = Column[Job](
    "SLOT", _slot_name, 32, expendable=6, sort_key=_slot_name, fields={"slot": _slot_name}
)
COMMAND: Column[Job] = member_column("COMMAND", "command", widest=120, narrowest=16)
HOLD_REASON = Column[Job]("REASON", lambda job, _: job.ad.string("HoldReason"))

QUEUE_COLUMNS = (
    ID, OWNER, STATUS, BATCH, SUBMITTED, RUN_TIME, NEXT_RUN, PRIORITY, CPUS, MEMORY, SLOT, COMMAND,
)  # fmt: skip
HOLD_COLUMNS = (ID, OWNER, IN_STATUS, HOLD_REASON)
