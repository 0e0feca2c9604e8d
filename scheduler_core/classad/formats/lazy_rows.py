"""Fast path for wide ads: skip the plain numbers and strings that are seldom asked for.

Those are nine in ten of a production slot's attributes. PCRE2 checks them in machine code, and they
stay in the ad's text until somebody asks. That is quicker than rows, but takes more memory.
"""

import re
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import groupby

import pcre2

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.formats.part_cache import PartCache
from scheduler_core.classad.formats.shared_table import NO_CELL, Cell
from scheduler_core.classad.syntax.literals import SIMPLE_LITERAL

# What most questions read of every slot. A name that is missing here only takes longer to read.
_USUAL_KEYS = frozenset({
    "name", "mytype", "machine", "state", "activity", "enteredcurrentstate", "lastheardfrom",
    "mycurrenttime", "updatesequencenumber", "slottype", "partitionableslot", "dynamicslot",
    "machineresources", "cpus", "memory", "disk", "gpus", "arch", "opsys", "hasfiletransfer",
    "jobid", "globaljobid", "remoteuser", "condorversion",
})  # fmt: skip
# Taking an ad apart costs about as much as this many searches.
_MOST_SEARCHES = 50
# More names, or longer ones, may be too large a pattern for PCRE2.
_MOST_NAMES, _LONGEST_NAME = 1_200, 80
_LOOKAHEAD = 50_000


class LazyReader:
    def __init__(self, parts: PartCache, gap: str) -> None:
        """Skip the names that `parts` has seen so far. `gap` stands between two attributes."""
        self.gap, self.separator = gap, parts.separator
        self._cell_of, self._problems, self._table = parts.__getitem__, parts.problems, parts.table
        keys = _USUAL_KEYS | parts.in_expressions | parts.table.respelled_keys
        seldom = [n for n in parts.plain_names if n.lower() not in keys and len(n) < _LONGEST_NAME]
        #: The column of each name that is skipped, and the text before its value by column.
        self.columns = {name: parts.plain_names[name] for name in seldom[:_MOST_NAMES]}
        self.heads = {at: gap + name + self.separator for name, at in self.columns.items()}
        gap, separator = re.escape(gap), re.escape(self.separator)
        part = f"{gap}{_any_of(self.columns)}{separator}(?:{SIMPLE_LITERAL})(?={gap})"
        self._skipped: pcre2.Pattern | None = None
        with suppress(pcre2.LibraryError):  # as on a host that forbids making machine code
            self._odd_line = pcre2.compile(rb"\n[^A-Za-z]", jit=True)
            self._skipped = pcre2.compile(f"(?>{part})+".encode(), jit=True)

    def skip_names(self, text: str, start: int) -> int:
        """A position up to which each further line begins with a letter, so that no ad ends."""
        ahead = text[start : start + _LOOKAHEAD].encode("ascii", "replace")
        found = self._odd_line.search(ahead) if self._skipped else None
        return start + (int(found.start()) if found else 0)

    def ad_of(self, attributes: str) -> ClassAd | None:
        """None if the ad has something unusual, or something to report."""
        if self._skipped is None or not attributes.isascii():
            return None
        text = f"{self.gap}{attributes}{self.gap}"
        try:
            parts = self._skipped.sub(b"", text.encode()).decode().split(self.gap)[1:-1]
            row = _LazyRow(map(self._cell_of, parts), text, self)
        except (ValueError, pcre2.LibraryError):
            return None
        is_usual = NO_CELL[0] not in row and self.heads.keys().isdisjoint(row.keys())
        if self._problems or not (is_usual and 0 < len(row) == len(parts)):
            return None
        return self._table.ad_with(row)


def _any_of(names: Collection[str]) -> str:
    """A pattern for these names that decides letter by letter, and so never tries them all."""
    if len(names) < 2:
        return next(iter(names), "(?!)")
    groups = groupby(sorted(names), lambda name: name[:1])
    choices = [first + _any_of([name[1:] for name in group]) for first, group in groups]
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


class _LazyRow(dict[int, str | None]):
    """The cells that have been read. It finds the others in the ad's text."""

    __slots__ = ("_reader", "_searches", "_text")

    def __init__(self, cells: Iterable[Cell], text: str, reader: LazyReader) -> None:
        super().__init__(cells)
        self._text, self._reader, self._searches = text, reader, 0

    def __missing__(self, index: int) -> str | None:
        text, reader = self._text, self._reader
        if text and (head := reader.heads.get(index)):
            self._searches += 1
            if self._searches > _MOST_SEARCHES:
                self._read_all(text)
            elif (start := text.rfind(head)) < 0:
                self[index] = None
            else:
                start += len(head)
                self[index] = text[start : text.index(reader.gap, start)]
        return self.get(index)

    def _read_all(self, text: str) -> None:
        columns, separator = self._reader.columns, self._reader.separator
        parts = [part.partition(separator) for part in text.split(self._reader.gap)]
        self.update({columns[n]: sys.intern(value) for n, _, value in parts if n in columns})
        self._text = ""  # last, since another thread may be reading this row
