"""The debugger's tree of values."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from condor_tui.columns.column import Column
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line, Span, bar, joined
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from condor_tui.tui.panes.debugger.evaluator import DebugResult
from scheduler_core.classad import ERROR, UNDEFINED, Value
from scheduler_core.diagnosis.analysis.debug_tree import DebugStep, value_text
from scheduler_core.matching.match import Side
from scheduler_core.model import units
from scheduler_core.support.cancel import checkpoint

_LONGEST_LABEL = 600


@dataclass(frozen=True, slots=True)
class CountedStep:
    step: DebugStep
    #: How many slots accept the step; None if it is no condition, or is folded away.
    accepted: int | None
    slot_count: int
    is_open: bool
    is_being_counted: bool


def _sign_of(value: Value) -> Span:
    if value is True or value is False:
        return ("✓", "good") if value else ("✗", "bad")
    return ("?", "warning") if value is UNDEFINED else ("!", "bad") if value is ERROR else ("=", "")


def _label(each: CountedStep, _: float = 0) -> list[Span]:
    sign, role = _sign_of(each.step.value)
    label = (each.step.label if each.is_open else each.step.expr.text)[:_LONGEST_LABEL]
    if not each.step.is_reached:
        return [(f"{sign} {label}", "muted")]
    return [(f"{sign} ", role or "muted"), *coloured(label)]


def _value(each: CountedStep, _: float = 0) -> list[Span]:
    role = _sign_of(each.step.value)[1] if each.step.is_reached else "muted"
    return [(value_text(each.step.value), role)]


def _note(each: CountedStep, _: float = 0) -> Line:
    decides = [("← decides", "key")] if each.step.decides else ""
    return joined([decides, [(each.step.note, "muted")]], " ")


def _count(each: CountedStep, _: float = 0) -> Line:
    if each.accepted is None:
        return [("counting…", "muted")] if each.is_being_counted else ""
    role = "" if each.accepted else "bad"
    return [(f"{each.accepted:,}", role), (f" of {each.slot_count:,}", "muted")]


def _share(each: CountedStep, _: float) -> Line:
    return "" if each.accepted is None else bar(each.accepted, each.slot_count, 8, "good")


_COLUMNS = (
    Column("EXPRESSION", _label, 80, 34),
    Column("VALUE", _value, 40, 9),
    Column("NOTE", _note, 70, 16),
    Column("SLOTS", _count, is_numeric=True),
    Column("", _share, expendable=1),
)


def step_detail(each: CountedStep) -> Line:
    """The row with nothing cut."""
    label = coloured(each.step.expr.text[:_LONGEST_LABEL])
    skipped = "" if each.step.is_reached else [("not reached: decided earlier", "muted")]
    return joined([[*label, (" → ", "muted"), *_value(each)], [(each.step.note, "muted")], skipped])


def _starts_open(step: DebugStep) -> bool:
    """Open the way to what is wrong. A comparison's note has its operands' values already."""
    if step.label in ("&&", "||") or step.attribute:
        return step.value is not True or not step.is_clause
    return step.is_reached and (step.decides or not isinstance(step.value, bool))


def step_table(
    result: DebugResult, chosen_folds: Mapping[Hashable, bool], *, with_counts: bool = True
) -> TableData:
    """The tree of values as a table. A row's id is its path from the root."""
    closed: set[Hashable] = set()

    def row(step: DebugStep, path: tuple[int, ...], *, is_seen: bool) -> Row[CountedStep]:
        accepted = None
        has_count = is_seen and step.is_clause and result.ads[Side.SLOT] is not None
        if has_count and with_counts:
            checkpoint()
            accepted = step.accepted(result.index, result.ads[Side.JOB]).bit_count()
        is_open = chosen_folds.get(path, len(path) == 1 or _starts_open(step))
        if not is_open:
            closed.add(path)
        inner = enumerate(step.children if is_seen else ())
        children = [row(child, (*path, i), is_seen=is_open) for i, child in inner]
        is_being_counted = has_count and not with_counts
        counted = CountedStep(step, accepted, len(result.slots), is_open, is_being_counted)
        return Row(path, counted, children)

    roots = [row(result.root, (0,), is_seen=True)] if result.root else []
    edit_key = key_for("debugger.edit")
    empty = f"Press {edit_key} and type an expression, such as TARGET.Memory >= 4096."
    return TableData(_COLUMNS, roots, Folds(True, frozenset(closed)), empty=empty)


def setting_lines(result: DebugResult, now: float, *, is_past: bool) -> list[Line]:
    """Who is MY and who is TARGET, and how the request departs from the pool as it is."""
    request = result.request
    slot = request.slot or "no slot"
    if request.slot and result.ads[Side.SLOT] is None:
        slot += " (it has left the pool)"
    names = {Side.JOB: f"job {request.job}" if request.job else "no job", Side.SLOT: slot}
    pair = [("MY ", "muted"), (names[request.side], "strong")]
    pair += [("   TARGET ", "muted"), (names[request.side.other], "strong"), ("   at ", "muted")]
    unmoved = "this moment" if is_past else "now"
    pair.append((unmoved, "") if request.at is None else (units.moment(request.at, now), "warning"))
    owners = {Side.JOB: "job", Side.SLOT: "every slot"}
    overrides = [
        [(f"{owners[side]}: {name} = ", "warning"), *coloured(expr.text[:200])]
        for side, name, expr in request.overrides
    ]
    return [pair, [("as if ", "muted"), *joined(overrides)] if overrides else ""]
