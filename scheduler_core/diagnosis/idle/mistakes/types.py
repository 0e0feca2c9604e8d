"""Strings where numbers or conditions belong, and numbers of two kinds."""

from collections.abc import Iterator

from scheduler_core.classad import ERROR, Trace, Value, to_text, type_name
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.literals import read_literal
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.idle.mistakes.mistake import (
    Mistake,
    comparisons,
    named,
    within,
)
from scheduler_core.diagnosis.wording import abbreviate


def wrong_types(scene: ClauseFailure) -> Iterator[Mistake]:
    for step, operand, other in comparisons(scene):
        names = tuple(each.definition.name for each in (operand, other) if each.definition)
        if isinstance(operand.value, str) and isinstance(other.value, int | float):
            yield from _string_for_number(scene, step, operand, other, names)
        elif step.operator == "=?=" and _equal_numbers(operand.value, other.value):
            edits = scene.rewrite(step, " == ".join(child.text for child in step.children))
            kinds = " and ".join(type_name(child.value) for child in step.children)
            summary = f"{abbreviate(step.text)} is false because =?= tells {kinds} apart: write =="
            yield Mistake("wrong-type", summary, names, edits, "== in place of =?=")


def _string_for_number(
    scene: ClauseFailure, step: Trace, string: Trace, number: Trace, names: tuple[str, ...]
) -> Iterator[Mistake]:
    meant = read_literal(str(string.value).strip())
    kind, convert = ("boolean", "bool") if isinstance(meant, bool) else ("number", "real")
    subject = f"{named(scene, string)} is the string {abbreviate(to_text(string.value), 30)}"
    if isinstance(string.node, tree.Constant):
        subject = f"{string.text} is a string"
    summary = (
        f"{subject}, not a {kind}, so comparing it with {abbreviate(number.text, 30)} in "
        f"{within(scene, step)} is {'an error' if step.value is ERROR else 'false'}"
    )
    if isinstance(meant, int | float):
        edits, change = scene.replace_value(string, to_text(meant)), f"{to_text(meant)} unquoted"
        converted = scene.rewrite(string, f"{convert}({string.text})")
        if not scene.is_mended_by(edits) and scene.is_mended_by(converted):
            edits, change = converted, f"{abbreviate(string.text)} converted"
        yield Mistake("quoted-number", summary, names, edits, change)
    elif step.value is ERROR:
        yield Mistake("wrong-type", summary, names)


def _equal_numbers(left: Value, right: Value) -> bool:
    return isinstance(left, int | float) and type(left) is not type(right) and left == right


def quoted_conditions(scene: ClauseFailure) -> Iterator[Mistake]:
    for step, parent in scene.steps:
        is_condition = parent is None or parent.operator in ("&&", "||")
        if is_condition and isinstance(step.value, str):
            edits = scene.replace_value(step, step.value) if len(step.value) < 10_000 else ()
            is_mended = bool(edits) and not edits[0][1].problem and scene.is_mended_by(edits)
            subject = named(scene, step) if step.definition else scene.clause.policy
            summary = (
                f"{subject} is the string {abbreviate(to_text(step.value), 60)}, and a string is not a "
                "condition"
            )
            names = (step.definition.name,) if step.definition else ()
            yield Mistake(
                "quoted-condition", summary, names, edits if is_mended else (), "the quotes removed"
            )
