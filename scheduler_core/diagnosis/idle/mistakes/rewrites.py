"""Expressions that do not say what was meant, each with what would."""

import re
from collections.abc import Iterator

from scheduler_core.classad import ERROR, UNDEFINED, Trace, to_text
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.failed_subexpressions import called
from scheduler_core.diagnosis.idle.mistakes.mistake import (
    EQUALITIES,
    Mistake,
)
from scheduler_core.diagnosis.lint.known_attributes import attributes_of, is_known
from scheduler_core.diagnosis.wording import abbreviate
from scheduler_core.matching import Side
from scheduler_core.matching.slot_column import MIRRORED

_MOST_STEPS = 2000
_VERSION = re.compile(r"\d+(\.\d+)*")
_VERSION_TESTS = {">=": "versionGE", ">": "versionGT", "<=": "versionLE", "<": "versionLT"}
_BARE_WORDS = re.compile(r"(?!my\.|target\.)\w+([-./]\w+)+", re.IGNORECASE)
_STRING_LISTS = ("stringlistmember", "stringlistimember")

#: The rule, the text that was probably meant, and why that is not what was written.
Rewording = tuple[str, str, str]


def miswritten(scene: ClauseFailure) -> Iterator[Mistake]:
    for step, _ in scene.steps[:_MOST_STEPS]:
        for rule, text, slip in _rewordings(scene, step):
            edits = scene.rewrite(step, text)
            is_plain = rule == "precedence" and not edits and step.value is ERROR
            if is_plain or scene.would_hold_with(step, text):
                is_word = not step.children or rule == "unquoted-string"
                place = scene.clause.expr if is_word else step.text
                summary = f"in {abbreviate(place, 80)}, {slip}"
                change = abbreviate(text, keep_scopes=True)
                yield Mistake(rule, summary, (), edits, change, _admits_unknown_slots(rule, step))


def _admits_unknown_slots(rule: str, step: Trace) -> bool:
    """As `=!=` for `!=` does, where it is the slot that lacks the attribute."""
    lacking = (each.text.lower() for each in step.children if each.value is UNDEFINED)
    return rule == "missing-attribute" and any(
        text.removeprefix("my.") not in attributes_of(Side.JOB) for text in lacking
    )


def _rewordings(scene: ClauseFailure, step: Trace) -> Iterator[Rewording]:
    for text, slip in _regroupings(step):
        yield "precedence", text, slip
    if step.value is True:
        return
    if step.value is UNDEFINED and _BARE_WORDS.fullmatch(step.text):
        slip = f"{abbreviate(step.text, 60)} has no quotes, so it is read as attributes and is undefined"
        yield "unquoted-string", to_text(step.text), slip
    if step.definition and not step.children:
        yield from _shadowed(scene, step)
    elif len(step.children) == 2 and called(step):
        yield from _calls(step, *step.children)
    elif len(step.children) == 2 and step.operator:
        yield from _operators(step, *step.children)


def _regroupings(step: Trace) -> Iterator[tuple[str, str]]:
    """What was probably meant, each with the reason why it is not what was written."""
    node, source = step.node, step.source.text
    if not isinstance(node, tree.Chain):
        return
    texts = [source[operand.start : operand.end] for operand in node.operands]
    head, sign = tree.bare(node.operands[0]), node.operators[0]
    if sign in ("&", "|"):
        yield f"({f' {sign * 2} '.join(texts)})", f"{sign} works on integers only: write {sign * 2}"
    elif sign in MIRRORED and isinstance(node.operands[0], tree.Unary) and texts[0][0] == "!":
        yield (
            f"!({step.text[1:]})",
            f"! applies to {abbreviate(texts[0][1:], 30)} alone, not to the comparison",
        )
    elif sign in MIRRORED and len(texts) == 3:
        meant = f"({texts[0]} {sign} {texts[1]} && {texts[1]} {node.operators[1]} {texts[2]})"
        yield meant, "comparisons do not chain: the first one's true or false is compared next"
    elif sign == "||" and isinstance(head, tree.Chain) and head.operators[0] in EQUALITIES:
        subject = source[head.operands[0].start : head.operands[0].end]
        lone = [isinstance(tree.bare(each), tree.Constant) for each in node.operands]
        if any(lone):
            parts = [
                f"{subject} == {text}" if is_lone else text
                for text, is_lone in zip(texts, lone, strict=True)
            ]
            yield (
                " || ".join(parts),
                f"{texts[lone.index(True)]} alone is not a condition: repeat {abbreviate(subject)} ==",
            )


