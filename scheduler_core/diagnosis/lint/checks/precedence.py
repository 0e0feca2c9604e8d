"""Operators that bind otherwise than the author took them to."""

import os.path
import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from scheduler_core.classad import ERROR, UNDEFINED, Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.checks import check
from scheduler_core.diagnosis.lint.evidence import PoolEvidence, Symptom
from scheduler_core.diagnosis.lint.expression import Comparison, LintedExpr, keys_in, references
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes, TextEdit, enclosing
from scheduler_core.diagnosis.wording import abbreviate

PRECEDENCE = Rule("precedence", Severity.WARNING, "An operator binds otherwise than meant.")
CHAINED = Rule("chained-comparison", Severity.ERROR, "It compares a boolean with 8.")
BITWISE = Rule("bitwise-operator", Severity.ERROR, "The operator is for integers.")
VERSION_DIFFERENCE = Rule("version-difference", Severity.WARNING, "`?:` changed in 24.12.")
MACRO = re.compile(r"\$\(([\w.]+)(?::[^()]*)?\)")
# ClockDay and ClockMin, or HoldReasonCode and HoldReasonSubCode, describe one thing.
_SHARED_PREFIX = 5


@check()
def and_within_or(linted: LintedExpr) -> Mistakes:
    """`a || b && c` is often meant as written, but not if `c` should clearly cover `a` too."""
    for chain in linted.chains("||"):
        for index in range(len(chain.operands) - 1):
            if mistake := _split_choice(linted, chain, index):
                yield mistake
                break
        else:
            yield from _partial_exclusion(linted, chain)


def _conjuncts(node: Node) -> Sequence[Node]:
    return node.children if tree.is_chain(node, "&&") else [node]


def _tested_name(node: Node) -> str | None:
    """The one attribute that a clause tests for a value."""
    for inner in tree.walk(node):
        is_undefined = isinstance(inner, tree.Constant) and inner.value is UNDEFINED
        if is_undefined or tree.is_call(inner, "isundefined"):
            return None
    keys = keys_in(node)
    return keys.pop() if len(keys) == 1 else None


def _split_choice(linted: LintedExpr, chain: tree.Chain, index: int) -> Mistake | None:
    """Two values of one attribute stand either side of `||`, and `&&` takes one of them away."""
    (*before, left), (right, *after) = map(_conjuncts, chain.operands[index : index + 2])
    key = _tested_name(left) if before or after else None
    if key is None or key != _tested_name(right) or keys_in(*before) & keys_in(*after):
        return None
    others = keys_in(*before, *after)
    if all(len(os.path.commonprefix([key, other])) >= _SHARED_PREFIX for other in others):  # noqa: RUF071
        return None
    if key == "jobstatus" and _is_resting_state(linted, left if after else right):
        return None

    def is_alike(node: Node) -> bool:
        return not tree.is_chain(node, "&&") and _tested_name(node) == key

    first = left if before else [left, *takewhile(is_alike, reversed(chain.operands[:index]))][-1]
    last = right if after else [right, *takewhile(is_alike, chain.operands[index + 2 :])][-1]
    limit, escapes = (after[0], left) if after else (before[-1], right)
    return _bypassed(linted, chain, limit, escapes, enclosing(first, last))


def _is_resting_state(linted: LintedExpr, node: Node) -> bool:
    """Policy may well act on every held or finished job, and on the others only in some cases."""
    test = Comparison.of(node)
    return test is not None and linted.constant(test.right) in (3, 4, 5)


def _partial_exclusion(linted: LintedExpr, chain: tree.Chain) -> Mistakes:
    """A machine is shut out by name, but from one alternative only."""

    def excludes(node: Node) -> bool:
        test = Comparison.of(node)
        is_negative = test is not None and test.operator in ("!=", "=!=")
        return is_negative and keys_in(node) in ({"machine"}, {"name"})

    first, last = chain.operands[0], chain.operands[-1]
    for edge, rest in ((last, chain.operands[:-1]), (first, chain.operands[1:])):
        parts = list(_conjuncts(edge))[:: -1 if edge is last else 1]
        count = len(list(takewhile(excludes, parts)))
        if 0 < count < len(parts) and not keys_in(*rest) & {"machine", "name"}:
            ends = (first, parts[count]) if edge is last else (parts[count], last)
            yield _bypassed(linted, chain, parts[0], rest[0], enclosing(*ends))


def _bypassed(
    linted: LintedExpr, chain: Node, limit: Node, escapes: Node, edits: list[TextEdit]
) -> Mistake:
    limit_text, escapes_text = (linted.quote(tree.bare(node)) for node in (limit, escapes))
    problem = f"&& binds tighter than ||, so {limit_text} does not apply when {escapes_text}"
    return linted.mistake(PRECEDENCE, chain, problem, edits)


@check()
def greedy_conditional(linted: LintedExpr) -> Mistakes:
    """`? :` takes in everything on both sides, even clauses that have nothing to do with it."""
    for node in linted.nodes:
        if not isinstance(node, tree.Conditional) or not linted.role.is_condition:
            continue
        *before, condition = _conjuncts(node.condition)
        if_false, *after = _conjuncts(node.if_false)
        own = keys_in(condition)
        branches = keys_in(node.if_true, if_false)
        strays = [*before, *after]
        if strays and own & branches and not keys_in(*strays) & (own | branches):
            stray = linted.quote(strays[0])
            problem = f"? : binds looser than &&, so {stray} is not required but only part of it"
            yield linted.mistake(PRECEDENCE, node, problem, enclosing(condition, if_false))


