"""How a pool is recorded, as the flags of `record` and the [record] table of a file give it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scheduler_core.files.toml.fields import Reader, megabytes, read_table, seconds, within
from scheduler_core.model.units import MB


def _kept(value: object) -> float:
    """A slip would drop most of a recording at once, so 7 is not taken for seconds."""
    found = seconds(value)
    if not isinstance(value, str) or value.strip()[-1] in "0123456789.M":
        raise ValueError(f'give it a plain unit, such as "7d" or "90min", not {value!r}')
    return found


READERS: dict[str, Reader] = {
    "every": within(seconds, 1, 86400),
    "keep": within(_kept, 1),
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
