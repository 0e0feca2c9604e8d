"""The folders that keep jobs' checkpoints from one run to the next. Each belongs to its owner."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scheduler_core.backends.local.force_stop import remove_as
from scheduler_core.classad import ClassAd
from scheduler_core.model import JobId
from scheduler_core.support.safe_files import sync_folder

_log = logging.getLogger(__name__)
_DISCARDED = ".discarded"


class CheckpointSpool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def folder_for(self, job: JobId, ad: ClassAd, uid: int) -> str:
        """The job's folder, which is made if need be. Raises OSError."""
        path = self._path(job, ad)
        if not path.exists():
            self._folder.mkdir(exist_ok=True)
            self._folder.chmod(0o711)
            path.mkdir(0o700)
            for parent in (self._folder, self._folder.parent):
                sync_folder(parent)
        os.chown(path, uid, -1)
        return str(path)

    def discard(self, job: JobId, ad: ClassAd) -> bool:
        """Mark a finished job's folder for `clear`. Returns whether it had one."""
        with suppress(OSError):
            path = self._path(job, ad)
            path.rename(f"{path}{_DISCARDED}")
            return True
        return False

    def clear(self) -> None:
        """Remove the discarded folders. This blocks."""
        for path in self._folder.glob(f"*{_DISCARDED}"):
            with suppress(OSError, KeyError):
                remove_as(path.stat().st_uid, str(path))
                path.rmdir()

    def report_unlisted(self, is_queued: Callable[[JobId], bool]) -> None:
        for path in self._folder.glob("[0-9]*.*-*[0-9]"):
            with suppress(ValueError):
                cluster, proc = map(int, path.name.partition("-")[0].split("."))
                if not is_queued(JobId(cluster, proc)):
                    _log.warning(
                        "%s has the checkpoint of an unlisted job; remove it when done", path
                    )

    def _path(self, job: JobId, ad: ClassAd) -> Path:
        # After a restore of the queue, another job may get the same id.
        return self._folder / f"{job}-{ad.integer('QDate')}-{ad.integer('OwnerUid')}"