def _shadowed(scene: ClauseFailure, step: Trace) -> Iterator[Rewording]:
    """A bare name that was meant for the slot, in a job that has it too."""
    is_bare = isinstance(step.node, tree.Name)
    is_own = scene.side_of(step) is Side.JOB and scene.supplier(step) is Side.JOB
    if is_bare and is_own and not scene.mentions.of(Side.SLOT) and step.text in scene.slot:
        slip = f"the bare name finds the job's own {step.text}: write TARGET.{step.text}"
        yield "wrong-scope", f"TARGET.{step.text}", slip


def _calls(step: Trace, one: Trace, other: Trace) -> Iterator[Rewording]:
    name, arguments = called(step), f"{one.text}, {other.text}"
    if name == "member" and isinstance(other.value, str):
        slip = f"{abbreviate(other.text, 40)} is a string, not a list: use stringListIMember"
        yield "wrong-type", f"stringListIMember({arguments})", slip
    if name in _STRING_LISTS and isinstance(other.value, tuple):
        slip = f"{abbreviate(other.text, 40)} is a list, not a string: use member"
        yield "wrong-type", f"member({arguments})", slip
    # regexp("gpu-a100", Kind) is as meant, though it would hold the other way round for "gpu".
    is_from_other_ad = one.definition is not None and one.definition.in_target != step.in_target
    if name in (*_STRING_LISTS, "member") or (name == "regexp" and is_from_other_ad):
        lead = "pattern" if name == "regexp" else "item"
        swapped = f"{step.text[: len(name)]}({other.text}, {one.text})"
        yield "swapped-arguments", swapped, f"the arguments are swapped: the {lead} comes first"
    if name == "regexp" and step.value is False:
        yield "letter-case", f'regexp({arguments}, "i")', 'the pattern minds letter case: add "i"'
    if name == "regexp" and isinstance(one.value, str) and one.value.startswith("*"):
        slip = "the pattern is a shell wildcard, not a regular expression"
        yield "wildcard", _glob_match(one.value, other), slip


def _operators(step: Trace, left: Trace, right: Trace) -> Iterator[Rewording]:
    sign, values = step.operator, (left.value, right.value)
    if sign == "!=" and step.value is UNDEFINED:
        lacking = left if left.value is UNDEFINED else right
        name = abbreviate(lacking.text, 40)
        if is_known(name.lower()) or "target." in lacking.text.lower():
            slip = f"{name} is undefined, and then != is not true either: write =!="
            yield "missing-attribute", f"{left.text} =!= {right.text}", slip
    if sign == "/" and step.value == 0 and all(type(value) is int for value in values):
        slip = "one integer divided by another is rounded down to 0: use real()"
        yield "wrong-type", f"real({left.text}) / {right.text}", slip
    are_versions = all(isinstance(each, str) and _VERSION.fullmatch(each) for each in values)
    if sign in _VERSION_TESTS and are_versions:
        test = _VERSION_TESTS[sign]
        slip = f"strings compare letter by letter, so {to_text(left.value)} fails: use {test}"
        yield "wrong-type", f"{test}({left.text}, {right.text})", slip
    if sign in EQUALITIES:
        yield from _many_for_one(left, right)
        yield from _many_for_one(right, left)


def _many_for_one(many: Trace, one: Trace) -> Iterator[Rewording]:
    """A wildcard or a list, where an equality takes a single value."""
    if isinstance(many.value, tuple):
        slip = f"{abbreviate(many.text, 40)} is a list, which equals none of its items: use member"
        yield "wrong-type", f"member({one.text}, {many.text})", slip
    elif isinstance(many.value, str) and "*" in many.value:
        yield "wildcard", _glob_match(many.value, one), "the * is no wildcard: use regexp"
    elif isinstance(many.value, str) and "," in many.value:
        slip = f"{abbreviate(to_text(many.value), 40)} is compared whole: use stringListIMember"
        yield "wrong-type", f"stringListIMember({one.text}, {many.text})", slip


def _glob_match(glob: str, subject: Trace) -> str:
    pattern = ".*".join(map(re.escape, glob.split("*")))
    return f'regexp({to_text(f"^{pattern}$")}, {subject.text}, "i")'
