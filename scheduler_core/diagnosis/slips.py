"""Naming the slip behind a failing clause.

Each guess comes with the edit that would undo it. Unless the slip is plain to see, it is believed
only if the clause holds after that edit.
"""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from scheduler_core.classad import ERROR, UNDEFINED, Expr, Trace, Value, to_text, tree, type_name
from scheduler_core.classad.literals import read_literal
from scheduler_core.diagnosis.lint.vocabulary import is_known
from scheduler_core.diagnosis.proof import error_origin
from scheduler_core.diagnosis.scene import Edits, Scene
from scheduler_core.diagnosis.wording import brief, listed, spread
from scheduler_core.matching import Side
from scheduler_core.matching.column import MIRRORED
from scheduler_core.model import units

_EQUALITIES = ("==", "=?=")
_SMALLER_UNITS = {units.MB: (("KB", 1024), ("bytes", 1024**2)), units.KB: (("bytes", 1024),)}
_MOST_ALTERNATIVES = 50


@dataclass(frozen=True, slots=True)
class Slip:
    rule: str
    gist: str
    attributes: tuple[str, ...] = ()
    edits: Edits = ()
    #: The edit in words, such as "OpSysAndVer in place of OpSysAndVr".
    change: str = ""


def find_slip(scene: Scene) -> Slip | None:
    for detector in (_unparsable, _undefined_names, _bad_grouping, _wrong_types, _wrong_values):
        for slip in detector(scene):
            return slip
    return next(_other_errors(scene), None) or next(_missing_names(scene), None)


def likely_names(name: str, known: Iterable[str]) -> list[str]:
    """The known names that `name` could be a misspelling of, the likeliest first."""
    spelled = {each.lower(): each for each in known if each.lower() != name.lower()}
    cutoff = 0.8 if len(name) > 4 else 0.74
    return [spelled[key] for key in difflib.get_close_matches(name.lower(), spelled, 4, cutoff)]


def _unparsable(scene: Scene) -> Iterator[Slip]:
    if problem := scene.clause.expr.problem:
        name = scene.clause.path[-1]
        yield Slip("syntax", f"{name} does not parse: {problem.problem}", (name,))
    for step, _ in scene.steps:
        if step.definition and (problem := step.definition.expr.problem):
            name = step.definition.name
            yield Slip("syntax", f"{name} does not parse: {problem.problem}", (name,))
        if step.closes_cycle:
            yield Slip("cycle", f"{step.text} refers to itself, so it is undefined", (step.text,))


def _unfound(scene: Scene) -> Iterator[tuple[Trace, Trace | None, str, str, Side]]:
    """References that found nothing, on any slot: step, parent, scope, name and the side sought."""
    nested = {name.lower() for name in scene.nested_values}
    for step, parent in scene.steps[:2000]:
        reference = tree.reference(step.node)
        if reference and step.value is UNDEFINED and step.definition is None:
            scope, name = reference
            side = scene.side_of(step)
            sought = side if scope == "my" else side.other
            may_be_slots = sought is Side.SLOT or not scope
            if name.lower() not in nested and not (
                may_be_slots and name.lower() in scene.survey.slot_names
            ):
                yield step, parent, scope, name, sought


def _undefined_names(scene: Scene) -> Iterator[Slip]:
    for step, parent, scope, name, sought in _unfound(scene):
        yield from _wrong_scope(scene, step, scope, name, sought)
        yield from _unquoted(scene, step, parent, scope, name)
        yield from _misspelt(scene, step, parent, scope, name, sought)


def _wrong_scope(scene: Scene, step: Trace, scope: str, name: str, sought: Side) -> Iterator[Slip]:
    is_elsewhere = (
        name.lower() in scene.survey.slot_names if sought is Side.JOB else name in scene.job
    )
    if not scope or not is_elsewhere:
        return
    right = f"{'TARGET' if scope == 'my' else 'MY'}.{name}"
    edits = scene.rewrite(step, right)
    # A slot that asks for the job's Name or Rank has one of its own too, and means no slip.
    if scene.is_mended_by(edits) or (not edits and scope == "my"):
        gist = (
            f"{_home(scene)} looks for {step.text} in the {sought.value}, "
            f"but {name} is the {sought.other.value}'s: write {right}"
        )
        yield Slip("wrong-scope", gist, (name,), edits, f"{right} in place of {step.text}")


