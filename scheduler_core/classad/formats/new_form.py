"""The new form: `[ A = 1; B = 2 ]`, alone, in a row, or in a `{ ad, ad }` list.

An ad is cut into attributes before any is parsed, so that a bad one spoils only itself.
"""

import re

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.formats.reading import Entry, Reading
from scheduler_core.classad.printer import print_tree
from scheduler_core.classad.strings import NAME_PATTERN, quote_name, unescape

_QUOTED_NAME = r"'(?:[^'\\\n]|\\.)+'"
_BLANK = r"(?:\s+|//[^\n]*|/\*.*?\*/)"
_NAME = rf"(?:{NAME_PATTERN}|{_QUOTED_NAME})"
_BEFORE_ATTRIBUTE = re.compile(rf"(?:{_BLANK}|;)*+", re.DOTALL)
_BETWEEN_ADS = re.compile(rf"(?:{_BLANK}|,|(?:#|--)[^\n]*)*+", re.DOTALL)
_ASSIGNMENT = re.compile(rf"({_NAME}){_BLANK}*+=(?![=?]|!=)", re.DOTALL)
# A semicolon may also part a function's arguments, so it ends an attribute only before the next.
_LANDMARK = re.compile(
    rf'"(?:[^"\\\n]|\\.)*+"|{_QUOTED_NAME}|//[^\n]*|/\*.*?\*/|(?P<open>\[)|(?P<close>\])'
    rf"|(?P<next>;(?=(?:{_BLANK}|;)*+(?:\]|{_NAME}{_BLANK}*+=(?![=?]|!=))))",
    re.DOTALL,
)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _end_of_attribute(reading: Reading, start: int) -> int:
    depth = 0
    for landmark in _LANDMARK.finditer(reading.text, start):
        if landmark.lastgroup == "open":
            depth += 1
        elif landmark.lastgroup and depth == 0:
            return landmark.start()
        elif landmark.lastgroup == "close":
            depth -= 1
    raise reading.error(start, "the text ends before this ad's closing ]; is it cut short?")


def _read_ad(reading: Reading, position: int, known: dict[str, Entry]) -> int:
    text, entries = reading.text, []
    while not text.startswith("]", position := _skip(_BEFORE_ATTRIBUTE, text, position)):
        end = _end_of_attribute(reading, position)
        written = text[position:end]
        if written not in known and (assignment := _ASSIGNMENT.match(written)):
            name = unescape(assignment[1][1:-1]) if written[0] == "'" else assignment[1]
            source = written[assignment.end() :].strip()
            known[written] = reading.entry(name, source, position, written)
        if written in known:
            entries.append(known[written])
        else:
            reading.warn(position, "expected Name = value; this part is ignored")
        position = end
    reading.add(entries)
    return position + 1


def read(reading: Reading, start: int) -> None:
    text = reading.text
    known: dict[str, Entry] = {}
    position, in_list = start, False
    while (position := _skip(_BETWEEN_ADS, text, position)) < len(text):
        if text[position] == "[":
            position = _read_ad(reading, position + 1, known)
        elif text[position] == "{}"[in_list]:
            position, in_list = position + 1, not in_list
        else:
            raise reading.error(position, "expected [ to begin an ad")
    if in_list:
        raise reading.error(position, "the text ends before the closing }; is it cut short?")


def write(ad: ClassAd) -> str:
    lines = []
    for name, expr in sorted(ad.pairs(), key=lambda pair: pair[0].lower()):
        if expr.problem:
            text = "error"  # its text could unbalance the ad, and this is its value
        else:
            text = print_tree(expr.tree) if "//" in expr.text or "\n" in expr.text else expr.text
        lines.append(f"  {quote_name(name)} = {text};\n")
    return "[\n" + "".join(lines) + "]"
