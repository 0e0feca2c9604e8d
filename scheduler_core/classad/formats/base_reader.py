"""What the three readers share: equal attributes are made once, and bad ones are reported."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from scheduler_core.classad.ad import Attribute, ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.layout_cache import Frame, LayoutCache, Positions
from scheduler_core.classad.formats.shared_table import NO_CELL, Cell, SharedTable
from scheduler_core.classad.formats.text_window import TextWindow, skip
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.classad.syntax.strings import is_plain_name

#: Reads the ad at a position, and gives the position after it.
_ReadAd = Callable[["AdReader", int], int]
#: Gives the name in a part, and its value in new syntax; None if it holds nothing. Raises
#: NotAnAttribute, or ValueError if the ad was not cut into parts rightly.
_Split = Callable[[str], tuple[str, str] | None]
# Most distinct parts, such as a job's id, never come again.
_PARTS_KEPT = 100_000
# Wider ads are the slots of a production pool, of which few have the same names.
_WIDEST_TEMPLATE = 300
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


class _Parts(dict[str, Cell]):
    """The cell for each part. Most parts repeat, so only a new one is taken apart and checked."""

    def __init__(self, separator: str, split: _Split, *, check: bool) -> None:
        self._separator, self._split_assignment, self._check = separator, split, check
        #: What is wrong with the parts that have not had their warning yet.
        self.problems: dict[str, str] = {}
        #: The bad parts that have had their warning.
        self.reported: set[str] = set()
        self.start_table()

    def start_table(self) -> None:
        self.table = SharedTable()
        self._plain_names: dict[str, int] = {}
        self.clear()

    def __missing__(self, part: str) -> Cell:
        # Nearly all new parts are a familiar name with another number or string.
        head, _, text = part.partition(self._separator)
        index = self._plain_names.get(head)
        cell = self[part] = (index, text) if index and is_simple_literal(text) else self._read(part)
        return cell

    def _read(self, part: str) -> Cell:
        try:
            assignment = self._split_assignment(part)
        except NotAnAttribute:
            self._note(part, "expected Name = value; this is ignored")
            return NO_CELL
        if assignment is None:
            return NO_CELL
        name, text = assignment
        if self._check and not is_simple_literal(text) and (error := Expr(text).problem):
            self._note(part, f"{name} does not parse, so its value is error: {error.problem}")
        index = self.table.index_of(name)
        if name not in self._plain_names and is_plain_name(name):
            self._plain_names[name] = index
        return index, text

    def _note(self, part: str, problem: str) -> None:
        if part not in self.reported:
            self.problems[part] = problem

    def valid_attribute_in(self, part: str) -> Attribute | None:
        try:
            index, text = self[part]
        except (ValueError, BudgetExceeded):
            return None
        if text is None or part in self.problems:
            return None
        self.pop(part)  # The layout cache keeps what it needs.
        column = self.table.columns[index]
        return Attribute(column.key, column.name, text)


class AdReader:
    def __init__(self, source: TextWindow, separator: str, split: _Split, *, check: bool) -> None:
        """`separator` is what usually stands between a name and its value."""
        self.source = source
        self.result = AdFile(warnings=source.warnings)
        self._parts = _Parts(separator, split, check=check)
        self._layouts = LayoutCache(separator, self._parts.valid_attribute_in)
        #: The bad parts that have had their warning.
        self.reported = self._parts.reported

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
        known = self._parts
        if known.table.is_sparse:
            known.start_table()
        elif len(known) > _PARTS_KEPT:
            known.clear()
        cells = list(map(known.__getitem__, parts))
        if known.problems:
            self._report(parts, positions())
        ad, size = known.table.ad_of(cells)
        if size < len(parts):
            if not size:
                return
            if len(cells) - cells.count(NO_CELL) - size > size // 3 + 1:
                self.source.warn(positions()[0], _RUN_TOGETHER)
        elif frame and size <= _WIDEST_TEMPLATE:
            columns = known.table.columns
            keys = tuple([columns[index].key for index, _ in cells])
            self._layouts.learn(self.source.text, frame, parts, positions, keys)
        self.result.ads.append(ad)

    def _report(self, parts: list[str], positions: list[int]) -> None:
        for part, position in zip(parts, positions, strict=False):
            if problem := self._parts.problems.pop(part, None):
                self.reported.add(part)
                self.source.warn(position, problem)


def starts_of(parts: list[str], start: int, gap: int) -> Positions:
    """Where each part starts, in a text that was split at separators of length `gap`."""
    return lambda: list(accumulate([len(part) + gap for part in parts], initial=start))
