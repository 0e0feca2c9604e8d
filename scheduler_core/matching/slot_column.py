"""The values of one attribute across all slots, indexed for comparisons."""

import operator
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, compress, count, repeat
from typing import TypeGuard

from scheduler_core.classad import Expr
from scheduler_core.classad.limits import LONG_LITERAL
from scheduler_core.classad.syntax.literals import read_literal
from scheduler_core.classad.values import Scalar, fold
from scheduler_core.matching.slot_sets import Verdicts, bits_of
from scheduler_core.support.cancel import yielding

# Beyond this, comparing an integer with a real rounds in C but not in Python.
_EXACT_LIMIT = 2**53
_yielding = partial(yielding, every=500)
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="} | {
    same: same for same in ("==", "!=", "=?=", "=!=")
}


def _is_comparable(value: object) -> TypeGuard[str | float]:
    return isinstance(value, str) or (isinstance(value, int | float) and abs(value) < _EXACT_LIMIT)


class SlotColumn:
    def __init__(self, texts: Sequence[str | None], unfetched: int = 0) -> None:
        """`texts` has each slot's text for the attribute, or None where it is absent."""
        self._texts = texts
        #: The slots that may have the attribute, though `texts` says None.
        self.unfetched = unfetched
        counts = Counter(texts)
        # Most slots say the same, and are found as those that are left.
        usual = max(counts, key=counts.__getitem__, default=None)
        places: dict[str | None, list[int]] = {text: [] for text in counts}
        for index in yielding(compress(count(), map(operator.ne, texts, repeat(usual))), 1000):
            places[texts[index]].append(index)
        self._by_text = {text: bits_of(some) for text, some in _yielding(places.items())}
        if texts:
            self._by_text[usual] = (1 << len(texts)) - 1 - sum(self._by_text.values())

    @cached_property
    def groups(self) -> dict[Expr | None, int]:
        """The slots by their expression. An expression's text keeps type and letter case."""
        texts = _yielding(self._by_text.items())
        return {None if text is None else Expr(text): slots for text, slots in texts}

    @cached_property
    def short_literals(self) -> list[Scalar | None]:
        """Each slot's value, where reading it takes no evaluation and none of the budget."""
        texts = _yielding(filter(None, self._by_text))
        values: dict[str | None, Scalar | None]
        values = {text: read_literal(text) for text in texts if len(text) <= LONG_LITERAL}
        return list(map(values.get, self._texts))

    @property
    def absent(self) -> int:
        return self._by_text.get(None, 0)

    def mapped(self, texts: Mapping[str, str]) -> "SlotColumn":
        """A copy with each text replaced. A text that `texts` lacks becomes absent."""
        return SlotColumn([None if text is None else texts.get(text) for text in self._texts])

    def replaced(self, places: Sequence[int], texts: Sequence[str | None]) -> "SlotColumn":
        """With these texts at these places. It is this column itself if nothing changes."""
        if list(map(self._texts.__getitem__, places)) == texts:
            return self
        new = list(self._texts)
        for place, text in zip(places, texts, strict=True):
            new[place] = text
        return SlotColumn(new, self.unfetched)

    def like(self, index: int) -> int:
        """The slots that say the same as slot `index`."""
        return self._by_text[self._texts[index]] & ~self.unfetched | 1 << index

    def compare(self, sign: str, value: object) -> Verdicts:
        """`attribute sign value`, for those slots that can be decided without evaluating."""
        if not _is_comparable(value):
            return Verdicts()
        numbers, strings = self._numbers[1][-1], self._all_strings
        if sign in ("=?=", "=!="):
            same = self._by_identity.get((type(value), value), 0)
            verdicts = Verdicts(true=same, false=(numbers | strings) & ~same)
        elif isinstance(value, int | float):
            true = self._numbers_where("==" if sign == "!=" else sign, value)
            verdicts = Verdicts(true=true, false=numbers & ~true, error=strings)
        elif sign in ("==", "!="):
            same = self._strings.get(fold(value), 0)
            verdicts = Verdicts(true=same, false=strings & ~same, error=numbers)
        else:
            return Verdicts()
        return verdicts.negated() if sign in ("!=", "=!=") else verdicts

    def _numbers_where(self, sign: str, value: float) -> int:
        values, running = self._numbers
        below, up_to = running[bisect_left(values, value)], running[bisect_right(values, value)]
        if sign[0] == ">":
            return running[-1] & ~(below if sign == ">=" else up_to)
        return {"<": below, "<=": up_to}.get(sign, up_to & ~below)

    @cached_property
    def _literals(self) -> list[tuple[str | float, int]]:
        texts = _yielding(self._by_text.items())
        pairs = ((read_literal(text), slots) for text, slots in texts if text)
        return [(value, slots) for value, slots in pairs if _is_comparable(value)]

    @cached_property
    def _numbers(self) -> tuple[list[float], list[int]]:
        """The values in order, and for each position the slots that come before it."""
        literals = _yielding(self._literals)
        pairs = [(value, slots) for value, slots in literals if not isinstance(value, str)]
        pairs.sort(key=operator.itemgetter(0))
        running = accumulate((slots for _, slots in _yielding(pairs)), operator.or_, initial=0)
        return [value for value, _ in _yielding(pairs)], list(running)

    @cached_property
    def _strings(self) -> dict[str, int]:
        folded: dict[str, int] = {}
        for value, slots in _yielding(self._literals):
            if isinstance(value, str):
                folded[fold(value)] = folded.get(fold(value), 0) | slots
        return folded

    @cached_property
    def _all_strings(self) -> int:
        return sum(_yielding(self._strings.values()))

    @cached_property
    def _by_identity(self) -> dict[tuple[type, object], int]:
        exact: dict[tuple[type, object], int] = {}
        for value, slots in _yielding(self._literals):
            exact[type(value), value] = exact.get((type(value), value), 0) | slots
        return exact
