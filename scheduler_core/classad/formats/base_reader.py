"""What the three readers share: equal attributes are made once, and bad ones are reported."""

import re
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate

from scheduler_core.classad.ad import ClassAd, layered
from scheduler_core.classad.attribute_table import Attribute, Table
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.layout_cache import Frame, LayoutCache
from scheduler_core.classad.formats.text_window import TextWindow
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.classad.values import fold

# Most distinct parts, such as a job's id, never come again.
_PARTS_KEPT = 50_000
_RUN_TOGETHER = (
    "this ad sets many names twice, and the last value of each is used; "
    "is a blank line missing between two ads?"
)


@dataclass
class AdFile:
    ads: list[ClassAd] = field(default_factory=list)
    #: With file and line: each distinct attribute that does not parse, and signs of lost ads.
    warnings: list[str] = field(default_factory=list)


class NotAnAttribute(Exception):
    """A part is not `Name = value`."""


@dataclass(frozen=True)
class Syntax:
    #: What usually stands between a name and its value.
    separator: str
    #: Gives the name in a part, and its value in new syntax; None if it holds nothing. Raises
    #: NotAnAttribute, or ValueError if the ad was not cut into parts rightly.
    take_apart: Callable[[str], tuple[str, str] | None]


class AdReader:
    def __init__(self, source: TextWindow, syntax: Syntax, *, check: bool) -> None:
        self.source = source
        self.result = AdFile(warnings=source.warnings)
        self._syntax = syntax
        self._check = check
        self._names: dict[str, tuple[str, str]] = {}
        # A cycle would keep the whole text alive until the next full collection.
        weakly = weakref.proxy(self)
        self._attribute_in = lru_cache(_PARTS_KEPT)(partial(AdReader._learn, weakly))
        self._templates = LayoutCache(
            syntax.separator, partial(AdReader._sound_attribute_in, weakly)
        )
        self._last_table: Table = {}
        self._problems: dict[str, str] = {}
        self._reported: set[str] = set()

    @property
    def has_faults(self) -> bool:
        return bool(self._reported)

    def add_familiar(self, position: int) -> int:
        """Add the ads from `position` on that are much like recent ones, and give their end."""
        return self._templates.read(self.source.text, position, self.result.ads)

    def add(
        self, parts: list[str], positions: Callable[[], list[int]], frame: Frame | None = None
    ) -> None:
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
            self._templates.learn(self.source.text, frame, parts, positions, table)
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

    def _sound_attribute_in(self, part: str) -> Attribute | None:
        try:
            attribute = self._attribute_in(part)
        except (ValueError, BudgetExceeded):
            return None
        return None if part in self._problems else attribute

    def _learn(self, part: str) -> Attribute | None:
        # Nearly all new parts are a familiar name with another number or string.
        head, _, text = part.partition(self._syntax.separator)
        if (names := self._names.get(head)) and is_simple_literal(text):
            return Attribute(*names, text)
        try:
            assignment = self._syntax.take_apart(part)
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
        if part not in self._reported:
            self._problems[part] = problem

    def _report(self, parts: list[str], positions: list[int]) -> None:
        for part, position in zip(parts, positions, strict=False):
            if problem := self._problems.pop(part, None):
                self._reported.add(part)
                self.source.warn(position, problem)


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def positions_of(parts: list[str], start: int, gap: int) -> Callable[[], list[int]]:
    """For the parts of a text that was split at separators of length `gap`."""
    return lambda: list(accumulate([len(part) + gap for part in parts], initial=start))
