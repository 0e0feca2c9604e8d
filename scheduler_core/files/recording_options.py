"""How a pool is recorded, as the flags of `record` and the [record] table of a file give it."""

from dataclasses import dataclass

from scheduler_core.files.toml.fields import Reader, megabytes, seconds, within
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
