"""Values of the job's that are nearly right: in other units, or spelled a little otherwise."""

import re
from collections.abc import Iterator

from scheduler_core.classad import Trace, to_text
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.idle.mistakes.mistake import EQUALITIES, Mistake, comparisons
from scheduler_core.diagnosis.lint.known_attributes import is_typo
from scheduler_core.diagnosis.wording import abbreviate, spread
from scheduler_core.matching import Side
from scheduler_core.model import units

_SMALLER_UNITS = {units.MB: (("KB", 1024), ("bytes", 1024**2)), units.KB: (("bytes", 1024),)}
# By unit, the least amount that nobody asks for on purpose: 4 TB of memory, 100 TB of disk.
_UNHEARD_OF = {units.MB: 4 * 10**6, units.KB: 10**11}
_NAMES_A_HOST = re.compile(r"machine|host|node|^name$", re.IGNORECASE)
_MOST_ALTERNATIVES = 50
_MOST_STEPS = 300


def wrong_units(scene: ClauseFailure) -> Iterator[Mistake]:
    for step, operand, other in comparisons(scene) if len(scene.steps) <= _MOST_STEPS else ():
        is_bound = scene.supplier(other) is Side.SLOT and step.operator not in EQUALITIES
        if is_bound and other.definition and isinstance(operand.value, int):
            yield from _in_smaller_units(scene, operand, operand.value, other.definition.name)


def _in_smaller_units(
    scene: ClauseFailure, operand: Trace, value: int, name: str
) -> Iterator[Mistake]:
    unit, offered = units.bytes_per_unit(name) or 0, scene.offered(name)
    largest = max((each for each, _ in offered if isinstance(each, int | float)), default=0)
    label = operand.definition.name if operand.definition else name
    for meant, factor in _SMALLER_UNITS.get(unit, ()):
        edits = scene.replace_value(operand, str(value // factor))
        if value >= 16 * largest and value // factor >= 256 and scene.is_mended_by(edits):
            summary = (
                f"{label} counts {units.size(unit)[2:]}, so {value} asks for "
                f"{units.size(value * unit)}, but slots have "
                f"{spread(name, offered, scene.analysis.now, 'high')}; "
                f"it may have been meant in {meant}"
            )
            change = f"{label} at {units.size(value // factor * unit)}"
            is_computed = any(each.definition for each in operand.walk() if each is not operand)
            is_guess = is_computed or value < _UNHEARD_OF[unit]
            yield Mistake("units", summary, (label, name), edits, change, is_guess)


def wrong_strings(scene: ClauseFailure) -> Iterator[Mistake]:
    if len(scene.steps) > _MOST_STEPS:
        return
    strings = [step for step, _ in scene.steps if isinstance(step.value, str) and not step.children]
    ours = [step for step in strings if scene.replace_value(step, "0")]
    wanted = _wanted_words(scene, [step for step in strings if step not in ours])
    for step in ours:
        text = str(step.value)
        subject = f"the job's {step.definition.name} = " if step.definition else ""
        for rule, fixed, slip in _respellings(scene, text, wanted):
            edits = scene.replace_value(step, to_text(fixed))
            if fixed != text and scene.is_mended_by(edits):
                summary = f"{subject}{abbreviate(to_text(text), 40)} {slip}"
                yield Mistake(
                    rule, summary, (), edits, subject.removeprefix("the job's ") + to_text(fixed)
                )


def _wanted_words(scene: ClauseFailure, theirs: list[Trace]) -> dict[str, str]:
    """The slots' strings and their items, each with a phrase that says who wants it."""
    texts = {str(step.value): f"{scene.clause.policy} wants " for step in theirs}
    for name in scene.mentions.of(Side.SLOT):
        offered = scene.offered(name)[:_MOST_ALTERNATIVES]
        texts |= {each: f"slots have {name} = " for each, _ in offered if isinstance(each, str)}
    return {
        item: f"{whose}{abbreviate(to_text(item), 48)}"
        for text, whose in texts.items()
        for item in (text, *text.replace(",", " ").split())
        if item
    }


def _is_offered(scene: ClauseFailure, text: str) -> bool:
    """Whether any slot in the pool has this value, which is then a real one."""
    columns = map(scene.analysis.index_if_empty.column, scene.mentions.of(Side.SLOT))
    values = (expr.literal for column in columns for expr in column.groups if expr)
    return any(str(value).lower() == text.lower() for value in values)


def _respellings(
    scene: ClauseFailure, text: str, wanted: dict[str, str]
) -> Iterator[tuple[str, str, str]]:
    """Each with its rule, and what is wrong with `text`."""
    clause = abbreviate(scene.clause.expr, 60)
    for right, whose in wanted.items():
        at = text.lower().find(right.lower())
        if at >= 0 and right not in text:
            fixed = text[:at] + right + text[at + len(right) :]
            yield "letter-case", fixed, f"differs in letter case: {whose}, and {clause} minds case"
    hosts = [right for right in wanted if re.match(rf"{re.escape(text)}\.[a-z]", right, re.I)]
    if len(hosts) == 1 and any(map(_NAMES_A_HOST.search, scene.mentions.of(Side.SLOT))):
        yield "wrong-value", hosts[0], f"is only the start of a name: {wanted[hosts[0]]}"
    yield "wrong-value", text.strip(), f"has a stray space, so {clause} is false"
    alike = [right for right in wanted if is_typo(text, right)]
    if len(alike) == 1 and not _is_offered(scene, text):
        yield "wrong-value", alike[0], f"looks misspelt: {wanted[alike[0]]}"
    yield "wrong-value", re.sub("[\"']", "", text), f"has quotes inside it, so {clause} is false"
    if any(operation.startswith("stringlist") for operation in scene.mentions.operations):
        commas = re.sub("[;:|]", ",", text)
        yield "wrong-value", commas, f"needs commas between its items, for {clause} to split it"