def _unquoted(
    scene: Scene, step: Trace, parent: Trace | None, scope: str, name: str
) -> Iterator[Slip]:
    if scope or parent is None:
        return
    edits = scene.rewrite(step, to_text(name))
    is_whole_value = parent.definition is not None and scene.supplier(parent) is Side.JOB
    is_compared = parent.operator in _EQUALITIES or isinstance(parent.node, tree.Call)
    if (is_whole_value or is_compared) and scene.is_mended_by(edits):
        place = f"the job's {edits[0][0]}" if is_whole_value else brief(parent.text, 60)
        gist = (
            f"{name} in {place} has no quotes, so it names an attribute that no ad defines: write "
            f'"{name}"'
        )
        yield Slip("unquoted-string", gist, (name, edits[0][0]), edits, f'"{name}" in quotes')


def _misspelt(
    scene: Scene, step: Trace, parent: Trace | None, scope: str, name: str, sought: Side
) -> Iterator[Slip]:
    if is_known(name.lower()) or scene.survey.is_on_some_job(name):
        return  # such as GPUs, which is no slip for Cpus even in a pool that has none
    known = {
        Side.JOB: list(scene.job),
        Side.SLOT: [*scene.survey.slot_names.values(), *scene.nested_values],
    }
    sides = [sought] if scope else [sought, sought.other]
    candidates = likely_names(name, [each for side in sides for each in known[side]])
    candidates = [each for each in candidates if _letters(each) != _letters(name)]
    is_jobs_text = bool(scene.rewrite(step, name))
    for right in candidates:
        if is_jobs_text:
            edits = scene.rewrite(step, step.text[: -len(name)] + right)
            change = f"{right} in place of {name}"
            gist = (
                f"no {_owner(scope, sought)} defines {name}, which looks like a misspelling of "
                f"{right}"
            )
        elif right in scene.job and sought is Side.JOB and not is_known(right.lower()):
            edits, change = ((name, scene.job[right]),), f"{name} = {brief(scene.job[right], 30)}"
            gist = f"{_home(scene)} needs the job attribute {name}, but the job spells it {right}"
        else:
            continue
        if scene.is_mended_by(edits):
            yield Slip("misspelt-attribute", gist, (name, right), edits, change)
    if candidates and not _is_guarded(parent) and _is_one_slip_apart(name, candidates[0]):
        gist = (
            f"{_home(scene)} reads {name}, which no ad defines: it looks like a misspelling of "
            f"{candidates[0]}"
        )
        yield Slip("misspelt-attribute", gist, (name, candidates[0]))


def _is_one_slip_apart(name: str, other: str) -> bool:
    return difflib.SequenceMatcher(a=name.lower(), b=other.lower()).ratio() >= 0.88


def _letters(name: str) -> str:
    """Names that differ only in a number, such as has_avx2 and has_avx, are different things."""
    return "".join(char for char in name.lower() if not char.isdigit())


def _owner(scope: str, sought: Side) -> str:
    return "slot" if sought is Side.SLOT else "job ad" if scope else "ad"


def _home(scene: Scene) -> str:
    return "Requirements" if scene.clause.side is Side.JOB else scene.clause.policy


def _is_guarded(parent: Trace | None) -> bool:
    """Whether the expression expects that this operand may be undefined."""
    if parent is None:
        return False
    if isinstance(parent.node, tree.Call):
        return parent.node.name.lower() == "isundefined"
    literals = (child.value for child in parent.children if isinstance(child.node, tree.Constant))
    return parent.operator == "?:" or any(value is UNDEFINED for value in literals)


def _missing_names(scene: Scene) -> Iterator[Slip]:
    for step, parent, scope, name, sought in _unfound(scene):
        if _is_guarded(parent) or (parent and parent.operator == "=!="):
            continue
        home = _home(scene)
        if sought is Side.SLOT:
            yield Slip("missing-attribute", f"{home} needs {name}, which no slot defines", (name,))
            continue
        whose = "the job attribute " if scope else ""
        gist = f"{home} needs {whose}{name}, which the job does not define"
        for text in _values_asked_for(step, parent):
            edits: Edits = ((name, Expr(text)),)
            if scene.is_mended_by(edits):
                yield Slip("missing-attribute", gist, (name,), edits, f"{name} = {text}")
        yield Slip("missing-attribute", gist, (name,))


def _values_asked_for(step: Trace, parent: Trace | None) -> list[str]:
    """What a missing attribute would have to be, where the clause leaves no choice."""
    if parent is not None and parent.operator in _EQUALITIES:
        return [
            to_text(each.value)
            for each in parent.children
            if each is not step and each.value is not UNDEFINED
        ]
    return (
        ["true"] if parent is None or parent.operator in ("&&", "||") or parent.definition else []
    )


