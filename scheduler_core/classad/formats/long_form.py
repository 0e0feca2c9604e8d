"""The old form, of `-long` and history files: a `Name = expr` on each line."""

import re

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.base_reader import (
    BANNER,
    AdFile,
    AdReader,
    NotAnAttribute,
    Syntax,
    positions_of,
)
from scheduler_core.classad.formats.layout_cache import Frame
from scheduler_core.classad.formats.text_window import AdFormatError, TextWindow
from scheduler_core.classad.formats.truncation import loss_of_last
from scheduler_core.classad.syntax.strings import old_to_new, quote_name, unescape
from scheduler_core.support.caching import cached_by_text

_BETWEEN_ADS = re.compile(r"\n(?![A-Za-z])(?:[ \t\r\ufeff]*|\*\*\*[^\n]*|-- [^\n]*)\n")
_ASSIGNMENT = re.compile(
    r"[\s\ufeff]*(?:([A-Za-z_][\w.]*)|'((?:[^'\\]|\\.)+)')\s*=(?![=?]|!=)", re.ASCII
)
_SOME_JOBS = re.compile(r"[1-9]0{0,9} jobs; ")
_PADDING = " \t\r;"
_NOT_AN_ATTRIBUTE = re.compile(rf"(?>(?:{BANNER}|\*\*\*.*)*)")


def _split_assignment(line: str) -> tuple[str, str] | None:
    if assignment := _ASSIGNMENT.match(line):
        name = assignment[1] or unescape(assignment[2])
        return name, old_to_new(line[assignment.end() :].strip(_PADDING))
    if not _NOT_AN_ATTRIBUTE.fullmatch(line):
        raise NotAnAttribute
    return None


def _read_ad(reader: AdReader, start: int, end: int) -> list[str]:
    lines = reader.source.text[start:end].split("\n")
    reader.add(
        lines, positions_of(lines, start, gap=1), Frame(start, end, ".*+", _BETWEEN_ADS.pattern)
    )
    return lines


def read(source: TextWindow, position: int, *, check: bool) -> AdFile:
    reader = AdReader(source, Syntax(" = ", _split_assignment), check=check)
    first_place, first_line = source.place(position), source.excerpt(position)
    result = reader.result
    while True:
        position = reader.add_by_template(position)
        if gap := _BETWEEN_ADS.search(source.text, position):
            _read_ad(reader, position, gap.start())
            position = gap.end()
        elif source.slide(position):
            position = 0
        else:
            break
    last_lines = _read_ad(reader, position, len(source.text))
    if not result.ads and (reader.has_problems or _SOME_JOBS.search(source.text)):
        problem = "expected ClassAds as -long, -long:new or -json prints them"
        raise AdFormatError(f"{first_place}: {problem}, but found {first_line}")
    if check and (warning := _truncation_warning(result.ads, last_lines)):
        place = source.place(len(source.text.rstrip()))
        result.warnings.append(f"{place}: {warning}; is the file cut short?")
    return result


def _truncation_warning(ads: list[ClassAd], lines: list[str]) -> str:
    """`lines` follow the last gap. An ad that has lost too much is taken out of `ads`."""
    written = [found[1] for line in lines if (found := _ASSIGNMENT.match(line)) and found[1]]
    is_closed = any(line.startswith(("***", "-- ")) for line in lines[-2:])
    lost, is_unusable = loss_of_last(ads, written) if written and not is_closed else ([], False)
    if lost:
        names = ", ".join(lost[:3]) + (f" and {len(lost) - 3} more" if len(lost) > 3 else "")
        if is_unusable:
            ads.pop()
        return f"the last ad ends without {names}{', and is left out' if is_unusable else ''}"
    try:
        assignment = _split_assignment(lines[-1])
    except NotAnAttribute:
        return "the last line is unfinished"
    return "the last line is unfinished" if assignment and Expr(assignment[1]).problem else ""


@cached_by_text
def _line(text: str, name: str) -> str:
    return f"{quote_name(name)} = {Expr(text).old_text}\n"


def write(ad: ClassAd) -> str:
    return "".join([_line(text, name) for _, name, text in ad.sources()])
