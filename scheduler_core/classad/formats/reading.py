"""What the three readers share: equal attributes are made once, and bad ones are reported."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress, count
from operator import ne, not_
from typing import Any

from scheduler_core.classad.ad import AdSeries, Attribute, ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.source import Source
from scheduler_core.classad.literals import is_simple_literal
from scheduler_core.classad.strings import is_plain_name
from scheduler_core.classad.values import fold

#: Gives the name in a part, and its value in new syntax; None if it holds nothing.
TakeApart = Callable[[Any], tuple[str, str] | None]
# Most distinct parts, such as a job's id, never come again.
_PARTS_KEPT = 50_000


@dataclass
class AdFile:
    ads: list[ClassAd] = field(default_factory=list)
    #: One for each distinct attribute that does not parse, with file and line.
    warnings: list[str] = field(default_factory=list)


class NotAnAttribute(Exception):
    """Raised by a `TakeApart` for a part that is not `Name = value`."""


class Unfinished(Exception):
    """An ad is broken at `position`, unless the rest of it is beyond the window."""

    def __init__(self, position: int, problem: str) -> None:
        self.position = position
        self.problem = problem


class Reading:
    def __init__(self, source: Source, *, check: bool) -> None:
        self._check = check
        self.source = source
        self.result = AdFile()
        self._series = AdSeries()
        self._names: dict[str, tuple[str, str]] = {}
        #: What stands between a name and its value.
        self.separator = " = "
        self._known: dict[Hashable, Attribute] = {}
        self._reported: set[Hashable] = set()
        #: The last ad that had so many parts: its parts, the key of each, and the ad.
        self._last_of_size: dict[int, tuple[Sequence[Hashable], list[str], ClassAd]] = {}

    def add(
        self, parts: Sequence[Hashable], take_apart: TakeApart, locate: Callable[[int], int]
    ) -> None:
        """Add an ad, given the text of each attribute. `locate` gives a part's position."""
        if len(self._known) > _PARTS_KEPT:
            self._known.clear()
        find = self._known.get
        ad = None
        if last := self._last_of_size.get(len(parts)):
            # The jobs of a cluster differ in a few parts, and only those need a look.
            last_parts, keys, last_ad = last
            changes = {}
            for index in compress(count(), map(ne, parts, last_parts)):
                found = find(parts[index]) or self._learn(parts, index, take_apart, locate)
                if found is None or found.key != keys[index]:
                    break
                changes[found.key] = found
            else:
                ad = self._series.vary(last_ad, changes)
        if ad is None:
            entries = list(map(find, parts))
            for index in compress(count(), map(not_, entries)):
                entries[index] = self._learn(parts, index, take_apart, locate)
            table = {found.key: found for found in entries if found}
            if parts and not table:
                return
            ad, keys = self._series.make(table), list(table)
        if len(keys) == len(parts):
            self._last_of_size[len(parts)] = parts, keys, ad
        self.result.ads.append(ad)

    def _learn(
        self,
        parts: Sequence[Hashable],
        index: int,
        take_apart: TakeApart,
        locate: Callable[[int], int],
    ) -> Attribute | None:
        part = parts[index]
        if type(part) is str:
            # Nearly all new parts are a familiar name with another number or string.
            head, _, text = part.partition(self.separator)
            if (names := self._names.get(head)) and is_simple_literal(text):
                attribute = self._known[part] = Attribute(names[0], names[1], text)
                return attribute
        try:
            assignment = take_apart(part)
        except NotAnAttribute:
            self._warn(part, locate(index), "expected Name = value; this is ignored")
            return None
        if assignment is None:
            return None
        name, text = assignment
        if self._check and not is_simple_literal(text) and (error := Expr(text).problem):
            problem = f"{name} does not parse, so its value is error: {error.problem}"
            self._warn(part, locate(index), problem)
        key, name = self._names.get(name) or (fold(name), name)
        if is_plain_name(name):
            self._names[name] = key, name
        attribute = self._known[part] = Attribute(key, name, text)
        return attribute

    def _warn(self, part: Hashable, position: int, problem: str) -> None:
        if part not in self._reported:
            self._reported.add(part)
            self.result.warnings.append(f"{self.source.place(position)}: {problem}")


def read_bracketed(
    reading: Reading,
    position: int,
    marks: str,
    gap: re.Pattern[str],
    read_ad: Callable[[Reading, int], int],
) -> None:
    """Ads that stand alone or in lists. `marks` open a list, close it, and open an ad."""
    source, in_list = reading.source, False
    while True:
        try:
            start = skip(gap, source.text, position)
            mark = source.text[start : start + 1]
            if mark == marks[2]:
                position = read_ad(reading, start)
            elif mark == marks[in_list]:
                position, in_list = start + 1, not in_list
            elif mark:
                raise source.error(start, f"expected {marks[2]} to begin an ad")
            elif source.slide(position):
                position = 0
            elif in_list:
                problem = f"the text ends before the closing {marks[1]}; is it cut short?"
                raise source.error(start - 1, problem)
            else:
                return
        except Unfinished as fault:
            if not source.slide(position):
                raise source.error(fault.position, fault.problem) from None
            position = 0


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def locator(parts: Sequence[str], start: int, gap: int) -> Callable[[int], int]:
    """Finds the position of each part of a text that was split at separators of length `gap`."""
    lengths_before: list[int] = []

    def locate(index: int) -> int:
        if not lengths_before:
            lengths_before.extend(accumulate(map(len, parts), initial=0))
        return start + lengths_before[index] + gap * index

    return locate
