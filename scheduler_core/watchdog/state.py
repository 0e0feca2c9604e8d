"""What the watchdog remembers from round to round, and its file. Times are by the pool's clock."""

import fcntl
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from scheduler_core.model import Job
from scheduler_core.operations.problems import Problem
from scheduler_core.pools.pool import BadRequest, Refused
from scheduler_core.support.safe_files import regular_only, replace_file
from scheduler_core.wire.messages import expect

FORMAT_VERSION = 1


def job_key(job: Job) -> str:
    """A job's key. Unlike its id, it is never reused, and survives the pool gaining a schedd."""
    return job.ad.string("GlobalJobId") or f"{job.id}#{job.ad.integer('QDate')}"


def status_stamp(job: Job) -> str:
    """A stamp that tells one run, or one hold, from the job's next."""
    stamps = ("JobStatus", "EnteredCurrentStatus", "RemoteHost", "HoldReasonCode")
    return " ".join(str(job.ad.get(name, "-")) for name in stamps)


@dataclass(kw_only=True)
class JobState:
    #: The clauses that we added to the job's Requirements, by the startd that each excludes.
    exclusions: dict[str, str] = field(default_factory=dict)
    #: A clause that could not be taken out is left alone until then.
    restore_after: float = 0
    releases: int = 0
    #: The run or hold that we last acted on. Whatever came of that, it is not done again.
    acted_on: str = ""
    #: The reason that we gave when we last held the job.
    hold_reason: str = ""


@dataclass(kw_only=True)
class WatchdogState:
    """What survives a restart of the watchdog."""

    #: When each action of the last hour was taken.
    actions: list[float] = field(default_factory=list)
    #: What we know of each job, by `job_key`.
    jobs: dict[str, JobState] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def of(self, job: Job) -> JobState:
        return self.jobs.setdefault(job_key(job), JobState())


class StateFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._lock_path = f"{path}.lock"
        self._lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise Refused(f"another watchdog is already using {path}") from None

    def load(self) -> WatchdogState:
        """Read the state. A damaged file is refused: a new one would lose the cap and clauses."""
        try:
            with open(self.path, "rb", opener=regular_only) as file:
                document = json.load(file)
            if (version := document["version"]) != FORMAT_VERSION:
                raise BadRequest(
                    f"{self.path} has format version {version}, and this release reads "
                    f"{FORMAT_VERSION}"
                )
            return _read_state(document)
        except FileNotFoundError:
            return WatchdogState()
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise BadRequest(
                f"{self.path} is damaged, or is not a watchdog's state ({error}); mend it, or move "
                "it away to start with no memory of tries and exclusions"
            ) from None

    def save(self, state: WatchdogState) -> None:
        """Write the state. Raises OSError."""
        self._keep_lock()
        text = json.dumps({"version": FORMAT_VERSION, **asdict(state)}, indent=1) + "\n"
        replace_file(self.path, text)

    def _keep_lock(self) -> None:
        """Remake a deleted lock file. If another watchdog has started meanwhile, give way."""
        if not os.path.lexists(self._lock_path):
            lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            self.close()
            self._lock = lock
        if not os.path.samestat(os.fstat(self._lock), os.stat(self._lock_path)):
            raise OSError(f"another watchdog has taken over {self.path}")
        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def close(self) -> None:
        os.close(self._lock)


def _read_state(document: dict[str, Any]) -> WatchdogState:
    return WatchdogState(
        actions=[float(when) for when in document["actions"]],
        jobs={key: _job(entry) for key, entry in expect(document["jobs"], dict).items()},
        problems=[_problem(entry) for entry in document["problems"]],
    )


def _job(entry: dict[str, Any]) -> JobState:
    clauses = expect(entry["exclusions"], dict)
    return JobState(
        exclusions={startd: expect(clause, str) for startd, clause in clauses.items()},
        restore_after=float(entry["restore_after"]),
        releases=expect(entry["releases"], int),
        acted_on=expect(entry["acted_on"], str),
        hold_reason=expect(entry["hold_reason"], str),
    )


def _problem(entry: dict[str, Any]) -> Problem:
    texts = {key: expect(entry[key], str) for key in ("rule", "severity", "headline")}
    subjects = [expect(subject, str) for subject in entry["subjects"]]
    return Problem(**texts, subjects=subjects, since=float(entry["since"]))
