"""Megabytes taken for kilobytes, and bytes for either."""

from collections.abc import Iterator
from typing import NamedTuple

from scheduler_core.classad import Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.lint.expression import LintedExpr, as_reference, replacing
from scheduler_core.diagnosis.lint.known_attributes import ValueKind, kind_of
from scheduler_core.model.units import KB, MB, size

_UNITS = {ValueKind.MEGABYTES: MB, ValueKind.KILOBYTES: KB}
_UNIT_NAMES = {MB: "MB", KB: "KB"}
# A margin may be a factor of ten, but not of hundreds.
_NO_MARGIN = 200
#: In MB, more than any machine has.
IMPOSSIBLE_MEMORY = 16_000_000


class _Amount(NamedTuple):
    """An attribute that holds a size, times a constant."""

    node: Node
    name: str
    unit: int
    #: The bytes that one of the whole product stands for.
    scale: float


def _amount(subject: LintedExpr, node: Node) -> _Amount | None:
    node = tree.bare(node)
    if reference := as_reference(node):
        unit = _UNITS.get(kind_of(reference.key))
        return _Amount(node, reference.name, unit, unit) if unit else None
    if not isinstance(node, tree.Chain) or not set(node.operators) <= {"*", "/"}:
        return None
    amount, factor = None, 1.0
    for operator, operand in zip(("*", *node.operators), node.operands, strict=True):
        value = subject.constant(operand)
        if isinstance(value, int | float) and 1e-15 < value < 1e15:
            factor = factor * value if operator == "*" else factor / value
        elif amount or operator == "/" or not (amount := _amount(subject, operand)):
            return None
    return amount._replace(scale=amount.scale / factor) if amount and factor else None


def _is_off(one: float, other: float) -> bool:
    return one > other * _NO_MARGIN


def mixed_units(subject: LintedExpr) -> Iterator[Finding]:
    for comparison in subject.comparisons:
        for node, left, _, right in comparison.both_ways():
            large = _amount(subject, left)
            if large is None:
                continue
            small = _amount(subject, right)
            if small and _is_off(large.scale, small.scale):
                problem = f"{_units_of(large, small)}, so {subject.quote(node)} is 1,024 times off"
                scaled = replacing(left, f"{subject.text(left)} * 1024")
                fix = subject.rewrite(node, scaled)
                yield subject.finding("units", Severity.WARNING, node, problem, fix)
            bound = subject.constant(right)
            is_memory = "memory" in large.name.lower() and large.scale == MB
            if is_memory and isinstance(bound, int | float) and IMPOSSIBLE_MEMORY <= bound < 1e18:
                problem = f"{large.name} is in MB, so it is compared with {size(bound * MB)}"
                fix = subject.rewrite(node, replacing(right, str(int(bound // MB))))
                yield subject.finding("units", Severity.WARNING, node, problem, fix)


def _units_of(one: _Amount, other: _Amount) -> str:
    if one.unit == other.unit:
        return f"{one.name} and {other.name} are both in {_UNIT_NAMES[one.unit]}"
    return f"{one.name} is in {_UNIT_NAMES[one.unit]} and {other.name} in {_UNIT_NAMES[other.unit]}"


def request_units(subject: LintedExpr) -> Iterator[Finding]:
    if subject.attribute.lower() != "requestmemory":
        return
    root = subject.expr.tree
    amount, value = _amount(subject, root), subject.constant(root)
    if amount and _is_off(MB, amount.scale):
        problem = f"{amount.name} is in {_UNIT_NAMES[amount.unit]}, but the request counts MB"
        fix = subject.rewrite(root, replacing(root, f"{subject.text(root)} / 1024"))
        yield subject.finding("units", Severity.WARNING, root, problem, fix)
    elif isinstance(value, int | float) and IMPOSSIBLE_MEMORY <= value < 1e18:
        megabytes = round(value / MB)
        problem = f"{subject.quote(root)} counts MB, not bytes, so it asks for {size(value * MB)}"
        fix = Fix(f"Ask for {size(value)}", ((subject.attribute, Expr(str(megabytes))),))
        yield subject.finding("units", Severity.WARNING, root, problem, fix)
