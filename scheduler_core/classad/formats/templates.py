"""Reading an ad by holding its text against an earlier one's.

Neighbours in a listing differ in a few values. A template is an ad's text with holes where those
stand. What lies between the holes is compared in one piece, and is never taken apart again.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from scheduler_core.classad.ad import ClassAd, layered
from scheduler_core.classad.attributes import Attribute, Cell, Table
from scheduler_core.classad.literals import is_simple_literal

# Making a template costs about as much as this many ads' extra holes.
_ADS_FOR_A_TEMPLATE = 4
_MISSES_TO_JUDGE_BY = 20
# Holes are then chosen afresh, as a stretch of small clusters leaves too many.
_ADS_TO_KEEP_HOLES = 4096
_TEMPLATES_TRIED = 6
_LAYOUTS_KEPT = 2_000
_LITERALS_KEPT = 50_000


class Written(NamedTuple):
    """Where an ad and each of its parts stand in a text."""

    text: str
    start: int
    end: int
    parts: list[str]
    positions: Callable[[], list[int]]


class _Layout:
    """The ads that have the same names in the same order."""

    def __init__(self) -> None:
        self.template: _Template | None = None
        self.cells: dict[str, Cell] = {}
        self.ads = 0
        self._last: list[Attribute] = []
        self._changes = Counter[str]()
        self._misses = self._judged_at = 0

    def note_miss(self, attributes: list[Attribute]) -> None:
        """Where misses come too often, the attributes that cause most of them get holes."""
        pairs = zip(attributes, self._last, strict=False)
        changed = [new.key for new, old in pairs if new.text != old.text]
        self._changes.update(key for key in changed if key not in self.cells)
        self._last, self._misses, self.ads = attributes, self._misses + 1, self.ads + 1
        if self._misses < _MISSES_TO_JUDGE_BY:
            return
        if self._changes and self.ads - self._judged_at < self._misses * _ADS_FOR_A_TEMPLATE:
            most = max(self._changes.values())
            holes = [
                e for e in attributes if e.key in self.cells or self._changes[e.key] * 2 > most
            ]
            self.cells = {each.key: Cell(each.key, each.name, at) for at, each in enumerate(holes)}
        self._changes, self._misses, self._judged_at = Counter(), 0, self.ads


class _Template(NamedTuple):
    #: For each hole: the text before it, that text's length, and what ends the hole.
    steps: list[tuple[str, int, str]]
    tail: str
    #: For each hole: the name and the separator before it.
    heads: list[str]
    table: Table
    layout: _Layout


class Templates:
    def __init__(self, separator: str, value_in: Callable[[str], str]) -> None:
        """`value_in` gives a part's value in new syntax, or "" if the part needs more care."""
        self._separator = separator
        self._value_in = value_in
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self._recent: list[_Template] = []
        #: So that ads share equal values, which then need no check.
        self._literals: dict[str, str] = {}

    def read(
        self, text: str, start: int, ending: Callable[[str, int], object] | None
    ) -> tuple[ClassAd, int] | None:
        """The ad at `start` and its end, if it fits a recent template and `ending` holds there."""
        for template in self._recent:
            found = self._fill(template, text, start)
            if found and (ending is None or ending(text, found[1])):
                if template is not self._recent[0]:
                    self._put_first(template)
                return found
        return None

    def learn(self, attributes: list[Attribute], written: Written) -> ClassAd | None:
        """Take note of an ad that had to be taken apart. Gives it, if it now has a template."""
        if len(self._layouts) > _LAYOUTS_KEPT:
            self._layouts.clear()
        names = tuple([each.name for each in attributes])
        layout = self._layouts.get(names)
        if layout is None or layout.ads > _ADS_TO_KEEP_HOLES:
            layout = self._layouts[names] = _Layout()
        found = layout.template and self._fill(layout.template, written.text, written.start)
        if not found or found[1] != written.end:
            layout.note_miss(attributes)
            layout.template = self._cut(layout, attributes, written) if layout.cells else None
            found = layout.template and self._fill(layout.template, written.text, written.start)
        if not (layout.template and found and found[1] == written.end):
            return None
        self._put_first(layout.template)
        return found[0]

    def _put_first(self, template: _Template) -> None:
        others = [each for each in self._recent if each.layout is not template.layout]
        self._recent = [template, *others[: _TEMPLATES_TRIED - 1]]

    def _cut(
        self, layout: _Layout, attributes: list[Attribute], written: Written
    ) -> _Template | None:
        text, position, steps, heads = written.text, written.start, [], []
        for attribute, part, at in zip(
            attributes, written.parts, written.positions(), strict=False
        ):
            if attribute.key in layout.cells:
                heads.append(attribute.name + self._separator)
                before, position = text[position : at + len(heads[-1])], at + len(part)
                stop = "\n" if text.startswith("\n", position) else text[position : position + 2]
                if not (stop and part.startswith(heads[-1])):
                    return None
                steps.append((before, len(before), stop))
        table: Table = {each.key: each for each in attributes}
        table.update(layout.cells)
        return _Template(steps, text[position : written.end], heads, table, layout)

    def _fill(self, template: _Template, text: str, position: int) -> tuple[ClassAd, int] | None:
        steps, tail, heads, table, layout = template
        values = []
        for before, length, stop in steps:
            if not text.startswith(before, position):
                return None
            start = position + length
            if (position := text.find(stop, start)) < 0:
                return None
            values.append(text[start:position])
        if not text.startswith(tail, position) or layout.ads > _ADS_TO_KEEP_HOLES:
            return None
        known = self._literals.get
        row = [known(value) or self._text(value, heads[at]) for at, value in enumerate(values)]
        if not all(row):
            return None
        layout.ads += 1
        return layered(table, tuple(row)), position + len(tail)

    def _text(self, value: str, head: str) -> str:
        if not is_simple_literal(value):
            return self._value_in(head + value)
        if len(self._literals) > _LITERALS_KEPT:
            self._literals.clear()
        self._literals[value] = value
        return value
