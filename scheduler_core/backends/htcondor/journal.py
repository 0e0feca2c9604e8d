"""Where this pool may have jobs, so that a later daemon can clear away what a crash left there.

Each fact is the name of an empty file, which cannot be half written.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from scheduler_core.policy.routing import RouteTarget
from scheduler_core.support.safe_files import sync_folder


class UsedSchedd(NamedTuple):
    destination: RouteTarget
    token: str
    uid: int


class ScheddJournal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def entries(self) -> list[UsedSchedd]:
        names = (unquote(path.name).split() for path in self._folder.glob("*"))
        return [
            UsedSchedd(RouteTarget(words[0], words[1]), words[2], int(words[3]))
            for words in names
            if len(words) == 4 and words[3].isdecimal()
        ]

    def add(self, entry: UsedSchedd) -> None:
        """Raises OSError."""
        if not self._path(entry).exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._path(entry).touch()
            sync_folder(self._folder)

    @contextmanager
    def lock(self, entry: UsedSchedd) -> Iterator[int]:
        """A locked descriptor, which a child can inherit. Raises OSError if another has it."""
        self.add(entry)
        with self._path(entry).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield file.fileno()

    def discard(self, entry: UsedSchedd) -> None:
        self._path(entry).unlink(missing_ok=True)

    def _path(self, entry: UsedSchedd) -> Path:
        words = (*entry.destination, entry.token, str(entry.uid))
        return self._folder / quote(" ".join(words), safe="@:")