def _bad_grouping(scene: Scene) -> Iterator[Slip]:
    for step, _ in scene.steps:
        for text, slip in _regroupings(step):
            edits = scene.rewrite(step, text)
            if scene.is_mended_by(edits) or (not edits and step.value is ERROR):
                gist = f"in {brief(step.text, 60)}, {slip}"
                yield Slip("precedence", gist, (), edits, brief(text, keep_scopes=True))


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
            f"! applies to {brief(texts[0][1:], 30)} alone, not to the comparison",
        )
    elif sign in MIRRORED and len(texts) == 3:
        meant = f"({texts[0]} {sign} {texts[1]} && {texts[1]} {node.operators[1]} {texts[2]})"
        yield meant, "comparisons do not chain: the first one's true or false is compared next"
    elif sign == "||" and isinstance(head, tree.Chain) and head.operators[0] in _EQUALITIES:
        subject = source[head.operands[0].start : head.operands[0].end]
        lone = [isinstance(tree.bare(each), tree.Constant) for each in node.operands]
        if any(lone):
            parts = [
                f"{subject} == {text}" if is_lone else text
                for text, is_lone in zip(texts, lone, strict=True)
            ]
            yield (
                " || ".join(parts),
                f"{texts[lone.index(True)]} alone is not a condition: repeat {brief(subject)} ==",
            )


def _comparisons(scene: Scene) -> Iterator[tuple[Trace, Trace, Trace]]:
    """Each comparison that is not true, with one operand and then the other first."""
    for step, _ in scene.steps[:2000]:
        if step.operator in MIRRORED and len(step.children) == 2 and step.value is not True:
            yield step, step.children[0], step.children[1]
            yield step, step.children[1], step.children[0]


def _named(scene: Scene, step: Trace) -> str:
    """An operand in a sentence."""
    supplier = scene.supplier(step)
    if step.definition and supplier:
        return f"the {supplier.value}'s {step.definition.name}"
    return brief(step.text, 40)


def _within(scene: Scene, step: Trace) -> str:
    """The attribute that a step stands in, unless that is the clause itself."""
    if step.source == scene.clause.expr:
        return _home(scene)
    ads = (scene.job, scene.slot)
    names = (
        name for name in scene.mentions.everything for ad in ads if ad.get(name) == step.source
    )
    return next(names, _home(scene))


def _wrong_types(scene: Scene) -> Iterator[Slip]:
    for step, operand, other in _comparisons(scene):
        value, names = (
            operand.value,
            tuple(each.definition.name for each in (operand, other) if each.definition),
        )
        outcome = "is an error" if step.value is ERROR else "is false"
        compared = f"comparing it with {brief(other.text, 30)} in {_within(scene, step)} {outcome}"
        if isinstance(value, str) and isinstance(other.value, int | float):
            meant = read_literal(value.strip())
            is_flag = isinstance(meant, bool)
            subject = f"{_named(scene, operand)} is the string {brief(to_text(value), 30)}"
            if isinstance(operand.node, tree.Constant):
                subject = f"{operand.text} is a string"
            gist = f"{subject}, not a {'boolean' if is_flag else 'number'}, so {compared}"
            if isinstance(meant, int | float):
                choices = [scene.replace_value(operand, to_text(meant))]
                choices.append(
                    scene.rewrite(operand, f"{'bool' if is_flag else 'real'}({operand.text})")
                )
                edits = next(filter(scene.is_mended_by, choices), choices[0])
                change = (
                    f"{to_text(meant)} unquoted"
                    if edits == choices[0]
                    else f"{brief(operand.text)} converted"
                )
                yield Slip("quoted-number", gist, names, edits, change)
            elif step.value is ERROR:
                yield Slip("wrong-type", gist, names)
        elif step.operator == "=?=" and _equal_numbers(value, other.value):
            edits = scene.rewrite(step, " == ".join(child.text for child in step.children))
            kinds = " and ".join(type_name(child.value) for child in step.children)
            gist = f"{brief(step.text)} is false because =?= tells {kinds} apart: write =="
            yield Slip("wrong-type", gist, names, edits, "== in place of =?=")
    yield from _quoted_conditions(scene)


def _equal_numbers(left: Value, right: Value) -> bool:
    return isinstance(left, int | float) and type(left) is not type(right) and left == right


