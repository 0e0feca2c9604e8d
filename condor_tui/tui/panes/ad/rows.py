"""The rows of a whole ad, with units and readable times, and of two ads side by side."""

from dataclasses import dataclass
from operator import attrgetter
from os.path import commonprefix

from condor_tui.columns.column import Column, member
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from scheduler_core.classad import UNDEFINED, BudgetExceeded, ClassAd, Context, Expr, trace
from scheduler_core.classad.ad import NotFetched
from scheduler_core.diagnosis.analysis.debug_tree import value_text
from scheduler_core.model import JobStatus, units
from scheduler_core.model.job import Universe

_LONGEST_CELL, _LONGEST_SIDE = 1500, 600
#: How much of what two long values share is shown before the place where they part.
_LEAD_IN = 8
_LONGEST_SHARED_START = 16
_NOT_FOUND = "No attribute has that text. Esc clears the search."
_CODES = {"jobstatus": JobStatus, "lastjobstatus": JobStatus, "jobuniverse": Universe}


@dataclass(frozen=True, slots=True)
class AttributeRow:
    name: str
    expr: Expr
    #: The value with a unit, as a date or as a word; empty if the text says it all.
    meaning: str

    @property
    def line(self) -> Line:
        meaning = [(f"  {self.meaning}", "muted")] if self.meaning else []
        return [*coloured(self.expr.text[:_LONGEST_CELL]), *meaning]

    @property
    def whole_line(self) -> Line:
        return [(self.name, "strong"), (" = ", "muted"), *self.line]


_COLUMNS = (
    Column[AttributeRow]("ATTRIBUTE", member("name"), 40, 28, fields={"attribute": member("name")}),
    Column[AttributeRow](
        "VALUE",
        member("line"),
        widest=_LONGEST_CELL,
        narrowest=45,
        exact=attrgetter("expr.text"),
        fields={"expr": member("expr.text")},
    ),
)


def _meaning(name: str, expr: Expr, ad: ClassAd, context: Context) -> str:
    if (value := expr.literal) is not None:
        words = {code.value: code.name for code in _CODES.get(name.lower(), ())}
        word = words.get(value, "") if isinstance(value, int) else ""
        readable = units.readable(name, value, context.now) if value else ""
        return word.lower().replace("_", " ") or readable
    if problem := expr.problem:
        return f"does not parse: {problem.problem}"
    try:
        traced = trace(expr, ad, None, context)
    except (BudgetExceeded, NotFetched):
        return ""
    # An expression that reads undefined may need the other ad, so it has no value of its own.
    reads_undefined = any(step.value is UNDEFINED for step in traced.walk())
    if reads_undefined or isinstance(traced.value, tuple | ClassAd):
        return ""
    return "= " + (units.readable(name, traced.value, context.now) or value_text(traced.value, 60))


def attribute_table(ad: ClassAd, context: Context, wanted: Filter) -> TableData:
    pairs = sorted(ad.projected(None).pairs(), key=lambda pair: pair[0].lower())
    every = [AttributeRow(name, expr, _meaning(name, expr, ad, context)) for name, expr in pairs]
    shown = wanted.keep(every, lambda each: f"{each.name} = {each.expr} {each.meaning}".lower())
    return TableData(
        _COLUMNS,
        [Row(each.name, each) for each in shown],
        empty=_NOT_FOUND,
        caption=(f"{len(shown)} of " if wanted else "") + units.pluralize(len(every), "attribute"),
    )


@dataclass(frozen=True, slots=True)
class Pair:
    name: str
    #: The two expressions; None where an ad lacks the attribute.
    texts: tuple[str | None, str | None]
    #: What is said of an ad that lacks it.
    absence: str = "(not set)"

    @property
    def is_same(self) -> bool:
        return self.texts[0] == self.texts[1]

    def side(self, index: int, now: float, shared_start: int = _LONGEST_SHARED_START) -> Line:
        """The cell of one ad. A long shared start is cut, to show where the ads differ."""
        if (text := self.texts[index]) is None:
            return [(self.absence, "muted")]
        if self.is_same:
            return [(text[:_LONGEST_SIDE], "muted")]
        shared = len(commonprefix([each or "" for each in self.texts]))  # noqa: RUF071  (no paths)
        if shared > shared_start:
            lead_in = text[shared - _LEAD_IN : shared]
            return [(f"…{lead_in}", "muted"), (text[shared:][:_LONGEST_SIDE], "")]
        is_amount = text.isascii() and text.isdigit() and len(text) < 19
        meaning = units.readable(self.name, int(text), now) if is_amount and int(text) else ""
        return joined([coloured(text[:_LONGEST_SIDE]), [(meaning, "muted")]], "  ")


def pairs_of(one: ClassAd, other: ClassAd, *, is_recorded: bool = False) -> list[Pair]:
    one, other = one.projected(None), other.projected(None)
    absence = "(not recorded)" if is_recorded else "(not set)"
    names = {name.lower(): name for ad in (other, one) for name in ad}

    def text(ad: ClassAd, name: str) -> str | None:
        return ad[name].text if name in ad else None

    pairs = [Pair(name, (text(one, name), text(other, name)), absence) for name in names.values()]
    return sorted(pairs, key=lambda pair: (pair.is_same, None in pair.texts, pair.name.lower()))


def _name(pair: Pair, _: float) -> Line:
    return [(f"= {pair.name}", "muted")] if pair.is_same else [("≠ ", "warning"), (pair.name, "")]


def comparison_table(names: tuple[str, str], pairs: list[Pair], request: TableRequest) -> TableData:
    shown = request.filter.keep(pairs, lambda p: " ".join(filter(None, (p.name, *p.texts))).lower())
    same = sum(pair.is_same for pair in shown)
    return TableData(
        [
            Column("  ATTRIBUTE", _name, 36, 20),
            Column(names[0], lambda pair, now: pair.side(0, now), _LONGEST_SIDE, 20),
            Column(names[1], lambda pair, now: pair.side(1, now), _LONGEST_SIDE, 20),
        ],
        [Row(pair.name, pair) for pair in shown],
        empty=_NOT_FOUND,
        caption=f"{len(shown) - same:,} differ, {same:,} are the same",
    )
