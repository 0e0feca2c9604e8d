"""References that find nothing: misspelt, unquoted, in the wrong ad, or just missing."""

import difflib
from collections.abc import Iterator

from scheduler_core.classad import UNDEFINED, Expr, Trace, to_text
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure, Edits
from scheduler_core.diagnosis.analysis.failed_subexpressions import asks_if_defined
from scheduler_core.diagnosis.idle.mistakes.mistake import (
    EQUALITIES,
    Mistake,
    comparisons,
    likely_names,
)
from scheduler_core.diagnosis.lint.known_attributes import attributes_of, is_known, is_misspelt_name
from scheduler_core.diagnosis.wording import abbreviate, first_fitting, join_names
from scheduler_core.matching import Side


def _unfound(scene: ClauseFailure) -> Iterator[tuple[Trace, Trace | None, str, str, Side]]:
    """References that found nothing, on any slot: step, parent, scope, name and the side sought."""
    nested = {name.lower() for ad in scene.nested_ads for name in ad}
    for step, parent in scene.steps[:2000]:
        reference = tree.reference(step.node)
        if reference and step.value is UNDEFINED and step.definition is None:
            scope, name = reference
            side = scene.side_of(step)
            sought = side if scope == "my" else side.other
            may_be_slots = sought is Side.SLOT or not scope
            if name.lower() not in nested and not (
                may_be_slots and name.lower() in scene.analysis.slot_names
            ):
                yield step, parent, scope, name, sought


def undefined_names(scene: ClauseFailure) -> Iterator[Mistake]:
    for step, parent, scope, name, sought in _unfound(scene):
        yield from _wrong_scope(scene, step, parent, scope, name, sought)
        yield from _unquoted(scene, step, parent, scope, name)
        yield from _misspelt(scene, step, parent, scope, name, sought)


def _wrong_scope(
    scene: ClauseFailure, step: Trace, parent: Trace | None, scope: str, name: str, sought: Side
) -> Iterator[Mistake]:
    is_elsewhere = (
        name.lower() in scene.analysis.slot_names if sought is Side.JOB else name in scene.job
    )
    if not scope or not is_elsewhere:
        return
    # With MY for TARGET, `TARGET.Site == MY.Site` would ask nothing of the slot.
    is_on_job = sought is Side.SLOT and scene.side_of(step) is Side.JOB
    tests = [parent or step, *(test for test, side, _ in comparisons(scene) if step in side.walk())]
    if is_on_job and not any(_reads_slot(scene, test) for test in tests):
        return
    right = f"{'TARGET' if scope == 'my' else 'MY'}.{name}"
    edits = scene.rewrite(step, right)
    # A slot that asks for the job's Name or Rank has one of its own too, and means no slip.
    if scene.is_mended_by(edits) or (not edits and scope == "my"):
        summary = (
            f"{scene.clause.policy} looks for {step.text} in the {sought.value}, "
            f"but {name} is the {sought.other.value}'s: write {right}"
        )
        yield Mistake("wrong-scope", summary, (name,), edits, f"{right} in place of {step.text}")


def _reads_slot(scene: ClauseFailure, step: Trace) -> bool:
    return any(scene.supplier(each) is Side.SLOT for each in step.walk())


def _unquoted(
    scene: ClauseFailure, step: Trace, parent: Trace | None, scope: str, name: str
) -> Iterator[Mistake]:
    if scope or parent is None:
        return
    edits = scene.rewrite(step, to_text(name))
    is_whole_value = parent.definition is not None and scene.supplier(parent) is Side.JOB
    is_compared = parent.operator in EQUALITIES or isinstance(parent.node, tree.Call)
    if (is_whole_value or is_compared) and scene.is_mended_by(edits):
        place = f"the job's {edits[0][0]}" if is_whole_value else abbreviate(parent.text, 60)
        quotes = "single quotes" if step.text.startswith("'") else "no quotes"
        summary = (
            f"the word {name} in {place} has {quotes}, so it names an attribute that no ad "
            f'defines: write "{name}"'
        )
        yield Mistake("unquoted-string", summary, (name, edits[0][0]), edits, f'"{name}" in quotes')


