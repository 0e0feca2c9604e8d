"""A job's file as a recording keeps it."""

from typing import NamedTuple, Self

from scheduler_core.pools.pool import FilePart, NotWritten, PoolError, Refused


class FileCopy(NamedTuple):
    text: str
    is_only_the_end: bool = False
    #: Why the file could not be read.
    problem: str = ""
    is_missing: bool = False

    @classmethod
    def of_failure(cls, error: PoolError) -> Self:
        return cls("", problem=str(error), is_missing=isinstance(error, NotWritten))

    def part(self, place: str, start: int, limit: int) -> FilePart:
        """As `Pool.read_file`."""
        if self.problem:
            raise (NotWritten if self.is_missing else Refused)(self.problem)
        if self.is_only_the_end and start >= 0:
            raise Refused(f"the recording has only the end of {place}")
        data = self.text.encode(errors="replace")
        start = max(0, len(data) + start) if start < 0 else start
        return FilePart(place=place, data=data[start:][:limit], start=start, size=len(data))
