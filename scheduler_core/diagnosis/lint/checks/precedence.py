"""Operators that bind otherwise than the author took them to."""

import os.path
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from scheduler_core.classad import UNDEFINED
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.lint.expression import (
    RELATIONS,
    LintedExpr,
    TextEdit,
    as_comparison,
    enclosing,
    is_chain,
    keys_in,
    references,
)

_RULE = "precedence"
# ClockDay and ClockMin, or HoldReasonCode and HoldReasonSubCode, describe one thing.
_SHARED_PREFIX = 5


def and_within_or(subject: LintedExpr) -> Iterator[Finding]:
    """`a || b && c` is often meant as written. It is a slip if `c` should clearly cover `a` too."""
    for chain in subject.chains("||"):
        for index in range(len(chain.operands) - 1):
            if finding := _split_choice(subject, chain, index):
                yield finding
                break
        else:
            yield from _partial_exclusion(subject, chain)


def _conjuncts(node: Node) -> Sequence[Node]:
    return node.children if is_chain(node, "&&") else [node]


def _tested_name(subject: LintedExpr, node: Node) -> str | None:
    """The one attribute that a clause tests for a value."""
    keys = keys_in(node)
    asks_if_defined = any(
        subject.constant(inner) is UNDEFINED
        if isinstance(inner, tree.Constant)
        else isinstance(inner, tree.Call) and inner.name.lower() == "isundefined"
        for inner in tree.walk(node)
    )
    return keys.pop() if len(keys) == 1 and not asks_if_defined else None


def _split_choice(subject: LintedExpr, chain: tree.Chain, index: int) -> Finding | None:
    """Two values of one attribute stand either side of `||`, and `&&` takes one of them away."""
    (*before, left), (right, *after) = map(_conjuncts, chain.operands[index : index + 2])
    key = _tested_name(subject, left) if before or after else None
    if key is None or key != _tested_name(subject, right) or keys_in(*before) & keys_in(*after):
        return None
    others = keys_in(*before, *after)
    if all(len(os.path.commonprefix([key, other])) >= _SHARED_PREFIX for other in others):  # noqa: RUF071
        return None
    if key == "jobstatus" and _is_resting_state(subject, left if after else right):
        return None

    def is_alike(node: Node) -> bool:
        return not is_chain(node, "&&") and _tested_name(subject, node) == key

    first = left if before else [left, *takewhile(is_alike, reversed(chain.operands[:index]))][-1]
    last = right if after else [right, *takewhile(is_alike, chain.operands[index + 2 :])][-1]
    limit, escapes = (after[0], left) if after else (before[-1], right)
    return _defeated(subject, chain, limit, escapes, enclosing(first, last))


def _is_resting_state(subject: LintedExpr, node: Node) -> bool:
    """Policy may well act on every held or finished job, and on the others only in some cases."""
    test = as_comparison(node)
    return test is not None and subject.constant(test.right) in (3, 4, 5)


def _partial_exclusion(subject: LintedExpr, chain: tree.Chain) -> Iterator[Finding]:
    """A machine is shut out by name, but from one alternative only."""

    def excludes(node: Node) -> bool:
        test = as_comparison(node)
        is_negative = test is not None and test.operator in ("!=", "=!=")
        return is_negative and keys_in(node) in ({"machine"}, {"name"})

    first, last = chain.operands[0], chain.operands[-1]
    for edge, rest in ((last, chain.operands[:-1]), (first, chain.operands[1:])):
        parts = list(_conjuncts(edge))[:: -1 if edge is last else 1]
        count = len(list(takewhile(excludes, parts)))
        if 0 < count < len(parts) and not keys_in(*rest) & {"machine", "name"}:
            ends = (first, parts[count]) if edge is last else (parts[count], last)
            yield _defeated(subject, chain, parts[0], rest[0], enclosing(*ends))


