"""Text that is read through a sliding window, so that a large dump is never held whole."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

#: A callback that gets the fraction that is done, from 0 to 1.
Progress = Callable[[float], None]
_CHUNK = 1 << 18
_EXCERPT_LENGTH = 60
_NO_ANSWER = "-- Failed to fetch ads from"
# The lines that come with a listing that is saved from a terminal, and are no part of it.
_BANNER_STARTS = (
    "#",
    "--",  # -- Schedd: ...
    "All queues are empty",
    r"Total for [\w.@ -]+: \d+ jobs; ",
    r"\d+ jobs; \d+ completed",
    r"[A-Z_]+:\d+:",  # why a schedd did not answer
    r"(?:Shared c|C)onnection to \S+ closed\.",  # ssh -t
    r"(?:\([\w.-]+\) )?(?:\[[\w.-]+@[^\]\n=]*\]|[\w.-]+@[^\s=]*|[\w.-]*)[$#](?!\S)",  # a prompt
)
#: A pattern for a banner, or for blanks. Files that were joined with cat each bring a BOM.
BANNER = rf"[\s\ufeff]+|(?:{'|'.join(_BANNER_STARTS)})[^\n]*"


class AdFormatError(ValueError):
    """Text that cannot be read as ads. The message names the file and the line."""


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def chunks_of(file: TextIO, progress: Progress | None = None) -> Iterator[str]:
    """The file's text in large pieces that end where a line does."""
    size, done = os.fstat(file.fileno()).st_size, 0
    while chunk := file.read(_CHUNK):
        # A binary file, which is about to be refused, may have no end of line.
        yield chunk if "\0" in chunk else chunk + file.readline()
        done += len(chunk)
        if progress and size:
            progress(min(1, done / size))


class TextWindow:
    def __init__(self, chunks: Iterable[str], origin: str) -> None:
        #: The window. Positions count from its start.
        self.text = ""
        self.warnings: list[str] = []
        self._chunks = iter(chunks)
        self._origin = origin
        self._line, self._counted_to = 1, 0

    def slide(self, position: int) -> bool:
        """Read on, and drop what is before `position`. At the end, give False and drop nothing."""
        kept, added = self.text[position:], ""
        # Doubling keeps the work linear when one ad is larger than a chunk.
        while len(added) <= len(kept) and (chunk := next(self._chunks, None)) is not None:
            if "\0" in chunk:
                raise self.error(0, "this is not UTF-8 text; if it is UTF-16, save it again")
            # A lone carriage return among line feeds is part of a string.
            line_end = "\r\n" if "\n" in chunk else "\r"
            added += chunk.replace(line_end, "\n") if "\r" in chunk else chunk
        if added:
            self._line, self._counted_to = self._line_at(position), 0
            self.text = kept + added
            if _NO_ANSWER in added:  # which is far quicker than the search
                for found in re.compile(f"(?m)^{_NO_ANSWER}.*").finditer(self.text, len(kept)):
                    self.warn(found.start(), f"a schedd's jobs are missing: {found[0][3:]}")
        return bool(added)

    def place(self, position: int) -> str:
        return f"{self._origin}:{self._line_at(position)}"

    def excerpt(self, position: int) -> str:
        return repr(self.text[position : position + _EXCERPT_LENGTH].partition("\n")[0])

    def warn(self, position: int, problem: str) -> None:
        self.warnings.append(f"{self.place(position)}: {problem}")

    def error(self, position: int, problem: str) -> AdFormatError:
        return AdFormatError(f"{self.place(position)}: {problem}")

    def _line_at(self, position: int) -> int:
        self._line += self.text.count("\n", self._counted_to, position)
        self._line -= self.text.count("\n", position, self._counted_to)
        self._counted_to = position
        return self._line
