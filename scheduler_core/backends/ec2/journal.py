"""What we may have made at an endpoint, written down before we make it.

A record outlives its job, and no edit of the job changes it, so it always says where to look.
"""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from scheduler_core.backends.ec2.client import EC2Account
from scheduler_core.scheduler.events import RunId
from scheduler_core.support.safe_files import regular_only, replace_file, sync_folder

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class JournalEntry:
    run: RunId
    account: EC2Account
    #: The digest of the access key that the instance was launched with.
    identity: str = ""
    has_key_pair: bool = False
    #: RunInstances may have been carried out.
    may_exist: bool = False
    instance: str = ""
    #: The instance's address and volumes are attached.
    is_equipped: bool = False
    #: Why they cannot be attached. The job is held for this once the instance has ended.
    refusal: str = ""
    #: We terminated the instance before it ended by itself.
    is_killed: bool = False
    #: When the scheduler was done with the run, by the wall clock.
    forgotten_at: float | None = None


class EC2Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def records(self) -> list[JournalEntry]:
        records = []
        for path in sorted(self._folder.glob("*.json")):
            try:
                with open(path, "rb", opener=regular_only) as file:
                    saved = json.load(file)
                records.append(JournalEntry(**saved | {"account": EC2Account(*saved["account"])}))
            except (ValueError, TypeError, KeyError):
                _log.warning("%s is damaged; its instance will be looked for by its tag", path)
        return records

    def has(self, run: RunId) -> bool:
        return self._path(run).exists()

    def save(self, record: JournalEntry) -> None:
        """Raises OSError."""
        self._folder.mkdir(0o700, exist_ok=True)
        replace_file(self._path(record.run), json.dumps(asdict(record)))
        sync_folder(self._folder.parent)

    def remove(self, run: RunId) -> None:
        self._path(run).unlink(missing_ok=True)

    def _path(self, run: RunId) -> Path:
        return self._folder / f"{run}.json"
