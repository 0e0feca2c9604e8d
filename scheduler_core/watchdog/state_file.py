"""The watchdog's memory on disk. One watchdog at a time has the file."""

import fcntl
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from scheduler_core.pools.pool import BadRequest, Refused
from scheduler_core.support.atomic_write import replace_file
from scheduler_core.support.regular_file import regular_only
from scheduler_core.watchdog.state import JobState, Problem, WatchdogState
from scheduler_core.wire.messages import expect

FORMAT_VERSION = 1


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
        """A damaged file is refused: starting afresh would reset the cap and lose our clauses."""
        try:
            with open(self.path, "rb", opener=regular_only) as file:
                document = json.load(file)
            if (version := document["version"]) != FORMAT_VERSION:
                raise BadRequest(
                    f"{self.path} has format version {version}, and this release reads "
                    f"{FORMAT_VERSION}"
                )
            return _memory(document)
        except FileNotFoundError:
            return WatchdogState()
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise BadRequest(
                f"{self.path} is damaged, or is not a watchdog's state ({error}); mend it, or move "
                "it away to start with no memory of tries and exclusions"
            ) from None

    def save(self, memory: WatchdogState) -> None:
        """Raises OSError."""
        self._keep_lock()
        text = json.dumps({"version": FORMAT_VERSION, **asdict(memory)}, indent=1) + "\n"
        replace_file(self.path, text)

    def _keep_lock(self) -> None:
        """Its file may be tidied away. If another watchdog then starts, this one gives way."""
        if not os.path.lexists(self._lock_path):
            lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            self.close()
            self._lock = lock
        if not os.path.samestat(os.fstat(self._lock), os.stat(self._lock_path)):
            raise OSError(f"another watchdog has taken over {self.path}")
        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def close(self) -> None:
        os.close(self._lock)


def _memory(document: dict[str, Any]) -> WatchdogState:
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
