"""The columns of finished jobs, for the command line and the History pane alike."""

from typing import NamedTuple

from condor_tui.columns import jobs_and_slots
from condor_tui.columns.column import Column
from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.resource_usage import peak_use
from scheduler_core.model import Job, JobStatus, units


class ResourceUse(NamedTuple):
    """Of one resource, in its attribute's unit. What is not known is None."""

    resource: str
    used: float | None
    requested: float | None

    @classmethod
    def of(cls, job: Job, resource: str) -> "ResourceUse":
        return cls(resource, _used(job, resource), _requested(job, resource))

    @property
    def share(self) -> float | None:
        return self.used / self.requested if self.used is not None and self.requested else None

    def amount(self, value: float | None) -> str:
        if value is None:
            return "?"
        return units.readable(self.resource, value, 0) or jobs_and_slots.figure(value)

    def __str__(self) -> str:
        """Such as "1.5/2 GB"."""
        if self.used is None and not self.requested:
            return ""
        used, requested = self.amount(self.used), self.amount(self.requested)
        return f"{used.removesuffix(' ' + requested.rpartition(' ')[2])}/{requested}"


def _has_run(job: Job) -> bool:
    return job.ad.flag("RemoteWallClockTime") or job.ad.flag("NumJobStarts")


def _requested(job: Job, resource: str) -> float | None:
    ad, name = job.ad, f"Request{resource}"
    request = ad.get(name)
    if request is None or request.literal or not _has_run(job):
        return ad.number(name)
    # An expression may follow the usage, and so have changed since the match.
    follows_usage = f"{resource}Usage".lower() in request.text.lower()
    return ad.number(f"{resource}Provisioned") or (None if follows_usage else ad.number(name))


def _used(job: Job, resource: str) -> float | None:
    if not _has_run(job):
        return None
    if resource == "Cpus":
        return _cores_used(job.ad)
    # A job that ends before it is first measured is left with 0.
    return peak_use(job.ad, resource) or None


def _cores_used(ad: ClassAd) -> float | None:
    """RemoteUserCpu is of the last run alone, but RemoteWallClockTime of them all."""
    spans = [("Remote", "LastRemote"), ("CumulativeRemote", "Remote")]
    if ad.integer("NumJobStarts") <= 1:
        spans.append(("Remote", "Remote"))
    for cpu, wall in spans:
        user, seconds = ad.number(f"{cpu}UserCpu"), ad.number(f"{wall}WallClockTime")
        if seconds and user is not None:
            return (user + (ad.number(f"{cpu}SysCpu") or 0)) / seconds
    return None


def exit_text(job: Job) -> str:
    if job.status is not JobStatus.COMPLETED:
        return ""
    if job.ad.flag("ExitBySignal"):
        return f"signal {job.ad.integer('ExitSignal')}"
    return str(job.ad.integer("ExitCode")) if "ExitCode" in job.ad else ""


def _use_column(title: str, resource: str) -> Column:
    return Column(title, lambda job, _: str(ResourceUse.of(job, resource)), is_numeric=True)


RESOURCES = {"CPUS": "Cpus", "MEMORY": "Memory", "DISK": "Disk"}
HISTORY_COLUMNS = (
    jobs_and_slots.ID,
    jobs_and_slots.OWNER,
    jobs_and_slots.STATUS,
    Column("EXIT", lambda job, _: exit_text(job)),
    jobs_and_slots.SUBMITTED,
    Column("ENDED", lambda job, _: jobs_and_slots.date(job.ad.number("EnteredCurrentStatus"))),
    jobs_and_slots.RUN_TIME,
    *(_use_column(title, resource) for title, resource in RESOURCES.items()),
    jobs_and_slots.BATCH,
    jobs_and_slots.COMMAND,
)
