"""The old form, of `-long` and history files: a `Name = expr` on each line."""

import re
from collections.abc import Iterator

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.formats.reading import Entry, Reading
from scheduler_core.classad.strings import old_to_new, quote_name, unescape

_BETWEEN_ADS = re.compile(r"\n(?:[ \t\r]*|\*\*\*[^\n]*)\n")
_ASSIGNMENT = re.compile(r"\s*(?:([A-Za-z_][\w.]*)|'((?:[^'\\]|\\.)+)')\s*=(?![=?]|!=)", re.ASCII)
_NOT_AN_ATTRIBUTE = ("#", "--", "***", "All queues are empty")


class _Lines(dict[str, Entry | None]):
    """Each distinct line is taken apart once."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.block_start = 0

    def __missing__(self, line: str) -> Entry | None:
        entry = None
        if assignment := _ASSIGNMENT.match(line):
            source = old_to_new(line[assignment.end() :].strip(" \t\r"))
            name = assignment[1] or unescape(assignment[2])
            entry = self._reading.entry(name, source, self.block_start, line)
        elif line.strip() and not line.lstrip().startswith(_NOT_AN_ATTRIBUTE):
            position = self._reading.text.find(line, self.block_start)
            self._reading.warn(position, "expected Name = value; this line is ignored")
        self[line] = entry
        return entry


def _blocks(text: str, start: int) -> Iterator[tuple[int, str]]:
    for gap in _BETWEEN_ADS.finditer(text, start):
        yield start, text[start : gap.start()]
        start = gap.end()
    yield start, text[start:]


def read(reading: Reading, start: int) -> None:
    lines = _Lines(reading)
    for lines.block_start, block in _blocks(reading.text, start):
        entries = list(filter(None, map(lines.__getitem__, block.split("\n"))))
        if entries:
            reading.add(entries)
    if reading.result.warnings and not reading.result.ads:
        raise reading.error(start, "expected ClassAds as -long, -long:new or -json prints them")


def write(ad: ClassAd) -> str:
    pairs = sorted(ad.pairs(), key=lambda pair: pair[0].lower())
    return "".join([f"{quote_name(name)} = {expr.old_text}\n" for name, expr in pairs])
