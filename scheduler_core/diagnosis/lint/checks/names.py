"""References that lead nowhere: misspelt, sought in the wrong ad, or circular."""

from collections.abc import Iterator

from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.lint.checks.quoting import unquoted_words
from scheduler_core.diagnosis.lint.expression import (
    LintedExpr,
    Reference,
    TextEdit,
    as_reference,
    keys_in,
    replacing,
)
from scheduler_core.diagnosis.lint.known_attributes import (
    MYTHS,
    is_known,
    is_misspelt_name,
    known_name_like,
    near_miss,
    only_side_with,
)
from scheduler_core.matching import Side

_JOBS_OWN = {"memory": "RequestMemory", "disk": "RequestDisk", "cpus": "RequestCpus"}


def _undefined_here(subject: LintedExpr) -> list[list[Reference]]:
    """The references that this ad does not answer, grouped by what they say."""
    groups: dict[tuple[str, str], list[Reference]] = {}
    for reference in subject.references:
        if subject.definition(reference) is None:
            groups.setdefault((reference.scope, reference.key), []).append(reference)
    return list(groups.values())


def misspelt_names(subject: LintedExpr) -> Iterator[Finding]:
    words = {node for _, word in unquoted_words(subject) for node in tree.walk(word)}
    for group in _undefined_here(subject):
        node, scope, name = first = group[0]
        if is_known(first.key) or node in words or name in subject.ad:
            continue
        if meant := MYTHS.get(first.key):
            severity = Severity.ERROR
            problem = f"{name} does not exist, so it is always undefined; the attribute is {meant}"
        elif meant := known_name_like(name) or near_miss(
            name, subject.ad if scope != "target" else ()
        ):
            severity = Severity.WARNING
            problem = f"{name} is not a known attribute; {meant} is probably meant"
        else:
            continue
        edits = [TextEdit(each.node.end - len(name), each.node.end, meant) for each in group]
        if subject.text(node).endswith(name):
            fix = subject.rewrite(subject.expr.tree, *edits, summary=f"Write {meant} for {name}")
            offered = fix if is_misspelt_name(name, meant) else f"{fix.summary}, if that is meant"
            yield subject.finding("misspelt-attribute", severity, node, problem, offered, [meant])


def wrong_scopes(subject: LintedExpr) -> Iterator[Finding]:
    mine = subject.role.side
    for group in _undefined_here(subject) if mine else ():
        node, scope, name = first = group[0]
        side = only_side_with(first.key)
        sought = subject.quote(node)
        if subject.role.has_target:
            if side is None or not scope or (scope == "my") == (side is mine):
                continue
            meant = f"{'MY' if side is mine else 'TARGET'}.{name}"
            problem = f"{sought} is undefined, as {name} belongs to the {side.name.lower()}"
        elif scope == "target" or side not in (None, mine):
            meant = _JOBS_OWN.get(first.key, "") if side is Side.SLOT else name
            problem = f"{sought} is undefined, as this is evaluated in the job's ad with no slot"
        else:
            continue
        edits = [replacing(each.node, meant) for each in group]
        fix: Fix | str = f"Add {name} to job_machine_attrs, and write MachineAttr{name}0"
        if meant:
            fix = subject.rewrite(subject.expr.tree, *edits, summary=f"Write {meant} for {sought}")
        if subject.role.has_target and _is_compared_with_own(subject, first.key):
            fix = f"Compare {name} with an attribute that the other ad has"
        yield subject.finding("wrong-scope", Severity.WARNING, node, problem, fix)


def _is_compared_with_own(subject: LintedExpr, key: str) -> bool:
    """As in `TARGET.Owner == MY.Owner`, which another scope would make true everywhere."""
    return any(keys_in(test.left) == keys_in(test.right) == {key} for test in subject.comparisons)


def compared_with_itself(subject: LintedExpr) -> Iterator[Finding]:
    """A bare name finds this ad's own attribute first."""
    for node, left, _, right in subject.comparisons:
        one, other = as_reference(left), as_reference(right)
        if one and other and one.key == other.key and subject.role.has_target:
            bare = next((each for each in (one, other) if not each.scope), None)
            if bare and subject.definition(one) and subject.definition(other):
                problem = f"{subject.quote(node)} compares this ad's {bare.name} with itself"
                fix = subject.rewrite(node, replacing(bare.node, f"TARGET.{bare.name}"))
                yield subject.finding("wrong-scope", Severity.WARNING, node, problem, fix)


def circular_references(subject: LintedExpr) -> Iterator[Finding]:
    key = subject.attribute.lower()
    for reference in subject.references:
        if reference.key == key and reference.scope != "target":
            problem = f"{reference.name} refers to itself, which is undefined or an error"
            advice = f"To add to an earlier line of a file, write $({subject.label})"
            yield subject.finding("circular", Severity.ERROR, reference.node, problem, advice)
            return