def _defeated(
    subject: LintedExpr, chain: Node, limit: Node, escapes: Node, edits: list[TextEdit]
) -> Finding:
    limit_text, escapes_text = (subject.quote(tree.bare(node)) for node in (limit, escapes))
    problem = f"&& binds tighter than ||, so {limit_text} does not apply when {escapes_text}"
    return subject.finding(_RULE, Severity.WARNING, chain, problem, subject.rewrite(chain, *edits))


def greedy_conditional(subject: LintedExpr) -> Iterator[Finding]:
    """`? :` takes in everything on both sides, even clauses that have nothing to do with it."""
    for node in subject.nodes:
        if not isinstance(node, tree.Conditional) or not subject.role.is_condition:
            continue
        *before, condition = _conjuncts(node.condition)
        if_false, *after = _conjuncts(node.if_false)
        own = keys_in(condition)
        branches = keys_in(node.if_true, if_false)
        strays = [*before, *after]
        if strays and own & branches and not keys_in(*strays) & (own | branches):
            stray = subject.quote(strays[0])
            problem = f"? : binds looser than &&, so {stray} is not required but only part of it"
            fix = subject.rewrite(node, *enclosing(condition, if_false))
            yield subject.finding(_RULE, Severity.WARNING, node, problem, fix)


def negated_operand(subject: LintedExpr) -> Iterator[Finding]:
    for test in subject.comparisons:
        left, value = test.node.children[0], subject.constant(test.right)
        is_negated = isinstance(left, tree.Unary) and left.operator == "!"
        if is_negated and type(value) in (str, int, float):
            operand = left.children[0]
            problem = f"the ! applies to {subject.quote(operand)} alone, not to the comparison"
            fix = subject.rewrite(test.node, *enclosing(operand, test.node))
            yield subject.finding(_RULE, Severity.ERROR, test.node, problem, fix)


def chained_comparison(subject: LintedExpr) -> Iterator[Finding]:
    for chain in subject.chains(*RELATIONS):
        if middles := chain.operands[1:-1]:
            edits = [TextEdit(node.end, node.end, f" && {subject.text(node)}") for node in middles]
            problem = f"{subject.quote(chain)} compares true or false with the last operand"
            fix = subject.rewrite(chain, *edits)
            yield subject.finding("chained-comparison", Severity.ERROR, chain, problem, fix)


def bitwise_logic(subject: LintedExpr) -> Iterator[Finding]:
    for chain in subject.chains("&", "|"):
        if any(map(as_comparison, chain.operands)):
            single = chain.operators[0]
            pairs = pairwise(chain.operands)
            fix = subject.rewrite(chain, *[subject.operator_swap(*p, single * 2) for p in pairs])
            problem = f"a single {single} works on the bits of integers, so here it is an error"
            yield subject.finding("bitwise-operator", Severity.ERROR, chain, problem, fix)


def changed_default_operator(subject: LintedExpr) -> Iterator[Finding]:
    """`?:` was the loosest operator in 23.x, and is the tightest from 24.12."""
    for node in subject.nodes:
        if is_chain(node, "?:") and isinstance(last := node.children[-1], tree.Unary):
            problem = f"{subject.quote(node)} works in HTCondor 23.x but does not parse from 24.12"
            fix = subject.rewrite(node, *enclosing(last, last))
            yield subject.finding("version-difference", Severity.WARNING, node, problem, fix)
        operands = node.children if isinstance(node, tree.Chain | tree.Unary) else ()
        operands = (node.condition,) if isinstance(node, tree.Conditional) else operands
        for default in (operand for operand in operands if is_chain(operand, "?:")):
            tight = subject.edited(enclosing(default, default), node)
            names = ", ".join(dict.fromkeys(each.name for each in references(default))) or "it"
            problem = (
                f"{subject.quote(node)} changes meaning: ?: binds loosest in HTCondor 23.x "
                "and tightest from 24.12"
            )
            advice = f"Add parentheses around what stands in for {names}; 24.12 reads {tight}"
            yield subject.finding("version-difference", Severity.WARNING, node, problem, advice)
