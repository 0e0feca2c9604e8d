"""A slip, and what its detectors share."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from scheduler_core.classad import Trace
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure, Edits
from scheduler_core.diagnosis.wording import abbreviate
from scheduler_core.matching.slot_column import MIRRORED

EQUALITIES = ("==", "=?=")


@dataclass(frozen=True, slots=True)
class Mistake:
    rule: str
    summary: str
    attributes: tuple[str, ...] = ()
    edits: Edits = ()
    #: The edit in words, such as "OpSysAndVer in place of OpSysAndVr".
    change: str = ""
    #: Whether the job could mean what it says. The edits are then only advice.
    is_guess: bool = False


def likely_names(name: str, known: Iterable[str]) -> list[str]:
    """The known names that `name` could be a misspelling of, the likeliest first."""
    spelled = {each.lower(): each for each in known if each.lower() != name.lower()}
    cutoff = 0.8 if len(name) > 4 else 0.74
    return [spelled[key] for key in difflib.get_close_matches(name.lower(), spelled, 4, cutoff)]


def comparisons(scene: ClauseFailure) -> Iterator[tuple[Trace, Trace, Trace]]:
    """Each comparison that is not true, with one operand and then the other first."""
    for step, _ in scene.steps[:2000]:
        if step.operator in MIRRORED and len(step.children) == 2 and step.value is not True:
            yield step, step.children[0], step.children[1]
            yield step, step.children[1], step.children[0]


def named(scene: ClauseFailure, step: Trace) -> str:
    """An operand in a sentence."""
    supplier = scene.supplier(step)
    if step.definition and supplier:
        return f"the {supplier.value}'s {step.definition.name}"
    return abbreviate(step.text, 40)


def within(scene: ClauseFailure, step: Trace) -> str:
    """The attribute that a step stands in, unless that is the clause itself."""
    if step.source == scene.clause.expr:
        return scene.clause.policy
    ads = (scene.job, scene.slot)
    names = (
        name for name in scene.mentions.everything for ad in ads if ad.get(name) == step.source
    )
    return next(names, scene.clause.policy)
