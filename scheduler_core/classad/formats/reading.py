"""What the three readers share: equal attributes are made once, and bad ones are reported."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from scheduler_core.classad.ad import ClassAd, layered
from scheduler_core.classad.attributes import Attribute, Table
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.source import Source
from scheduler_core.classad.formats.templates import Templates, Written
from scheduler_core.classad.literals import is_simple_literal
from scheduler_core.classad.strings import is_plain_name
from scheduler_core.classad.values import fold
from scheduler_core.pacing import give_way

# Most distinct parts, such as a job's id, never come again.
_PARTS_KEPT = 50_000
_ADS_BETWEEN_PAUSES = 32


@dataclass
class AdFile:
    ads: list[ClassAd] = field(default_factory=list)
    #: With file and line: each distinct attribute that does not parse, and an end that looks cut.
    warnings: list[str] = field(default_factory=list)


class NotAnAttribute(Exception):
    """A part is not `Name = value`."""


@dataclass(frozen=True)
class Syntax:
    #: What usually stands between a name and its value.
    separator: str
    #: Gives the name in a part, and its value in new syntax; None if it holds nothing.
    take_apart: Callable[[str], tuple[str, str] | None]
    #: Whether a text is one part, wherever it stands.
    is_one_part: Callable[[str], object]


class Reading:
    def __init__(self, source: Source, syntax: Syntax, *, check: bool) -> None:
        self.source = source
        self.result = AdFile()
        self._syntax = syntax
        self._check = check
        self._names: dict[str, tuple[str, str]] = {}
        self._attribute_in = lru_cache(_PARTS_KEPT)(self._learn)
        self._templates = Templates(syntax.separator, lru_cache(_PARTS_KEPT)(self._value_in))
        self._last_table: Table = {}
        self._problems: dict[str, str] = {}
        self._reported: set[str] = set()

    def add_familiar(self, start: int, ending: Callable[[str, int], object] | None = None) -> int:
        """Add the ad at `start` if it is much like a recent one, and give its end; or else 0."""
        ads = self.result.ads
        if not len(ads) % _ADS_BETWEEN_PAUSES:
            give_way()
        found = self._templates.read(self.source.text, start, ending)
        if found is None:
            return 0
        ads.append(found[0])
        return found[1]

    def add(
        self,
        parts: list[str],
        positions: Callable[[], list[int]],
        span: tuple[int, int] | None = None,
    ) -> None:
        """Add an ad, given the text of each attribute. With its `span`, it can be a template."""
        attributes = list(filter(None, map(self._attribute_in, parts)))
        if self._problems:
            self._report(parts, positions())
        table: Table = {each.key: each for each in attributes}
        if parts and not table:
            return
        ad = None
        if span and len(table) == len(parts):
            ad = self._templates.learn(
                attributes, Written(self.source.text, *span, parts, positions)
            )
        self.result.ads.append(self._sharing(table) if ad is None else ad)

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

    def _value_in(self, part: str) -> str:
        attribute = self._attribute_in(part) if self._syntax.is_one_part(part) else None
        return "" if attribute is None or part in self._problems else attribute.text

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
                self.result.warnings.append(f"{self.source.place(position)}: {problem}")


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def positions_of(parts: list[str], start: int, gap: int) -> Callable[[], list[int]]:
    """For the parts of a text that was split at separators of length `gap`."""
    return lambda: list(accumulate([len(part) + gap for part in parts], initial=start))
