"""What the three readers share: equal attributes are made once, and bad ones are reported."""

import re
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate

from scheduler_core.classad.ad import Attribute, ClassAd, Table, layered
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.layout_cache import Frame, LayoutCache, Positions
from scheduler_core.classad.formats.text_window import TextWindow, skip
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.classad.values import fold

#: Reads the ad at a position, and gives the position after it.
_ReadAd = Callable[["AdReader", int], int]
#: Gives the name in a part, and its value in new syntax; None if it holds nothing. Raises
#: NotAnAttribute, or ValueError if the ad was not cut into parts rightly.
_Split = Callable[[str], tuple[str, str] | None]
# Most distinct parts, such as a job's id, never come again.
_PARTS_KEPT = 50_000
_RUN_TOGETHER = (
    "this ad sets many names twice, and the last value of each is used; "
    "is a blank line missing between two ads?"
)


@dataclass
class AdFile:
    ads: list[ClassAd] = field(default_factory=list)
    #: Each distinct attribute that does not parse, and each sign of a lost ad, with file and line.
    warnings: list[str] = field(default_factory=list)


class NotAnAttribute(Exception):
    """A part is not `Name = value`."""


class Unfinished(Exception):
    """A position and a problem: an ad is broken there, unless its rest is beyond the window."""


class AdReader:
    def __init__(self, source: TextWindow, separator: str, split: _Split, *, check: bool) -> None:
        """`separator` is what usually stands between a name and its value."""
        self.source = source
        self.result = AdFile(warnings=source.warnings)
        self._separator, self._split_assignment = separator, split
        self._check = check
        self._names: dict[str, tuple[str, str]] = {}
        # A cycle would keep the whole text alive until the next full collection.
        weakly = weakref.proxy(self)
        self._attribute_in = lru_cache(_PARTS_KEPT)(partial(AdReader._parse_part, weakly))
        self._layouts = LayoutCache(separator, partial(AdReader._valid_attribute_in, weakly))
        self._last_table: Table = {}
        self._problems: dict[str, str] = {}
        #: The bad parts that have had their warning.
        self.reported: set[str] = set()

    def read_bracketed(
        self, position: int, marks: str, gap: re.Pattern[str], read_ad: _ReadAd
    ) -> AdFile:
        """Read ads that stand alone or in lists. `marks` open a list, close it, open an ad."""
        source, in_list = self.source, False
        while True:
            try:
                start = skip(gap, source.text, position)
                mark = source.text[start : start + 1]
                if mark == marks[2]:
                    position = self.add_by_template(start)
                    if position == start:
                        position = read_ad(self, start)
                elif mark == marks[in_list]:
                    position, in_list = start + 1, not in_list
                elif mark:
                    problem = f"expected {marks[2]} to begin an ad, but found"
                    raise source.error(start, f"{problem} {source.excerpt(start)}")
                elif source.slide(position):
                    position = 0
                elif in_list:
                    problem = f"the text ends before the closing {marks[1]}; is it cut short?"
                    raise source.error(start - 1, problem)
                else:
                    return self.result
            except Unfinished as error:
                if not source.slide(position):
                    raise source.error(*error.args) from None
                position = 0

    def add_by_template(self, position: int) -> int:
        """Add the ads from `position` on that are much like recent ones, and give their end."""
        return self._layouts.read(self.source.text, position, self.result.ads)

    def add(self, parts: list[str], positions: Positions, frame: Frame | None = None) -> None:
        """Add an ad, given the text of each attribute. With a `frame`, it can become a template."""
        attributes = list(filter(None, map(self._attribute_in, parts)))
        if self._problems:
            self._report(parts, positions())
        table: Table = {each.key: each for each in attributes}
        if parts and not table:
            return
        if len(attributes) - len(table) > len(table) // 3 + 1:
            self.source.warn(positions()[0], _RUN_TOGETHER)
        if frame and len(table) == len(parts):
            self._layouts.learn(self.source.text, frame, parts, positions, table)
        self.result.ads.append(self._sharing(table))

    def _sharing(self, table: Table) -> ClassAd:
        """An ad as its differences from an earlier one."""
        shared = self._last_table
        own = {key: each for key, each in table.items() if shared.get(key) is not each}
        gone = dict.fromkeys(shared.keys() - table.keys())
        # Starting afresh costs one table, and keeps the following ads' differences small.
        if (len(own) + len(gone)) * 4 > len(table):
            self._last_table = table
            return layered(table)
        return layered(shared, (), own | gone)

    def _valid_attribute_in(self, part: str) -> Attribute | None:
        try:
            attribute = self._attribute_in(part)
        except (ValueError, BudgetExceeded):
            return None
        return None if part in self._problems else attribute

    def _parse_part(self, part: str) -> Attribute | None:
        # Nearly all new parts are a familiar name with another number or string.
        head, _, text = part.partition(self._separator)
        if (names := self._names.get(head)) and is_simple_literal(text):
            return Attribute(*names, text)
        try:
            assignment = self._split_assignment(part)
        except NotAnAttribute:
            self._note(part, "expected Name = value; this is ignored")
            return None
        if assignment is None:
            return None
        name, text = assignment
        if self._check and not is_simple_literal(text) and (error := Expr(text).problem):
            self._note(part, f"{name} does not parse, so its value is error: {error.problem}")
        key, name = self._names.get(name) or (fold(name), name)
        if is_plain_name(name):
            self._names[name] = key, name
        return Attribute(key, name, text)

    def _note(self, part: str, problem: str) -> None:
        if part not in self.reported:
            self._problems[part] = problem

    def _report(self, parts: list[str], positions: list[int]) -> None:
        for part, position in zip(parts, positions, strict=False):
            if problem := self._problems.pop(part, None):
                self.reported.add(part)
                self.source.warn(position, problem)


def starts_of(parts: list[str], start: int, gap: int) -> Positions:
    """Where each part starts, in a text that was split at separators of length `gap`."""
    return lambda: list(accumulate([len(part) + gap for part in parts], initial=start))
