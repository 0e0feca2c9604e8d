"""A whole ad, with units and readable times."""

from dataclasses import dataclass
from operator import attrgetter

from condor_tui.columns.column import Column, member
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.classad import UNDEFINED, BudgetExceeded, ClassAd, Context, Expr, trace
from scheduler_core.diagnosis.analysis.debug_tree import value_text
from scheduler_core.model import JobStatus, units
from scheduler_core.model.job import Universe

_LONGEST_CELL = 1500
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
    except BudgetExceeded:
        return ""
    # What reads something undefined may read the other ad, and has no value of its own.
    reads_undefined = any(step.value is UNDEFINED for step in traced.walk())
    if reads_undefined or isinstance(traced.value, tuple | ClassAd):
        return ""
    return "= " + (units.readable(name, traced.value, context.now) or value_text(traced.value, 60))


def attribute_table(ad: ClassAd, context: Context, wanted: Filter) -> TableData:
    pairs = sorted(ad.pairs(), key=lambda pair: pair[0].lower())
    every = [AttributeRow(name, expr, _meaning(name, expr, ad, context)) for name, expr in pairs]
    shown = wanted.keep(every, lambda each: f"{each.name} = {each.expr} {each.meaning}".lower())
    return TableData(
        _COLUMNS,
        [Row(each.name, each) for each in shown],
        empty="No attribute has that text. Esc clears the search.",
        caption=(f"{len(shown)} of " if wanted else "") + units.pluralize(len(every), "attribute"),
    )
