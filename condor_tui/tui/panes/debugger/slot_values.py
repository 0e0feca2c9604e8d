"""The slots that a clause accepts or refuses, with the spread of their values."""

from dataclasses import dataclass
from typing import Any

from condor_tui.columns.column import Column, by_kind
from condor_tui.columns.formats import name_order
from condor_tui.columns.slots import slot_state
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line, bar
from condor_tui.tui.data.table.table_data import Folds, Row, TableData, TableRequest
from condor_tui.tui.panes.debugger.evaluator import DebugResult
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.debug_tree import DebugStep
from scheduler_core.matching.match import Side
from scheduler_core.matching.slot_sets import members
from scheduler_core.model import Slot, units

_MOST_ATTRIBUTES_SPREAD = 3
# In the order of Verdicts' fields.
_VERDICTS = {
    "✓ Accepted": "good",
    "✗ Refused": "bad",
    "? Undefined": "warning",
    "! Error": "bad",
    "! Too costly to evaluate": "bad",
}
VERDICTS_OPEN = Folds(open_by_default=False, exceptions=frozenset(_VERDICTS))


@dataclass(frozen=True, slots=True)
class _Group:
    label: Line
    count: int


def _slot_attributes(step: DebugStep, result: DebugResult) -> list[str]:
    """The attributes that the step names, and that some slot has."""
    job = result.ads[Side.JOB] or ClassAd()
    slot_scope = "target" if step.side is Side.JOB else "my"
    names: dict[str, str] = {}
    for scope, name in filter(None, map(tree.reference, tree.walk(step.expr.tree))):
        falls_to_slot = not scope and (step.side is Side.SLOT or name not in job)
        if (scope == slot_scope or falls_to_slot) and result.index.defining(name):
            names.setdefault(name.lower(), name)
    return list(names.values())[:_MOST_ATTRIBUTES_SPREAD]


def _amount(name: str, expr: Expr | None) -> str:
    if expr is None:
        return "not defined"
    is_size = units.bytes_per_unit(name) is not None
    return (is_size and units.readable(name, expr.literal, 0)) or expr.text[:60]


def _number(expr: Expr | None) -> float:
    value = expr.literal if expr else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else float("inf")


def _by_values(
    result: DebugResult, places: list[int], names: list[str], key: str
) -> list[Row[Any]]:
    def rows(some: list[int]) -> list[Row[Any]]:
        slots = sorted((result.slots[i] for i in some), key=lambda slot: name_order(slot.name))
        return [Row(slot.name, slot, members=[slot.name]) for slot in slots]

    groups: dict[str, list[int]] = {}
    ads = result.index.slots
    for i in sorted(places, key=lambda i: _number(ads[i].get(names[0]))) if names else ():
        label = ", ".join(f"{name} = {_amount(name, ads[i].get(name))}" for name in names)
        groups.setdefault(label, []).append(i)
    spread = [
        Row((key, label), _Group(coloured(label), len(some)), rows(some))
        for label, some in groups.items()
    ]
    return spread or rows(places)


def _range(result: DebugResult, places: list[int], names: list[str]) -> str:
    exprs = [result.index.slots[i].get(names[0]) for i in places] if names else []
    numbers = [expr for expr in exprs if _number(expr) != float("inf")]
    if len(set(map(_number, numbers))) < 2:
        return ""
    low, high = (_amount(names[0], end(numbers, key=_number)) for end in (min, max))
    return f"  {names[0]} from {low} to {high}"


def spread_table(result: DebugResult, step: DebugStep, request: TableRequest) -> TableData:
    wanted, folds, _ = request
    verdicts = result.index.verdicts(step.expr, result.ads[Side.JOB] or ClassAd(), step.side)
    names = _slot_attributes(step, result)
    roots = []
    for (title, role), bits in zip(_VERDICTS.items(), verdicts, strict=True):
        if places := list(wanted.keep(members(bits), lambda i: result.slots[i].name.lower())):
            label = [(title, role), (_range(result, places, names), "muted")]
            children = _by_values(result, places, names, title)
            roots.append(Row(title, _Group(label, len(places)), children))
    total = len(result.slots)
    columns = [
        Column("", by_kind({_Group: lambda g, _: g.label, Slot: lambda s, _: s.name}), 120, 30),
        Column("SLOTS", by_kind({_Group: lambda g, _: f"{g.count:,}"}), is_numeric=True),
        Column("", by_kind({_Group: lambda g, _: bar(g.count, total, 12), Slot: slot_state})),
    ]
    caption = f"{verdicts.true.bit_count():,} of {units.pluralize(total, 'slot')} accepted"
    return TableData(columns, roots, folds, empty="No slot. Esc goes back.", caption=caption)
