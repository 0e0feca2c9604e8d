"""The file of records: JSON lines that any number of processes append to."""

import fcntl
import json
import mmap
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.model.units import LAST_DATE
from scheduler_core.pools.pool import BadRequest
from scheduler_core.support.safe_files import sync_folder

FORMAT_VERSION = 1
_ITEM_KEYS = {field.name for field in fields(AuditItem)}
_TEXT_KEYS = {field.name for field in fields(AuditRecord)} - {"time", "commands", "items"}


@dataclass(frozen=True)
class AuditPage:
    #: Newest first.
    records: tuple[AuditRecord, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class AuditTrail:
    path: Path

    def append(self, record: AuditRecord, part: int) -> None:
        """Write and sync a line, which overrides any earlier one for that part. Raises OSError."""
        document = {"version": FORMAT_VERSION, "part": part, **_filled_fields(record)}
        line = json.dumps(document | {"items": list(map(_filled_fields, record.items))}) + "\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            # A writer that died in mid-line must not take this line with it.
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = "\n" + line
            file.write(line.encode())
            file.flush()
            os.fsync(file.fileno())
        if not size:
            sync_folder(self.path.parent)

    def read(
        self, limit: int, is_wanted: Callable[[AuditRecord], bool] = lambda _: True
    ) -> AuditPage:
        """The newest wanted records, read from the file's end. Raises BadRequest."""
        parts: dict[str, dict[int, AuditRecord]] = {}
        unfinished: set[str] = set()
        warnings = []
        for offset, line in self._lines_backwards():
            try:
                part, record = _parsed(line)
            except (ValueError, TypeError, LookupError, RecursionError):
                warnings.append(f"{self.path}: the line at byte {offset:,} cannot be read")
                continue
            if record.id in parts or (len(parts) < limit and is_wanted(record)):
                parts.setdefault(record.id, {}).setdefault(part, record)
                (unfinished.discard if 0 in parts[record.id] else unfinished.add)(record.id)
            if len(parts) == limit and not unfinished:
                break
        return AuditPage(tuple(map(_joined, parts.values())), tuple(warnings))

    def version(self) -> object:
        """A value that differs whenever the file has changed."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def _lines_backwards(self) -> Iterator[tuple[int, bytes]]:
        try:
            with self.path.open("rb") as file:
                # The lock only finds a size that ends a line, so reading holds up no writer.
                fcntl.flock(file, fcntl.LOCK_SH)
                end = file.seek(0, os.SEEK_END)
                fcntl.flock(file, fcntl.LOCK_UN)
                if not end:
                    return
                with mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ) as data:
                    while end > 0:
                        start = data.rfind(b"\n", 0, end - 1) + 1
                        if line := data[start:end].strip():
                            yield start, line
                        end = start
        except FileNotFoundError:
            return
        except OSError as error:
            raise BadRequest(f"cannot read {self.path}: {error.strerror}") from None


def _filled_fields(value: AuditRecord | AuditItem) -> dict[str, object]:
    return {key: each for key, each in vars(value).items() if each != ""}


def _parsed(line: bytes) -> tuple[int, AuditRecord]:
    """The part's number and its record. Keys of a later release are ignored."""
    document = json.loads(line)
    if document["version"] > FORMAT_VERSION:
        raise ValueError("a later release wrote it")
    if not 0 <= (time := float(document["time"])) < LAST_DATE:
        raise ValueError("the time is no date")
    commands = tuple(map(str, document["commands"]))
    items = tuple(AuditItem(**_texts(item, _ITEM_KEYS)) for item in document["items"])
    record = AuditRecord(**_texts(document, _TEXT_KEYS), time=time, commands=commands, items=items)
    return int(document["part"]), record


def _texts(document: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    texts = {key: document[key] for key in keys.intersection(document)}
    for key, text in texts.items():
        if not isinstance(text, str) and (key, text) != ("old", None):
            raise ValueError(f"{key} is not text")
    return texts


def _joined(parts: dict[int, AuditRecord]) -> AuditRecord:
    ordered = [parts[number] for number in sorted(parts)]
    return replace(
        ordered[0],
        commands=tuple(command for part in ordered for command in part.commands),
        items=tuple(item for part in ordered for item in part.items),
    )
