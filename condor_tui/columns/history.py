"""The columns of finished jobs: how they ended, and what they used."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from condor_tui.columns import jobs
from condor_tui.columns.column import Column
from condor_tui.columns.formats import figure
from condor_tui.common.styled_text import Line
from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.resource_usage import peak_use
from scheduler_core.model import Job, JobStatus, units

# Usage is rounded up, and sampled, so a little over is no excess.
_EXCESS = 1.05


class ResourceUse(NamedTuple):
    """A job's use of one resource, in its attribute's unit. What is not known is None."""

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
        return units.readable(self.resource, value, 0) or figure(value)

    def __str__(self) -> str:
        """Used over requested, such as "1.5/2 GB"."""
        if self.used is None and not self.requested:
            return ""
        used, requested = self.amount(self.used), self.amount(self.requested)
        return f"{used.removesuffix(' ' + requested.rpartition(' ')[2])}/{requested}"


def _has_run(job: Job) -> bool:
    return job.ad.flag("RemoteWallClockTime") or job.ad.flag("NumJobStarts")


def _requested(job: Job, resource: str) -> float | None:
    # An old record in a recording may lack what its request refers to, which then has no value.
    ad, name = job.ad.projected(None), f"Request{resource}"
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
    """CPU time over wall time. RemoteUserCpu covers the last run, RemoteWallClockTime all runs."""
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


def outcome_of(job: Job) -> tuple[str, str, str]:
    """How the job ended: a word, a sign and a role."""
    # Imported here, since the command line never needs the event log's reader for its table.
    from scheduler_core.job_log.timeline_entries import EntryKind, last_change

    if job.status is not JobStatus.COMPLETED:
        return job.status.label, "–", "muted"
    kind, _ = last_change(job) or (None, "")
    return ("failed", "✗", "bad") if kind is EntryKind.FAILED else ("succeeded", "✓", "good")


def _exit(job: Job, _: float) -> Line:
    word, sign, role = outcome_of(job)
    return [(f"{sign} {exit_text(job) or word}", role)]


def _exit_field(attribute: str, job: Job, _: float) -> float | None:
    applies = job.ad.flag("ExitBySignal") == (attribute == "ExitSignal")
    return job.ad.number(attribute) if applies and job.status is JobStatus.COMPLETED else None


def _use_column(title: str, resource: str, field: str, expendable: int = 0) -> Column[Job]:
    use_of = partial(ResourceUse.of, resource=resource)

    def cell(job: Job, _: float) -> Line:
        use = use_of(job)
        if (use.share or 0) > _EXCESS:
            return [(f"! {use}", "warning")]
        used, slash, requested = str(use).partition("/")
        return [(used, ""), (slash + requested, "muted")]

    return Column[Job](
        title,
        cell,
        widest=32,
        cli_cell=lambda job, _: str(use_of(job)),
        is_numeric=True,
        expendable=expendable,
        sort_key=lambda job: -1 if (share := use_of(job).share) is None else share,
        fields={
            f"used_{field}": lambda job, _: _used(job, resource),
            f"request_{field}": lambda job, _: _requested(job, resource),
        },
    )


HISTORY_COLUMNS = (
    replace(jobs.ID, widest=32),
    replace(jobs.OWNER, widest=32, narrowest=None),
    replace(jobs.STATUS, cell=jobs.status_label, expendable=7),
    Column[Job](
        "EXIT",
        _exit,
        widest=32,
        cli_cell=lambda job, _: exit_text(job),
        has_sign=True,
        sort_key=lambda job: (outcome_of(job)[0], exit_text(job).zfill(12)),
        fields={
            "exit_code": partial(_exit_field, "ExitCode"),
            "exit_signal": partial(_exit_field, "ExitSignal"),
        },
    ),
    replace(jobs.SUBMITTED, expendable=6),
    jobs.date_column("ENDED", "EnteredCurrentStatus"),
    replace(jobs.RUN_TIME, expendable=2),
    _use_column("CPUS", "Cpus", "cpus"),
    _use_column("MEMORY", "Memory", "memory_mb"),
    _use_column("DISK", "Disk", "disk_kb", expendable=3),
    replace(jobs.BATCH, narrowest=12, expendable=4),
    replace(jobs.COMMAND, widest=80, narrowest=12, expendable=5),
)
