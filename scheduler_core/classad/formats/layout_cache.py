"""Fast path: match an ad against a regular expression built from earlier ads' layout.

Ads with the same names in the same order have one layout. Once a layout is common, its text becomes
a template: a regular expression with a hole for each value that has been seen to vary. The values
that seldom change go into a table, which a run of ads shares. The others stay as text in each ad's
row, until they are asked for.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress, count
from operator import itemgetter, ne
from typing import NamedTuple

from scheduler_core.classad.ad import Attribute, ClassAd, RowAttribute, Table, layered
from scheduler_core.classad.syntax.literals import are_simple_literals, is_simple_literal
from scheduler_core.support.cancel import checkpoint

#: Gives the attribute in a part, or None if the part has a problem to report.
AttributeIn = Callable[[str], Attribute | None]
#: Gives where each part of an ad starts. It is called only when that is needed.
Positions = Callable[[], list[int]]
_Texts = tuple[str, ...]

# Compiling a template takes about as long as taking this many ads apart.
_ADS_FOR_A_TEMPLATE = 50
_LONGEST_TEMPLATE = 50_000
_TEMPLATES_TRIED = 6
_LAYOUTS_KEPT = 5_000
_ATTRIBUTES_KEPT = 50_000
# A table is worth its memory if this many ads share it.
_ADS_FOR_A_TABLE = 4
_TABLES_PER_REVIEW = 20
# After this many ads, choose the rows afresh: a stretch of small clusters leaves them too long.
_ADS_TO_KEEP_ROWS = 4096
_ADS_BETWEEN_PAUSES = 32


class Frame(NamedTuple):
    """Where an ad stands, and what its form allows."""

    start: int
    end: int
    #: A pattern for any one value.
    value: str
    #: A pattern for what follows an ad.
    gap: str


class _Hole(NamedTuple):
    key: str
    name: str
    #: The text of its part, up to the value.
    head: str


class _Template:
    def __init__(
        self, pattern: str, holes: list[_Hole], table: Table, attribute_in: AttributeIn
    ) -> None:
        self.match = re.compile(pattern).match
        self._holes = holes
        self._table = table
        self._attribute_in = attribute_in
        self._put_in_rows([])

    def _put_in_rows(self, in_rows: list[int]) -> None:
        self._in_rows, self._pick_row = in_rows, _picker(in_rows)
        self._steady = sorted(set(range(len(self._holes))) - set(in_rows))
        self._pick_steady = _picker(self._steady)
        holes = enumerate(self._holes[at] for at in in_rows)
        cells = {key: RowAttribute(key, name, at) for at, (key, name, _) in holes}
        self._table = self._table | cells
        #: The places in a row that have held more than a simple literal.
        self._non_literal: list[int] = []
        self._last: Sequence[str | None] | None = None
        self._changes = Counter[int]()
        self._ads = self._tables = self._reviewed_at = 0

    def ad_of(self, values: _Texts) -> ClassAd | None:
        self._ads += 1
        if self._ads > _ADS_TO_KEEP_ROWS:
            self._put_in_rows([])
        if self._pick_steady(values) != self._last and not self._begin_run(values):
            return None
        row: _Texts | None = self._pick_row(values)
        if row and (self._non_literal or not are_simple_literals(row)):
            row = self._parsed_row(row)
        return None if row is None else layered(self._table, row)

    def _begin_run(self, values: _Texts) -> bool:
        if self._tables == _TABLES_PER_REVIEW:
            self._review_rows()
        steady = self._pick_steady(values)
        last = self._last or [None] * len(steady)
        changed = list(compress(self._steady, map(ne, steady, last)))
        found = [self._attribute_in(self._holes[at].head + values[at]) for at in changed]
        if not all(found):
            return False
        self._table = self._table | {each.key: each for each in found if each}
        self._changes.update(changed)
        self._last, self._tables = steady, self._tables + 1
        return True

    def _review_rows(self) -> None:
        """Where runs are too short, the values that end most of them move into the rows."""
        if self._ads - self._reviewed_at < self._tables * _ADS_FOR_A_TABLE:
            most = max(self._changes.values())
            frequent = [at for at, changes in self._changes.items() if changes * 2 > most]
            self._put_in_rows([*self._in_rows, *frequent])
        self._changes, self._tables, self._reviewed_at = Counter(), 0, self._ads

    def _parsed_row(self, values: _Texts) -> _Texts | None:
        row = list(values)
        for at in self._non_literal:
            row[at] = "0"
        if not are_simple_literals(row):
            self._non_literal += [at for at in range(len(row)) if not is_simple_literal(row[at])]
        for at in self._non_literal:
            attribute = self._attribute_in(self._holes[self._in_rows[at]].head + values[at])
            if attribute is None:
                return None
            row[at] = attribute.text
        return tuple(row)


def _picker(places: list[int]) -> Callable[[_Texts], _Texts]:
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class _Layout:
    def __init__(self, parts: list[str]) -> None:
        self.last_parts = parts
        self.template: _Template | None = None
        self.misses = 0


class LayoutCache:
    def __init__(self, separator: str, attribute_in: AttributeIn) -> None:
        self._separator = separator
        self._attribute_in = lru_cache(_ATTRIBUTES_KEPT)(attribute_in)
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self._varying: set[str] = set()
        self._recent: list[_Template] = []

    def read(self, text: str, position: int, ads: list[ClassAd]) -> int:
        """Add ads for as long as they fit a recent template, and give the position after them."""
        recent = self._recent
        for number in count():
            if not number % _ADS_BETWEEN_PAUSES:
                checkpoint(may_cancel=False)
            for template in recent:
                if match := template.match(text, position):
                    break
            else:
                break
            if (ad := template.ad_of(match.groups())) is None:
                break
            ads.append(ad)
            position = match.end()
            if template is not recent[0]:
                recent.remove(template)
                recent.insert(0, template)
        return position

    def learn(
        self, text: str, frame: Frame, parts: list[str], positions: Positions, keys: tuple[str, ...]
    ) -> None:
        """Take note of an ad that had to be taken apart. `keys` has the name in each part."""
        if len(self._layouts) > _LAYOUTS_KEPT:
            self._layouts.clear()
        layout = self._layouts.setdefault(keys, _Layout(parts))
        old = layout.template
        if not (old and old.match(text, frame.start)):
            self._varying.update(compress(keys, map(ne, parts, layout.last_parts)))
            layout.last_parts, layout.misses = parts, layout.misses + 1
            if not layout.misses % _ADS_FOR_A_TEMPLATE:
                layout.template = self._make_template(text, frame, parts, positions())
        if layout.template:
            others = [each for each in self._recent if each is not old]
            self._recent = [layout.template, *others[: _TEMPLATES_TRIED - 1]]

    def _make_template(
        self, text: str, frame: Frame, parts: list[str], positions: list[int]
    ) -> _Template | None:
        table: Table = {each.key: each for each in map(self._attribute_in, parts) if each}
        if len(table) < len(parts):
            return None
        fixed, holes, position = [], [], frame.start
        for each, part, start in zip(table.values(), parts, positions, strict=False):
            head = each.name + self._separator
            if each.key in self._varying and part.startswith(head):
                fixed.append(text[position : start + len(head)])
                holes.append(_Hole(each.key, each.name, head))
                position = start + len(part)
        fixed.append(text[position : frame.end])
        if sum(map(len, fixed)) > _LONGEST_TEMPLATE:
            return None
        pattern = f"({frame.value})".join(map(re.escape, fixed)) + frame.gap
        return _Template(pattern, holes, table, self._attribute_in)
