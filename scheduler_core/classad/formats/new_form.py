"""The new form: `[ A = 1; B = 2 ]`, alone, in a row, or in a `{ ad, ad }` list.

An ad is cut into attributes before any is parsed, so that a bad one spoils only itself.
"""

import re

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.base_reader import AdFile, AdReader, Unfinished, starts_of
from scheduler_core.classad.formats.layout_cache import Frame
from scheduler_core.classad.formats.part_cache import NotAnAttribute
from scheduler_core.classad.formats.text_window import BANNER, TextWindow, skip
from scheduler_core.classad.syntax.printer import print_tree
from scheduler_core.classad.syntax.strings import NAME_PATTERN, quote_name, unescape
from scheduler_core.support.caching import cached_by_text

_QUOTED_NAME = r"'(?:[^'\\\n]|\\.)+'"
_BLANK = r"(?:\s+|//[^\n]*|/\*.*?\*/)"
_NAME = rf"(?:{NAME_PATTERN}|{_QUOTED_NAME})"
_BEFORE_ATTRIBUTE = re.compile(rf"(?>(?:{_BLANK}|;)*)", re.DOTALL)
_BETWEEN_ADS = re.compile(rf"(?>(?:{_BLANK}|,|{BANNER})*)", re.DOTALL)
_ASSIGNMENT = re.compile(rf"({_NAME})(?>{_BLANK}*)=(?![=?]|!=)", re.DOTALL)
_LAID_OUT = re.compile(rf"\[[ \t]*\n([ \t]+)(?={_NAME} = )")
# An attribute on one line, with no comment, no quoted name, and brackets one deep at most.
_STRING = r'"(?>(?:[^"\\\n]+|\\.)*)"'
_PLAIN = rf"""[^;"'\[\]/\n ]+|{_STRING}|/(?![/*])"""
_PLAIN_VALUE = rf"(?>(?: *(?:{_PLAIN}|\[(?>(?:{_PLAIN}|[; ])*)\]))+)"
_PLAIN_PART = re.compile(f"{NAME_PATTERN} = {_PLAIN_VALUE}")
_PLAIN_AD = re.compile(
    rf"\[\s*(?>(?:{_PLAIN_PART.pattern}(?:;\s*|\s*(?=\])))*)\](?=\s*(?:[,\[}}]|\Z))"
)
_BETWEEN_PARTS = re.compile(r"; (?=\w++ = )", re.ASCII)
_LONGEST_LINE = 1 << 18
# Begins a part that was cut by its brackets and quotes. No text holds a zero byte.
_MARK = "\0"
# A semicolon may also part a function's arguments, so it ends an attribute only before the next.
_DELIMITER = re.compile(
    rf'"(?>(?:[^"\\\n]|\\.)*)"|{_QUOTED_NAME}|//[^\n]*|/\*.*?\*/|(?P<open>\[)|(?P<close>\])'
    rf"|(?P<next>;(?=(?>(?:{_BLANK}|;)*)(?:\]|{_NAME}(?>{_BLANK}*)=(?![=?]|!=))))",
    re.DOTALL,
)


def _end_of_attribute(text: str, start: int, ad_start: int) -> int:
    depth = 0
    for delimiter in _DELIMITER.finditer(text, start):
        if delimiter.lastgroup == "open":
            depth += 1
        elif delimiter.lastgroup and depth == 0:
            return delimiter.start()
        elif delimiter.lastgroup == "close":
            depth -= 1
    raise Unfinished(ad_start, "the text ends before this ad's closing ]; is it cut short?")


