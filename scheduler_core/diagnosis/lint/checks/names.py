"""References that find nothing, or the wrong thing: misspelt, or sought in the wrong ad."""

import difflib

from scheduler_core.classad import Trace
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.failed_subexpressions import asks_if_defined
from scheduler_core.diagnosis.findings import Fix, Rule, Severity
from scheduler_core.diagnosis.lint.checks import check
from scheduler_core.diagnosis.lint.checks.quoting import unquoted_words
from scheduler_core.diagnosis.lint.evidence import PoolEvidence, Symptom
from scheduler_core.diagnosis.lint.expression import (
    LintedExpr,
    Reference,
    TextEdit,
    as_reference,
    keys_in,
    replacing,
)
from scheduler_core.diagnosis.lint.known_attributes import (
    MISNOMERS,
    is_known,
    is_misspelt_name,
    known_name_like,
    likely_names,
    near_miss,
    only_side_with,
)
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.diagnosis.wording import abbreviate
from scheduler_core.matching import Side

MISSPELT = Rule("misspelt-attribute", Severity.WARNING, "It is close to a name that exists.")
WRONG_SCOPE = Rule("wrong-scope", Severity.WARNING, "The other ad has it, or there is no other ad.")
_JOBS_OWN = {"memory": "RequestMemory", "disk": "RequestDisk", "cpus": "RequestCpus"}
# Names at least this alike are reported even where the other spelling would not mend the clause.
_NEARLY_THE_SAME = 0.88


@check(Symptom.UNDEFINED_NAME, is_last_resort=True)
def misspelt_name(linted: LintedExpr) -> Mistakes:
    # A known name such as GPUs is no typo for Cpus, even in a pool that has none.
    unknown = [group for group in linted.undefined_names if not is_known(group[0].key)]
    if pool := linted.evidence:
        for group in unknown:
            yield from _misspelt_in_pool(pool, group[0])
    elif unknown:
        words = {node for _, word in unquoted_words(linted) for node in tree.walk(word)}
        for group in unknown:
            if group[0].node not in words and group[0].name not in linted.ad:
                yield from _misspelt_known_name(linted, group)


def _misspelt_known_name(linted: LintedExpr, group: list[Reference]) -> Mistakes:
    node, scope, name = group[0]
    own = linted.ad if scope != "target" else ()
    meant = MISNOMERS.get(name.lower()) or known_name_like(name) or near_miss(name, own)
    if not (meant and linted.text(node).endswith(name)):
        return
    problem, severity = f"{name} is not a known attribute; {meant} is probably meant", None
    if name.lower() in MISNOMERS:
        problem = f"{name} does not exist, so it is always undefined; the attribute is {meant}"
        severity = Severity.ERROR
    edits = [TextEdit(each.node.end - len(name), each.node.end, meant) for each in group]
    fix = linted.rewrite(linted.expr.tree, *edits, summary=f"Write {meant} for {name}")
    offered = fix if is_misspelt_name(name, meant) else f"{fix.summary}, if that is meant"
    yield linted.mistake(MISSPELT, node, problem, offered, [meant], severity)


def _misspelt_in_pool(pool: PoolEvidence, reference: Reference) -> Mistakes:
    (failure, step, parent, _), (_, scope, name) = pool, reference
    if failure.analysis.is_on_some_job(name):
        return
    job, policy, sought = failure.job, failure.clause.policy, failure.side_sought(step, scope)
    nested = {each for ad in failure.nested_ads for each in ad}
    real = {Side.JOB: list(job), Side.SLOT: [*failure.analysis.slot_names.values(), *nested]}
    candidates = likely_names(name, real[sought] + ([] if scope else real[sought.other]))
    candidates = [each for each in candidates if _letters(each) != _letters(name)]
    is_jobs_text = bool(failure.rewrite(step, name))
    # Where the slot wrote the name, it is the job's own attribute that would be misspelt.
    plain = [
        each
        for each in candidates
        if (is_misspelt_name(name, each) if is_jobs_text else is_misspelt_name(each, name))
    ]
    for meant in plain or candidates:
        if is_jobs_text:
            owner = "slot" if sought is Side.SLOT else "job ad" if scope else "ad"
            edits = failure.rewrite(step, step.text[: -len(name)] + meant)
            change = f"{meant} in place of {name}"
            problem = f"no {owner} defines {name}, which looks like a misspelling of {meant}"
        elif meant in job and sought is Side.JOB and not is_known(meant.lower()):
            edits, change = ((name, job[meant]),), f"{name} = {abbreviate(job[meant], 30)}"
            problem = f"{policy} needs the job attribute {name}, but the job spells it {meant}"
        else:
            continue
        if failure.is_mended_by(edits):
            yield Mistake(MISSPELT, problem, (name, meant), edits, change, plain != [meant])
    for meant in [] if parent and asks_if_defined(parent) else candidates[:1]:
        if difflib.SequenceMatcher(a=name.lower(), b=meant.lower()).ratio() >= _NEARLY_THE_SAME:
            fact = f"{policy} reads {name}, which no ad defines"
            yield Mistake(
                MISSPELT, f"{fact}: it looks like a misspelling of {meant}", (name, meant)
            )


