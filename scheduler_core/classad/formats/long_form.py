"""The old form, of `-long` and history files: a `Name = expr` on each line."""

import re

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.caching import cached_by_text
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.reading import NotAnAttribute, Reading, locator
from scheduler_core.classad.formats.source import AdFormatError
from scheduler_core.classad.strings import old_to_new, quote_name, unescape

_BETWEEN_ADS = re.compile(r"\n(?![A-Za-z])(?:[ \t\r]*|\*\*\*[^\n]*|-- [^\n]*)\n")
_ASSIGNMENT = re.compile(
    r"[\s\ufeff]*(?:([A-Za-z_][\w.]*)|'((?:[^'\\]|\\.)+)')\s*=(?![=?]|!=)", re.ASCII
)
_PADDING = " \t\r;"
_NOT_AN_ATTRIBUTE = ("#", "--", "***", "All queues are empty")


def _take_apart(line: str) -> tuple[str, str] | None:
    if assignment := _ASSIGNMENT.match(line):
        name = assignment[1] or unescape(assignment[2])
        return name, old_to_new(line[assignment.end() :].strip(_PADDING))
    if line.strip() and not line.lstrip().startswith(_NOT_AN_ATTRIBUTE):
        raise NotAnAttribute
    return None


def _read_ad(reading: Reading, start: int, end: int) -> None:
    lines = reading.source.text[start:end].split("\n")
    reading.add(lines, _take_apart, locator(lines, start, gap=1))


def read(reading: Reading, position: int) -> None:
    source = reading.source
    first_place = source.place(position)
    while True:
        for gap in _BETWEEN_ADS.finditer(source.text, position):
            _read_ad(reading, position, gap.start())
            position = gap.end()
        if not source.slide(position):
            break
        position = 0
    _read_ad(reading, position, len(source.text))
    if reading.result.warnings and not reading.result.ads:
        problem = "expected ClassAds as -long, -long:new or -json prints them"
        raise AdFormatError(f"{first_place}: {problem}")


@cached_by_text
def _line(text: str, name: str) -> str:
    return f"{quote_name(name)} = {Expr(text).old_text}\n"


def write(ad: ClassAd) -> str:
    return "".join([_line(text, name) for _, name, text in ad.sources()])
