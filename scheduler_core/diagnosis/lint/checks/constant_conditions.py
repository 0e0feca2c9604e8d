"""Conditions whose outcome is settled, whatever the job or slot."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED
from scheduler_core.classad.evaluation.operators import BINARY
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.classad.values import Scalar, truth
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.lint.expression import (
    LintedExpr,
    Reference,
    as_comparison,
    as_reference,
    enclosing,
    is_chain,
    replacing,
)
from scheduler_core.diagnosis.lint.known_attributes import VALUES, ValueKind, kind_of

_PLATFORMS = ("LINUX", "WINDOWS", "X86_64", "INTEL")
# No clock has read less than this since 1973.
_EARLIEST_MOMENT = 100_000_000


class _Test(NamedTuple):
    """An attribute compared with a constant."""

    node: Node
    reference: Reference
    operator: str
    value: bool | int | float | str

    def passes(self, candidate: Scalar) -> bool:
        return BINARY[self.operator](candidate, self.value) is True


def _as_test(subject: LintedExpr, node: Node) -> _Test | None:
    comparison = as_comparison(node)
    for _, left, operator, right in comparison.both_ways() if comparison else ():
        if reference := as_reference(left):
            value = subject.constant(right)
            if isinstance(value, int | float | str):
                return _Test(node, reference, operator, value)
    return None


def _candidates(tests: Sequence[_Test]) -> Iterator[Scalar]:
    """Values that between them give every outcome that these tests can have."""
    numbers = sorted(test.value for test in tests if not isinstance(test.value, str))
    for test in tests:
        if isinstance(test.value, str):
            yield from ("\x7f", "", test.value, test.value.swapcase(), test.value + "\x01")
        else:
            yield from (test.value + 1, test.value - 1, test.value, float(test.value))
    yield from ((low + high) / 2 for low, high in pairwise(numbers))


def _groups(subject: LintedExpr, operands: Sequence[Node]) -> Iterator[list[_Test]]:
    """The tests that concern one attribute, where there are several."""
    groups: dict[tuple[bool, str], list[_Test]] = defaultdict(list)
    for test in filter(None, (_as_test(subject, operand) for operand in operands)):
        groups[subject.reads_other_ad(test.reference), test.reference.key].append(test)
    return (tests for tests in groups.values() if len(tests) > 1)


def settled_combinations(subject: LintedExpr) -> Iterator[Finding]:
    covered: set[Node] = set()
    for chain in subject.chains("&&", "||"):
        operator = chain.operators[0]
        operands = [node for node in tree.written_operands(chain, operator) if node not in covered]
        covered.update(operands)
        for tests in _groups(subject, operands):
            outcomes = ((test.passes(value) for test in tests) for value in _candidates(tests))
            if all(map(any, outcomes)) if operator == "||" else not any(map(all, outcomes)):
                yield _settled(subject, chain, tests)


def _settled(subject: LintedExpr, chain: tree.Chain, tests: list[_Test]) -> Finding:
    is_or, name = chain.operators[0] == "||", tests[0].reference.name
    other = "&&" if is_or else "||"
    first, last = tests[0].node, tests[-1].node
    both = f"{subject.quote(tree.bare(first))} {chain.operators[0]} "
    both += subject.quote(tree.bare(last)) if len(tests) == 2 else "..."
    problem = f"{both} is {'true' if is_or else 'false'} for every value of {name}"
    fix: Fix | str = f"Change one of the tests of {name}, or join them with {other}"
    span = tree.Chain(first.start, last.end, (), tuple(test.node for test in tests))
    run = [node for node in chain.operands if first.start <= node.start < last.end]
    # Two tests joined by && may have two authors, such as a user and a site's transform, and ||
    # would let either overrule the other. Only the hours of a night are sure to be meant so.
    is_plain = name.lower() == "clockmin" or (
        is_or and all(test.operator[0] in "=!" for test in tests)
    )
    if is_plain and run == [test.node for test in tests]:
        edits = [subject.operator_swap(*pair, other) for pair in pairwise(run)]
        edits += enclosing(first, last) if len(run) < len(chain.operands) else []
        fix = subject.rewrite(span, *edits)
    rule = "always-true" if is_or else "never-true"
    return subject.finding(rule, Severity.ERROR, span, problem, fix)


def impossible_values(subject: LintedExpr) -> Iterator[Finding]:
    for test in filter(None, (_as_test(subject, each.node) for each in subject.comparisons)):
        node, (_, _, name), operator, value = test
        values = VALUES.get(key := name.lower(), ())
        is_comparable = bool(values) and isinstance(value, str) == isinstance(values[0], str)
        if is_comparable and not any(map(test.passes, values)):
            is_range = isinstance(values, range)
            allowed = f"{values[0]} to {values[-1]}" if is_range else ", ".join(map(str, values))
            problem = f"{subject.quote(node)} is never true, as {name} has no such value"
            advice = f"Compare {name} with one of its values: {allowed}"
            yield subject.finding("never-true", Severity.WARNING, node, problem, advice)
        elif key in ("arch", "opsys") and operator == "=?=" and _is_miscased(value):
            problem = f"=?= minds letter case, and {name} is written in capitals"
            fix = subject.rewrite(
                node, subject.operator_swap(node.children[0], node.children[1], "==")
            )
            yield subject.finding("never-true", Severity.WARNING, node, problem, fix)
        elif (
            kind_of(key) is ValueKind.MOMENT and type(value) is int and 1 < value < _EARLIEST_MOMENT
        ):
            problem = f"{name} is a date, not a length of time, so {subject.quote(node)} is settled"
            reference = test.reference.node
            fix = subject.rewrite(node, replacing(reference, f"time() - {subject.text(reference)}"))
            yield subject.finding("units", Severity.ERROR, node, problem, fix)


def _is_miscased(value: object) -> bool:
    return isinstance(value, str) and value not in _PLATFORMS and value.upper() in _PLATFORMS


def comparisons_with_undefined(subject: LintedExpr) -> Iterator[Finding]:
    for node, left, operator, right in subject.comparisons:
        values = [each.value for each in (left, right) if isinstance(each, tree.Constant)]
        if operator in ("==", "!=") and UNDEFINED in values:
            strict = "=?=" if operator == "==" else "=!="
            problem = f"{subject.quote(node)} is always undefined, never true or false"
            fix = subject.rewrite(node, subject.operator_swap(left, right, strict))
            yield subject.finding("compares-undefined", Severity.ERROR, node, problem, fix)


def bare_alternatives(subject: LintedExpr) -> Iterator[Finding]:
    """`X == 1 || 2`, where the comparison is not repeated."""
    for chain in subject.chains("||"):
        test, edits = None, []
        for operand in chain.operands:
            value = subject.constant(operand)
            if type(value) in (str, int, float) and test and test.operator in ("==", "=?="):
                repeated = f"{subject.text(test.reference.node)} {test.operator} "
                edits.append(replacing(operand, repeated + subject.text(operand)))
            else:
                test = _as_test(subject, operand)
        if edits:
            problem = (
                f"{subject.quote(chain)} has a value on its own, which is compared with nothing"
            )
            fix = subject.rewrite(chain, *edits)
            yield subject.finding("bare-alternative", Severity.ERROR, chain, problem, fix)


def numbers_as_verdict(subject: LintedExpr) -> Iterator[Finding]:
    """`Memory > Big ? 4096 : 1024` was meant to choose a bound, but it is the whole condition."""
    clauses = tree.operands_of(subject.expr.tree, "&&") if subject.role.is_condition else []
    for node in clauses:
        if isinstance(node, tree.Conditional) and not is_chain(node.condition, "||"):
            values = [subject.constant(branch) for branch in (node.if_true, node.if_false)]
            if all(type(value) in (int, float) and truth(value) for value in values):
                problem = f"{subject.quote(node)} gives a number either way, which counts as true"
                advice = "Put parentheses around the choice: ? : binds looser than a comparison"
                yield subject.finding("always-true", Severity.ERROR, node, problem, advice)