def _misspelt(
    scene: ClauseFailure, step: Trace, parent: Trace | None, scope: str, name: str, sought: Side
) -> Iterator[Mistake]:
    if is_known(name.lower()) or scene.analysis.is_on_some_job(name):
        return  # such as GPUs, which is no slip for Cpus even in a pool that has none
    known = {
        Side.JOB: list(scene.job),
        Side.SLOT: [
            *scene.analysis.slot_names.values(),
            *{name for ad in scene.nested_ads for name in ad},
        ],
    }
    sides = [sought] if scope else [sought, sought.other]
    candidates = likely_names(name, [each for side in sides for each in known[side]])
    candidates = [each for each in candidates if _letters(each) != _letters(name)]
    is_jobs_text = bool(scene.rewrite(step, name))
    # Where the slot wrote the name, it is the job's own attribute that would be misspelt.
    plain = [
        each
        for each in candidates
        if (is_misspelt_name(name, each) if is_jobs_text else is_misspelt_name(each, name))
    ]
    for right in plain or candidates:
        if is_jobs_text:
            edits = scene.rewrite(step, step.text[: -len(name)] + right)
            change = f"{right} in place of {name}"
            summary = (
                f"no {_owner(scope, sought)} defines {name}, which looks like a misspelling of "
                f"{right}"
            )
        elif right in scene.job and sought is Side.JOB and not is_known(right.lower()):
            edits, change = (
                ((name, scene.job[right]),),
                f"{name} = {abbreviate(scene.job[right], 30)}",
            )
            summary = (
                f"{scene.clause.policy} needs the job attribute {name}, "
                f"but the job spells it {right}"
            )
        else:
            continue
        if scene.is_mended_by(edits):
            yield Mistake(
                "misspelt-attribute", summary, (name, right), edits, change, plain != [right]
            )
    if (
        candidates
        and not (parent and asks_if_defined(parent))
        and _is_one_slip_apart(name, candidates[0])
    ):
        summary = (
            f"{scene.clause.policy} reads {name}, which no ad defines: it looks like a "
            f"misspelling of {candidates[0]}"
        )
        yield Mistake("misspelt-attribute", summary, (name, candidates[0]))


def _is_one_slip_apart(name: str, other: str) -> bool:
    return difflib.SequenceMatcher(a=name.lower(), b=other.lower()).ratio() >= 0.88


def _letters(name: str) -> str:
    """Names that differ only in a number, such as has_avx2 and has_avx, are different things."""
    return "".join(char for char in name.lower() if not char.isdigit())


def _owner(scope: str, sought: Side) -> str:
    return "slot" if sought is Side.SLOT else "job ad" if scope else "ad"


def missing_names(scene: ClauseFailure) -> Iterator[Mistake]:
    """Only if every alternative wants for a name: else the values tell more."""
    unfound = [each for each in _unfound(scene) if not _is_expected(each[1])]
    steps = {each[0] for each in unfound}
    tests = scene.failures[0].tests if scene.failures else ()
    if not all(steps.intersection(test.walk()) for test in tests):
        return
    failed = {step for test in tests for step in test.walk()}
    for step, parent, scope, name, sought in unfound:
        if step not in failed:
            continue
        if (sought is Side.JOB) if scope else _is_meant_for_job(scene, step, name):
            yield _missing_from_job(scene, step, parent, name)
        else:
            yield _missing_from_slots(scene, name, sought)


def _missing_from_slots(scene: ClauseFailure, name: str, sought: Side) -> Mistake:
    policy, clause = scene.clause.policy, abbreviate(scene.clause.expr, 200)
    lack = "no slot defines" if sought is Side.SLOT else "neither the slots nor the job define"
    plain = f"{policy} needs {name}, which {lack}"
    fuller = f"{policy} needs {clause}, but {lack} {name}"
    summary = plain if clause.lower() == name.lower() else first_fitting(140, fuller, plain)
    return Mistake("missing-attribute", summary, (name,))


def _is_meant_for_job(scene: ClauseFailure, step: Trace, name: str) -> bool:
    """For a bare name, which is sought in both ads."""
    is_jobs, is_slots = (name.lower() in attributes_of(side) for side in (Side.JOB, Side.SLOT))
    if scene.side_of(step) is Side.SLOT:
        return is_jobs or scene.analysis.is_on_some_job(name)
    return is_jobs and (not is_slots or step.source != scene.clause.expr)


def _is_expected(parent: Trace | None) -> bool:
    return parent is not None and (asks_if_defined(parent) or parent.operator == "=!=")


def _missing_from_job(
    scene: ClauseFailure, step: Trace, parent: Trace | None, name: str
) -> Mistake:
    chain = [
        each.definition.name
        for each, _ in scene.steps
        if each.definition and scene.supplier(each) is Side.JOB and step in each.walk()
    ]
    through = f", through {join_names(chain)}," if chain else ""
    summary = (
        f"{scene.clause.policy}{through} needs the job attribute {name}, "
        "which the job does not define"
    )
    # To supply what the job's own clause asks for would switch that clause off.
    is_guess = (
        scene.clause.side is Side.JOB
        or len(scene.failures[0].texts if scene.failures else ()) > 1
        or name.lower().startswith("request")
    )
    for text in _values_asked_for(step, parent):
        edits: Edits = ((name, Expr(text)),)
        if scene.is_mended_by(edits):
            return Mistake(
                "missing-attribute", summary, (name,), edits, f"{name} = {text}", is_guess
            )
    return Mistake("missing-attribute", summary, (name,))


def _values_asked_for(step: Trace, parent: Trace | None) -> list[str]:
    """What a missing attribute would have to be, where the clause leaves no choice."""
    if parent is not None and parent.operator in EQUALITIES:
        return [
            to_text(each.value)
            for each in parent.children
            if each is not step and each.value is not UNDEFINED
        ]
    if parent is not None and isinstance(parent.node, tree.Unary):
        return ["false"]
    return (
        ["true"] if parent is None or parent.operator in ("&&", "||") or parent.definition else []
    )
