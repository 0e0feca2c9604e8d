"""The columns of tables, for the command line and the panes alike."""

import time

from condor_tui.columns.column import Column
from scheduler_core.classad import ClassAd
from scheduler_core.model import Job, JobStatus, Slot, Snapshot, units


def batch_name(job: Job) -> str:
    return job.ad.string("JobBatchName") or job.ad.string("DAGNodeName")


def run_seconds(job: Job, now: float) -> float:
    """Time on slots so far. The queue adds a run to the total only when that run ends."""
    started = job.ad.number("JobCurrentStartDate")
    current = max(0, now - started) if started and job.status.is_on_a_slot else 0
    return (job.ad.number("RemoteWallClockTime") or 0) + current


def next_run(job: Job, now: float) -> str:
    due = job.ad.number("DeferralTime")
    is_ahead = due and due > now and job.status in (JobStatus.IDLE, JobStatus.RUNNING)
    return f"in {units.duration(due - now)}" if due and is_ahead else ""


def requested(job: Job, resource: str) -> str:
    name = f"Request{resource}"
    return _amount(name, job.ad.number(name))


def _amount(attribute: str, value: float | None) -> str:
    return "" if value is None else units.readable(attribute, value, 0) or f"{value:g}"


def date(seconds: float | None) -> str:
    is_date = seconds is not None and 0 < seconds < 2**35
    return time.strftime("%m-%d %H:%M", time.localtime(seconds)) if is_date else ""


def _since(seconds: float | None, now: float) -> str:
    return units.duration(max(0, now - seconds)) if seconds else ""


def _usage(slot: Slot, resource: str) -> str:
    if slot.is_instance:
        return ""
    total = _amount(resource, slot.total(resource))
    return (
        f"{_amount(resource, slot.in_use(resource))}/{total} used"
        if slot.is_partitionable
        else total
    )


ID = Column("ID", lambda job, _: str(job.id))
OWNER = Column("OWNER", lambda job, _: job.owner)
STATUS = Column("STATUS", lambda job, _: job.status.label)
BATCH = Column("BATCH", lambda job, _: batch_name(job))
SUBMITTED = Column("SUBMITTED", lambda job, _: date(job.ad.number("QDate")))
RUN_TIME = Column(
    "RUN TIME",
    lambda job, now: units.duration(seconds) if (seconds := run_seconds(job, now)) else "",
    is_numeric=True,
)
NEXT_RUN = Column("NEXT RUN", next_run)
PRIORITY = Column("PRIO", lambda job, _: str(job.ad.integer("JobPrio")), is_numeric=True)
CPUS = Column("CPUS", lambda job, _: requested(job, "Cpus"), is_numeric=True)
MEMORY = Column("MEMORY", lambda job, _: requested(job, "Memory"), is_numeric=True)
HOST = Column("SLOT", lambda job, _: job.ad.string("RemoteHost") if job.status.is_on_a_slot else "")
COMMAND = Column("COMMAND", lambda job, _: job.command)
IN_STATUS = Column(
    "FOR", lambda job, now: _since(job.ad.number("EnteredCurrentStatus"), now), is_numeric=True
)
HOLD_REASON = Column("REASON", lambda job, _: job.ad.string("HoldReason"))

QUEUE_COLUMNS = (
    ID, OWNER, STATUS, BATCH, SUBMITTED, RUN_TIME, NEXT_RUN, PRIORITY, CPUS, MEMORY, HOST, COMMAND,
)  # fmt: skip
HOLD_COLUMNS = (ID, OWNER, IN_STATUS, HOLD_REASON)


def _instance(slot: Slot, now: float) -> str:
    if not slot.is_instance:
        return ""
    state, address = map(slot.ad.string, ("GridJobStatus", "EC2InstanceAddress"))
    return ", ".join(filter(None, (state, address, _since(slot.ad.number("JobStart"), now))))


def _schedd_of(ad: ClassAd) -> str:
    return ad.string("GlobalJobId").partition("#")[0]


def has_several_schedds(snapshot: Snapshot) -> bool:
    """Slots may also run the jobs of schedds that the source does not cover."""
    ads = [slot.ad for slot in snapshot.slots] + [job.ad for job in snapshot.jobs[:1]]
    names = set(map(_schedd_of, ads)) - {""}
    is_labelled = any(job.id.schedd for job in snapshot.jobs[:1])
    return len(names) > 1 or len(snapshot.schedds) > 1 or is_labelled


def job_text(slot: Slot, *, with_schedd: bool) -> str:
    number, schedd = slot.ad.string("JobId"), _schedd_of(slot.ad)
    return f"{schedd}#{number}" if with_schedd and schedd and number else number


def slot_columns(snapshot: Snapshot) -> list[Column]:
    several = has_several_schedds(snapshot)
    job = Column("JOB", lambda slot, _: job_text(slot, with_schedd=several))
    return [job if column.title == job.title else column for column in SLOT_COLUMNS]


SLOT_COLUMNS = (
    Column("SLOT", lambda slot, _: slot.name),
    Column("STATE", lambda slot, _: slot.state),
    Column("ACTIVITY", lambda slot, _: slot.activity),
    Column("INSTANCE", _instance),
    Column("CPUS", lambda slot, _: _usage(slot, "Cpus"), is_numeric=True),
    Column("MEMORY", lambda slot, _: _usage(slot, "Memory"), is_numeric=True),
    Column(
        "GPUS", lambda slot, _: _usage(slot, "GPUs") if slot.total("GPUs") else "", is_numeric=True
    ),
    Column("JOB", lambda slot, _: slot.ad.string("JobId")),
    Column("USER", lambda slot, _: slot.ad.string("RemoteUser")),
    Column(
        "HEARD", lambda slot, now: _since(slot.ad.number("LastHeardFrom"), now), is_numeric=True
    ),
)


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else units.duration(seconds)


def figure(number: float | None) -> str:
    return "" if number is None else f"{number:,.2f}".rstrip("0").rstrip(".")


LEASE_COLUMNS = (
    Column("JOB", lambda lease, _: str(lease.job.id)),
    Column("OWNER", lambda lease, _: lease.job.owner),
    Column("SLOT", lambda lease, _: lease.slot),
    Column("STATE", lambda lease, _: lease.state.value),
    Column("LEASE", lambda lease, _: _seconds(lease.duration or None), is_numeric=True),
    Column("HEARD", lambda lease, now: _since(lease.last_heard, now), is_numeric=True),
    Column("LEFT", lambda lease, now: _seconds(lease.remaining(now)), is_numeric=True),
)
ACCOUNT_COLUMNS = (
    Column("NAME", lambda account, _: account.name),
    Column("KIND", lambda account, _: "group" if account.is_group else "user"),
    Column("PRIORITY", lambda account, _: figure(account.priority), is_numeric=True),
    Column("FACTOR", lambda account, _: figure(account.factor), is_numeric=True),
    Column("USAGE", lambda account, _: figure(account.usage), is_numeric=True),
    Column("CORES", lambda account, _: figure(account.cores), is_numeric=True),
    Column("QUOTA", lambda account, _: figure(account.quota), is_numeric=True),
    Column("RUNNING", lambda account, _: figure(account.running), is_numeric=True),
    Column("IDLE", lambda account, _: figure(account.idle), is_numeric=True),
    Column("HELD", lambda account, _: figure(account.held), is_numeric=True),
    Column("CORE HOURS", lambda account, _: figure(account.core_hours), is_numeric=True),
)