def regrouped(pool: PoolEvidence, meant: str, problem: str) -> Mistakes:
    """The mistake, if `meant` mends the clause. An error in a slot's own text needs no proof."""
    if pool.step.value is ERROR and not pool.failure.rewrite(pool.step, meant):
        yield pool.mistake(PRECEDENCE, meant, problem)
    else:
        yield from pool.if_mended(PRECEDENCE, meant, problem)


@check(Symptom.ANY_STEP)
def negated_operand(linted: LintedExpr) -> Mistakes:
    for chain in linted.chains(*tree.COMPARISONS):
        left, right, *more = chain.operands
        if not tree.is_negation(left):
            continue
        if pool := linted.evidence:
            operand = abbreviate(linted.text(left)[1:], 30)
            problem = f"! applies to {operand} alone, not to the comparison"
            yield from regrouped(pool, f"!({linted.text(chain)[1:]})", problem)
        elif not more and type(linted.constant(right)) in (str, int, float):
            (negated,) = left.children
            problem = f"the ! applies to {linted.quote(negated)} alone, not to the comparison"
            edits = enclosing(negated, chain)
            yield linted.mistake(PRECEDENCE, chain, problem, edits, severity=Severity.ERROR)


@check(Symptom.ANY_STEP)
def chained_comparison(linted: LintedExpr) -> Mistakes:
    pool = linted.evidence
    # `A == B == true` may be meant, so only a pool can show that a chain of equalities is not.
    for chain in linted.chains(*(tree.COMPARISONS if pool else tree.RELATIONS)):
        first, *middles, last = chain.operands
        if pool and len(middles) == 1 and not tree.is_negation(first):
            low, middle, high = map(linted.text, (first, middles[0], last))
            meant = f"({low} {chain.operators[0]} {middle} && {middle} {chain.operators[1]} {high})"
            problem = "comparisons do not chain: the first one's true or false is compared next"
            yield from regrouped(pool, meant, problem)
        elif middles and not pool:
            edits = [TextEdit(node.end, node.end, f" && {linted.text(node)}") for node in middles]
            problem = f"{linted.quote(chain)} compares true or false with the last operand"
            yield linted.mistake(CHAINED, chain, problem, edits)


@check(Symptom.ANY_STEP)
def bitwise_logic(linted: LintedExpr) -> Mistakes:
    for chain in linted.chains("&", "|"):
        single, double = chain.operators[0], chain.operators[0] * 2
        if pool := linted.evidence:
            meant = f" {double} ".join(map(linted.text, chain.operands))
            problem = f"{single} works on integers only: write {double}"
            yield from regrouped(pool, f"({meant})", problem)
        elif any(map(Comparison.of, chain.operands)):
            edits = [linted.operator_swap(*pair, double) for pair in pairwise(chain.operands)]
            problem = f"a single {single} works on the bits of integers, so here it is an error"
            yield linted.mistake(BITWISE, chain, problem, edits)


@check()
def changed_default_operator(linted: LintedExpr) -> Mistakes:
    """`?:` was the loosest operator in 23.x, and is the tightest from 24.12."""
    for node in linted.nodes if linted.chains("?:") else ():
        if tree.is_chain(node, "?:") and isinstance(last := node.children[-1], tree.Unary):
            problem = f"{linted.quote(node)} works in HTCondor 23.x but does not parse from 24.12"
            yield linted.mistake(VERSION_DIFFERENCE, node, problem, enclosing(last, last))
        operands = node.children if isinstance(node, tree.Chain | tree.Unary) else ()
        operands = (node.condition,) if isinstance(node, tree.Conditional) else operands
        for default in (operand for operand in operands if tree.is_chain(operand, "?:")):
            tight = linted.edited(enclosing(default, default), node)
            names = ", ".join(dict.fromkeys(each.name for each in references(default))) or "it"
            problem = (
                f"{linted.quote(node)} changes meaning: ?: binds loosest in HTCondor 23.x "
                "and tightest from 24.12"
            )
            advice = f"Add parentheses around what stands in for {names}; 24.12 reads {tight}"
            yield linted.mistake(VERSION_DIFFERENCE, node, problem, advice)


def spliced_macro(linted: LintedExpr, typed: str) -> Mistakes:
    """A macro is pasted in as text, so its own `||` can outrank the `&&` or `!` beside it."""
    outline = Expr(MACRO.sub("macro", typed))
    if outline.text == typed or outline.problem:
        return
    meant, read = tree.bare(outline.tree), tree.bare(linted.expr.tree)
    is_looser = tree.is_chain(read, "||") or isinstance(read, tree.Conditional)
    splits_and = tree.is_chain(meant, "&&") and is_looser
    if splits_and or (isinstance(meant, tree.Unary) and tree.is_chain(read, "&&", "||")):
        sign = "&&" if splits_and else "!"
        problem = f"a macro is pasted in without parentheses, so the {sign} takes only part of it"
        advice = "Write " + MACRO.sub(r"(\g<0>)", typed)
        yield linted.mistake(PRECEDENCE, linted.expr.tree, problem, advice)