def _letters(name: str) -> str:
    """Names that differ only in a number, such as has_avx2 and has_avx, are different things."""
    return "".join(char for char in name.lower() if not char.isdigit())


@check(Symptom.UNDEFINED_NAME)
def wrong_scope(linted: LintedExpr) -> Mistakes:
    mine, pool = linted.role.side, linted.evidence
    if mine is None:
        return
    for group in linted.undefined_names:
        node, scope, name = group[0]
        other, owner = mine.other if scope == "my" else mine, only_side_with(name.lower())
        if linted.role.has_target:
            if not scope or not (_has(pool.failure, other, name) if pool else owner is other):
                continue
            meant = f"{'TARGET' if scope == 'my' else 'MY'}.{name}"
            reason = f"{name} belongs to the {other.name.lower()}"
        elif scope == "target" or owner is mine.other:
            meant = _JOBS_OWN.get(name.lower(), "") if owner is Side.SLOT else name
            reason = "this is evaluated in the job's ad with no slot"
        else:
            continue
        if pool:
            yield from _rescoped(pool, group[0], meant)
            continue
        written, edits = linted.quote(node), [replacing(each.node, meant) for each in group]
        fix: Fix | str = f"Add {name} to job_machine_attrs, and write MachineAttr{name}0"
        if linted.role.has_target and _is_compared_with_own(linted, name.lower()):
            fix = f"Compare {name} with an attribute that the other ad has"
        elif meant:
            fix = linted.rewrite(linted.expr.tree, *edits, summary=f"Write {meant} for {written}")
        yield linted.mistake(WRONG_SCOPE, node, f"{written} is undefined, as {reason}", fix)


def _has(failure: ClauseFailure, side: Side, name: str) -> bool:
    return name in failure.job if side is Side.JOB else name.lower() in failure.analysis.slot_names


def _is_compared_with_own(linted: LintedExpr, key: str) -> bool:
    """Whether the test is like `TARGET.Owner == MY.Owner`, which MY would make always true."""
    return any(keys_in(test.left) == keys_in(test.right) == {key} for test in linted.comparisons)


def _rescoped(pool: PoolEvidence, reference: Reference, meant: str) -> Mistakes:
    (failure, step, parent, _), (_, scope, name) = pool, reference
    sought = failure.side_sought(step, scope)
    # With MY for TARGET, `TARGET.Site == MY.Site` would ask nothing of the slot.
    if sought is Side.SLOT and failure.side_of(step) is Side.JOB:
        around = (test for test, _ in failure.failed_comparisons if step in test.walk())
        if not any(_reads_slot(failure, test) for test in (parent or step, *around)):
            return
    edits = failure.rewrite(step, meant)
    # A slot that asks for the job's Name or Rank has one of its own too, and is not mistaken.
    if failure.is_mended_by(edits) or (not edits and scope == "my"):
        problem = (
            f"{failure.clause.policy} looks for {step.text} in the {sought.value}, "
            f"but {name} is the {sought.other.value}'s: write {meant}"
        )
        yield Mistake(WRONG_SCOPE, problem, (name,), edits, f"{meant} in place of {step.text}")


def _reads_slot(failure: ClauseFailure, step: Trace) -> bool:
    return any(failure.supplier(each) is Side.SLOT for each in step.walk())


@check(Symptom.ANY_STEP)
def shadowed_name(linted: LintedExpr) -> Mistakes:
    """A bare name that is meant for the other ad finds this ad's own attribute first."""
    if pool := linted.evidence:
        failure, step = pool.failure, pool.step
        is_bare = isinstance(step.node, tree.Name) and not step.children and step.value is not True
        is_own = is_bare and linted.role.side is failure.supplier(step) is Side.JOB
        if is_own and not failure.mentions.of(Side.SLOT) and step.text in failure.slot:
            problem = f"the bare name finds the job's own {step.text}: write TARGET.{step.text}"
            yield from pool.if_mended(WRONG_SCOPE, f"TARGET.{step.text}", problem)
        return
    for node, left, _, right in linted.comparisons if linted.role.has_target else ():
        one, other = as_reference(left), as_reference(right)
        if one and other and one.key == other.key:
            bare = next((each for each in (one, other) if not each.scope), None)
            if bare and linted.definition(one) and linted.definition(other):
                problem = f"{linted.quote(node)} compares this ad's {bare.name} with itself"
                edit = replacing(bare.node, f"TARGET.{bare.name}")
                yield linted.mistake(WRONG_SCOPE, node, problem, [edit])
