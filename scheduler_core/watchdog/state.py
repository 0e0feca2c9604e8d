"""What the watchdog must remember from round to round. Times are by the pool's clock."""

from dataclasses import dataclass, field

from scheduler_core.model import Job


def job_key(job: Job) -> str:
    """Unlike its id, this stays the same when the pool gains a schedd, and is never used again."""
    return job.ad.string("GlobalJobId") or f"{job.id}#{job.ad.integer('QDate')}"


def spell_of(job: Job) -> str:
    """Tells one run, or one hold, from the job's next."""
    stamps = ("JobStatus", "EnteredCurrentStatus", "RemoteHost", "HoldReasonCode")
    return " ".join(str(job.ad.get(name, "-")) for name in stamps)


@dataclass(kw_only=True)
class JobState:
    #: The clauses that we have added to its Requirements, by the startd that each keeps it off.
    exclusions: dict[str, str] = field(default_factory=dict)
    #: A clause that could not be taken out is left alone until then.
    restore_after: float = 0
    releases: int = 0
    #: The run or hold that we last acted on. Whatever came of that, it is not done again.
    acted_on: str = ""
    #: The reason that we gave when we last held it.
    hold_reason: str = ""


@dataclass(kw_only=True)
class Problem:
    rule: str
    severity: str
    headline: str
    subjects: list[str]
    since: float


@dataclass(kw_only=True)
class WatchdogState:
    """All of it survives a restart."""

    #: When each action of the last hour was taken.
    actions: list[float] = field(default_factory=list)
    #: By `job_key`.
    jobs: dict[str, JobState] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def of(self, job: Job) -> JobState:
        return self.jobs.setdefault(job_key(job), JobState())
