"""The columns of finished jobs, for the command line and the History pane alike."""

from typing import NamedTuple

from condor_tui import columns
from condor_tui.columns import Column
from scheduler_core.model import Job, JobStatus, units


class Use(NamedTuple):
    """Of one resource, in its attribute's unit. What is not known is None."""

    resource: str
    used: float | None
    requested: float | None

    @classmethod
    def of(cls, job: Job, resource: str) -> "Use":
        ad, request = job.ad, job.ad.get(f"Request{resource}")
        # A request that is an expression may follow the usage, and so have changed since the match.
        given = None if request and request.literal else ad.number(f"{resource}Provisioned")
        return cls(resource, _used(job, resource), given or ad.number(f"Request{resource}"))

    @property
    def share(self) -> float | None:
        return self.used / self.requested if self.used is not None and self.requested else None

    def amount(self, value: float | None) -> str:
        if value is None:
            return "?"
        return units.readable(self.resource, value, 0) or columns.figure(value)

    def __str__(self) -> str:
        """Such as "1.5/2 GB"."""
        if self.used is None and not self.requested:
            return ""
        used, requested = self.amount(self.used), self.amount(self.requested)
        return f"{used.removesuffix(' ' + requested.rpartition(' ')[2])}/{requested}"


def _used(job: Job, resource: str) -> float | None:
    ad = job.ad
    seconds = ad.number("LastRemoteWallClockTime") or ad.number("RemoteWallClockTime")
    if not (seconds or ad.integer("NumJobStarts")):
        return None
    if resource == "Cpus":
        parts = [ad.number(name) for name in ("RemoteUserCpu", "RemoteSysCpu")]
        return sum(filter(None, parts)) / seconds if seconds and parts[0] is not None else None
    # Only the embedded scheduler sets OwnerUid, and its DiskUsage is the estimate made at submit.
    return None if resource == "Disk" and "OwnerUid" in ad else ad.number(f"{resource}Usage")


def exit_text(job: Job) -> str:
    if job.status is not JobStatus.COMPLETED:
        return ""
    if job.ad.flag("ExitBySignal"):
        return f"signal {job.ad.integer('ExitSignal')}"
    return str(job.ad.integer("ExitCode")) if "ExitCode" in job.ad else ""


def _use_column(title: str, resource: str) -> Column[Job]:
    return Column[Job](title, lambda job, _: str(Use.of(job, resource)), is_number=True)


RESOURCES = {"CPUS": "Cpus", "MEMORY": "Memory", "DISK": "Disk"}
HISTORY_COLUMNS = (
    columns.ID,
    columns.OWNER,
    columns.STATUS,
    Column[Job]("EXIT", lambda job, _: exit_text(job)),
    columns.SUBMITTED,
    Column[Job]("ENDED", lambda job, _: columns.date(job.ad.number("EnteredCurrentStatus"))),
    columns.RUN_TIME,
    *(_use_column(title, resource) for title, resource in RESOURCES.items()),
    columns.BATCH,
    columns.COMMAND,
)
