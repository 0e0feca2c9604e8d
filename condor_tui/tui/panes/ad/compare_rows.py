"""Two ads side by side, their differences first."""

from dataclasses import dataclass
from os.path import commonprefix

from condor_tui.columns.column import Column
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.classad import ClassAd
from scheduler_core.model import units

_LONGEST_CELL = 600
#: How much of what two long values share is shown before the place where they part.
_LEAD_IN = 8
_LONGEST_SHARED_START = 16


@dataclass(frozen=True, slots=True)
class Pair:
    name: str
    #: The two expressions; None where an ad lacks the attribute.
    texts: tuple[str | None, str | None]

    @property
    def is_same(self) -> bool:
        return self.texts[0] == self.texts[1]

    def side(self, index: int, now: float, shared_start: int = _LONGEST_SHARED_START) -> Line:
        """The cell of one ad. A long shared start is cut, to show where the ads differ."""
        if (text := self.texts[index]) is None:
            return [("(not set)", "muted")]
        if self.is_same:
            return [(text[:_LONGEST_CELL], "muted")]
        shared = len(commonprefix([each or "" for each in self.texts]))  # noqa: RUF071  (no paths)
        if shared > shared_start:
            lead_in = text[shared - _LEAD_IN : shared]
            return [(f"…{lead_in}", "muted"), (text[shared:][:_LONGEST_CELL], "")]
        is_amount = text.isascii() and text.isdigit() and len(text) < 19
        meaning = units.readable(self.name, int(text), now) if is_amount and int(text) else ""
        return joined([coloured(text[:_LONGEST_CELL]), [(meaning, "muted")]], "  ")


def pairs_of(one: ClassAd, other: ClassAd) -> list[Pair]:
    names = {name.lower(): name for ad in (other, one) for name in ad}

    def text(ad: ClassAd, name: str) -> str | None:
        return ad[name].text if name in ad else None

    pairs = [Pair(name, (text(one, name), text(other, name))) for name in names.values()]
    return sorted(pairs, key=lambda pair: (pair.is_same, None in pair.texts, pair.name.lower()))


def _name(pair: Pair, _: float) -> Line:
    return [(f"= {pair.name}", "muted")] if pair.is_same else [("≠ ", "warning"), (pair.name, "")]


def comparison_table(titles: tuple[str, str], pairs: list[Pair], wanted: Filter) -> TableData:
    shown = wanted.keep(
        pairs, lambda pair: " ".join(filter(None, (pair.name, *pair.texts))).lower()
    )
    same = sum(pair.is_same for pair in shown)
    return TableData(
        [
            Column("  ATTRIBUTE", _name, 36, 20),
            Column(titles[0], lambda pair, now: pair.side(0, now), _LONGEST_CELL, 20),
            Column(titles[1], lambda pair, now: pair.side(1, now), _LONGEST_CELL, 20),
        ],
        [Row(pair.name, pair) for pair in shown],
        empty="No attribute has that text. Esc clears the search.",
        caption=f"{len(shown) - same:,} differ, {same:,} are the same",
    )