def _balanced_parts(text: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """The span of each attribute of the ad at `start`, and the position after the ad."""
    spans, position = [], start + 1
    while not text.startswith("]", position := skip(_BEFORE_ATTRIBUTE, text, position)):
        end = _end_of_attribute(text, position, start)
        spans.append((position, end))
        position = end
    return spans, position + 1


def _indented_parts(text: str, start: int) -> tuple[list[tuple[int, int]], int] | None:
    """The spans and the end of an ad, by its layout alone, if that is as the tools print it.

    Layout finds the attributes even when one of them has a bracket or a quote too many.
    """
    opening = _LAID_OUT.match(text, start)
    if opening is None:
        return None
    outer = text[text.rfind("\n", 0, start) + 1 : start]
    closing = text.find(f"\n{outer}]", start) if not outer.strip() else -1
    if closing < 0 or text.find(f"\n{outer}[", start, closing) >= 0:
        return None
    next_line = re.compile(rf"(?<=;)[ \t]*\n{opening[1]}(?={_NAME} = )")
    gaps = list(next_line.finditer(text, start, closing))
    starts = [opening.end(), *(gap.end() for gap in gaps)]
    ends = [*(gap.start() - 1 for gap in gaps), closing]
    return list(zip(starts, ends, strict=True)), closing + len(outer) + 2


def _split_assignment(part: str) -> tuple[str, str]:
    """Raises ValueError for a part that is neither plain nor marked: it may have been cut amiss."""
    if not (part.startswith(_MARK) or _PLAIN_PART.fullmatch(part)):
        raise ValueError(part)
    part = part.removeprefix(_MARK)
    assignment = _ASSIGNMENT.match(part)
    if assignment is None:
        raise NotAnAttribute
    name = unescape(assignment[1][1:-1]) if part[0] == "'" else assignment[1]
    return name, part[assignment.end() :].strip(" \t\r\n\f\v;")


def _read_line(reader: AdReader, start: int) -> int:
    """An ad that fills a line, as HTCondor prints it. Only its new attributes are looked into."""
    text = reader.source.text
    end = text.find("\n", start, start + _LONGEST_LINE)
    if end < 0 or not (text.startswith("[ ", start) and text.endswith(" ]", start, end)):
        return _read_plainly(reader, start)
    parts = _BETWEEN_PARTS.split(text[start + 2 : end - 2])
    frame = Frame(start, end, _PLAIN_VALUE, r"[\s,]*")
    try:
        reader.add(parts, starts_of(parts, start + 2, len("; ")), frame)
    except ValueError:
        return _read_plainly(reader, start)
    return end


def _read_plainly(reader: AdReader, start: int) -> int:
    text = reader.source.text
    if (ad := _PLAIN_AD.match(text, start)) is None:
        return _read_ad(reader, start)
    inside = text, start + 1, ad.end() - 1
    reader.add(
        _PLAIN_PART.findall(*inside),
        lambda: [part.start() for part in _PLAIN_PART.finditer(*inside)],
        Frame(*ad.span(), _PLAIN_VALUE, r"[\s,]*"),
    )
    return ad.end()


def _read_ad(reader: AdReader, start: int) -> int:
    text = reader.source.text
    by_layout = _indented_parts(text, start)
    try:
        spans, end = _balanced_parts(text, start)
    except Unfinished:
        if by_layout is None:
            raise
        spans, end = by_layout
    if by_layout and by_layout[1] != end and not text[end : by_layout[1]].lstrip().startswith("["):
        spans, end = by_layout
    parts = [_MARK + text[first:last] for first, last in spans]
    reader.add(parts, lambda: [first for first, _ in spans])
    return end


def read(source: TextWindow, start: int, *, check: bool) -> AdFile:
    reader = AdReader(source, " = ", _split_assignment, check=check)
    return reader.read_bracketed(start, "{}[", _BETWEEN_ADS, _read_line)


@cached_by_text
def _line(text: str, name: str) -> str:
    expr = Expr(text)
    if expr.problem:
        text = "error"  # Unparsable text could unbalance the ad, and evaluates to error anyway.
    elif "//" in text or "\n" in text:
        text = print_tree(expr.tree)
    return f"  {quote_name(name)} = {text};\n"


def write(ad: ClassAd) -> str:
    return "[\n" + "".join([_line(text, name) for _, name, text in ad.sources()]) + "]"