def _quoted_conditions(scene: Scene) -> Iterator[Slip]:
    for step, parent in scene.steps:
        is_condition = parent is None or parent.operator in ("&&", "||")
        if is_condition and isinstance(step.value, str):
            edits = scene.replace_value(step, step.value) if len(step.value) < 10_000 else ()
            is_mended = bool(edits) and not edits[0][1].problem and scene.is_mended_by(edits)
            subject = _named(scene, step) if step.definition else _home(scene)
            gist = (
                f"{subject} is the string {brief(to_text(step.value), 60)}, and a string is not a "
                "condition"
            )
            names = (step.definition.name,) if step.definition else ()
            yield Slip(
                "quoted-condition", gist, names, edits if is_mended else (), "the quotes removed"
            )


def _wrong_values(scene: Scene) -> Iterator[Slip]:
    if len(scene.steps) > 300:
        return
    yield from _wrong_spelling(scene)
    for step, operand, other in _comparisons(scene):
        name = (
            other.definition.name if other.definition and scene.supplier(other) is Side.SLOT else ""
        )
        unit, value = units.bytes_per_unit(name), operand.value
        if not (unit and isinstance(value, int) and step.operator not in _EQUALITIES):
            continue
        for meant, factor in _SMALLER_UNITS.get(unit, ()):
            edits = scene.replace_value(operand, str(int(value // factor)))
            largest = max(
                (v for v, _ in scene.offered(name) if isinstance(v, int | float)), default=0
            )
            if value >= 16 * largest and value // factor >= 256 and scene.is_mended_by(edits):
                offer = spread(name, scene.offered(name), scene.survey.now, "high")
                label = operand.definition.name if operand.definition else name
                gist = (
                    f"{label} counts {units.size(unit)[2:]}, so {value} asks for "
                    f"{units.size(value * unit)}, "
                    f"but slots have {offer}; it may have been meant in {meant}"
                )
                yield Slip(
                    "units",
                    gist,
                    (label, name),
                    edits,
                    f"{label} at {units.size(value // factor * unit)}",
                )


def _wrong_spelling(scene: Scene) -> Iterator[Slip]:
    """A string of the job's that differs from one of the slots' only in letter case, or nearly."""
    strings = [step for step, _ in scene.steps if isinstance(step.value, str) and not step.children]
    ours = [step for step in strings if scene.replace_value(step, "0")]
    theirs = {str(step.value): "" for step in strings if step not in ours}
    for name in scene.mentions.of(Side.SLOT):
        offered = scene.offered(name)[:_MOST_ALTERNATIVES]
        theirs |= {value: name for value, _ in offered if isinstance(value, str)}
    items = {
        item: name
        for text, name in theirs.items()
        for item in (text, *text.replace(",", " ").split())
    }
    for step in ours:
        text = str(step.value)
        for right, name in items.items():
            at = text.lower().find(right.lower())
            if right and at >= 0 and right not in text:
                fixed = text[:at] + right + text[at + len(right) :]
                edits = scene.replace_value(step, to_text(fixed))
                if scene.is_mended_by(edits):
                    whose = f"slots have {name} = " if name else f"{_home(scene)} wants "
                    ours_named = f"the job's {step.definition.name} = " if step.definition else ""
                    gist = (
                        f"{ours_named}{brief(to_text(text), 40)} differs in letter case: "
                        f"{whose}{to_text(right)}, "
                        f"and {brief(scene.clause.expr, 60)} minds case"
                    )
                    yield Slip("letter-case", gist, (name,) if name else (), edits, to_text(fixed))


def _other_errors(scene: Scene) -> Iterator[Slip]:
    for step, _ in scene.steps:
        if step.value is ERROR and not any(child.value is ERROR for child in step.children):
            origin = error_origin(step)
            edits: Edits = ()
            if isinstance(step.node, tree.Call) and origin.startswith("there is no"):
                from scheduler_core.classad.functions.registry import BUILTINS

                for right in likely_names(
                    step.node.name, [each.name for each in BUILTINS.values()]
                )[:1]:
                    origin += f", though there is {right}"
                    edits = scene.rewrite(step, right + step.text[len(step.node.name) :])
            if origin:
                values = listed(
                    f"{brief(child.text, 24)} is {brief(to_text(child.value), 24)}"
                    for child in step.children
                    if child.definition
                )
                gist = f"{brief(step.text, 60)} in {_within(scene, step)} is an error: {origin}"
                yield Slip(
                    "error",
                    f"{gist} ({values})" if values else gist,
                    (),
                    edits,
                    "the function's right name",
                )
