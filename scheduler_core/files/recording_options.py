"""How a pool is recorded, as the flags of `record` and the [record] table of a file give it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scheduler_core.files.toml.fields import Reader, megabytes, read_table, seconds, within
from scheduler_core.model.units import MB

READERS: dict[str, Reader] = {
    "every": within(seconds, 1, 86400),
    "keep": within(seconds, 1),
    "max_size": lambda value: within(megabytes, 1)(value) * MB,
}


@dataclass(frozen=True, kw_only=True)
class RecordingOptions:
    #: The seconds between two readings.
    every: float = 60
    #: The seconds to keep, and the most bytes. None leaves a recording's own bound as it is.
    keep: float | None = None
    max_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class RecordTable(RecordingOptions):
    #: None is the folder where `--as-of` looks.
    to: Path | None = None


def read_record_table(table: object, folder: Callable[[object], Path] | None = None) -> RecordTable:
    """`folder` reads the key `to`, which is unknown without it. Raises TomlFileError."""
    given = read_table(table, "record", (READERS | {"to": folder}) if folder else READERS)
    return RecordTable(max_bytes=given.pop("max_size", None), **given)
