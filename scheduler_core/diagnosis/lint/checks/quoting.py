"""Quotes around what is no string, and none around what is."""

import re
from collections.abc import Iterator

from scheduler_core.classad import Expr, to_text
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.tree import Node
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.lint.expression import (
    RELATIONS,
    Comparison,
    LintedExpr,
    as_comparison,
    as_reference,
    is_chain,
    references,
    replacing,
)
from scheduler_core.diagnosis.lint.known_attributes import VALUES, ValueKind, is_known, kind_of

_ARITHMETIC = ("+", "-", "*", "/", "%")
_WORD = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_YES_OR_NO = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def _string_behind(subject: LintedExpr, node: Node) -> str | None:
    """The string that `node` is, or that it names in its own ad."""
    node = tree.bare(node)
    reference = as_reference(node)
    definition = subject.definition(reference) if reference else None
    value = node.value if isinstance(node, tree.Constant) else definition and definition.literal
    return value if isinstance(value, str) else None


def _type_of(subject: LintedExpr, node: Node) -> str:
    """Gives "string", "number" (which takes in booleans) or "" for unknown."""
    if _string_behind(subject, node) is not None:
        return "string"
    if reference := as_reference(node):
        definition = subject.definition(reference)
        if definition and isinstance(definition.literal, int | float):
            return "number"
        kind = kind_of(reference.key)
        return {ValueKind.STRING: "string", ValueKind.OTHER: ""}.get(kind, "number")
    is_literal = isinstance(node, tree.Constant) and isinstance(node.value, int | float)
    return "number" if is_literal or is_chain(node, *_ARITHMETIC) else ""


def _unquoting(subject: LintedExpr, within: Node, node: Node, wanted: str) -> Fix | str:
    text = _string_behind(subject, node)
    inside = Expr(_YES_OR_NO.get(text.lower(), text).strip()) if text else None
    is_whole = wanted == "condition" and isinstance(node, tree.Constant)
    if (
        inside is None
        or inside.problem
        or not (is_whole or isinstance(inside.literal, int | float))
    ):
        return f"Put a {wanted} in the place of {subject.quote(node)}"
    if reference := as_reference(node):
        return Fix(
            f"Write {reference.name} = {inside}, with no quotes", ((reference.name, inside),)
        )
    is_alone = inside.literal is not None or node is within
    return subject.rewrite(within, replacing(node, inside.text if is_alone else f"({inside})"))


def _misused(subject: LintedExpr, within: Node, node: Node, wanted: str, outcome: str) -> Finding:
    text = _string_behind(subject, node)
    is_named = text and as_reference(node)
    what = f"is the string {to_text((text or '')[:30])}" if is_named else "is a string"
    problem = f"{subject.quote(node)} {what} where a {wanted} is needed, so {outcome}"
    fix = _unquoting(subject, within, node, wanted)
    return subject.finding("quoted-value", Severity.ERROR, within, problem, fix)


def strings_against_numbers(subject: LintedExpr) -> Iterator[Finding]:
    for comparison in subject.comparisons:
        for node, left, operator, right in comparison.both_ways():
            if _type_of(subject, left) != "string":
                continue
            other, text = _type_of(subject, right), _string_behind(subject, left)
            if other == "number":
                outcome = "is settled" if operator in ("=?=", "=!=") else "is an error"
                yield _mismatch(subject, Comparison(node, left, operator, right), outcome)
            elif not other and operator in RELATIONS and (text or "").isdecimal():
                yield _misused(subject, node, left, "number", "the comparison cannot go by size")


def _mismatch(subject: LintedExpr, comparison: Comparison, outcome: str) -> Finding:
    node, string, _, number = comparison
    reference = as_reference(string)
    if (
        reference
        and kind_of(reference.key) is ValueKind.STRING
        and isinstance(number, tree.Constant)
    ):
        problem = f"{reference.name} is a string, so comparing it with a number {outcome}"
        fix = subject.rewrite(node, replacing(number, to_text(subject.text(number))))
        return subject.finding("unquoted-string", Severity.ERROR, node, problem, fix)
    is_boolean = (_string_behind(subject, string) or "").lower() in ("true", "false", *_YES_OR_NO)
    wanted = "boolean" if is_boolean else "number"
    return _misused(subject, node, string, wanted, f"{subject.quote(node)} {outcome}")


def strings_as_operands(subject: LintedExpr) -> Iterator[Finding]:
    for within, node, wanted in _typed_places(subject):
        reference = as_reference(node)
        if _string_behind(subject, node) is not None:
            yield _misused(subject, within, node, wanted, "it gives an error")
        elif wanted == "condition" and reference and reference.key in _YES_OR_NO:
            problem = f"{reference.name} is taken for an attribute, and so is undefined"
            fix = subject.rewrite(within, replacing(node, _YES_OR_NO[reference.key]))
            yield subject.finding("unquoted-string", Severity.ERROR, within, problem, fix)


def _typed_places(subject: LintedExpr) -> Iterator[tuple[Node, Node, str]]:
    """Each operand that has to be a condition or a number, with the node that it is part of."""
    root = subject.expr.tree
    if subject.role.is_condition:
        yield root, tree.bare(root), "condition"
    elif kind_of(subject.attribute.lower()) not in (
        ValueKind.STRING,
        ValueKind.OTHER,
        ValueKind.BOOLEAN,
    ):
        yield root, tree.bare(root), "number"
    for node in subject.nodes:
        operands, wanted = node.children, "condition"
        if is_chain(node, *_ARITHMETIC):
            wanted = "number"
        elif isinstance(node, tree.Conditional) or _is_call(node, "ifthenelse"):
            operands = operands[:1]
        elif is_chain(node, "||") and as_comparison(operands[0]):
            # A literal among these is a bare alternative, which has a rule of its own.
            operands = tuple(filter(as_reference, operands))
        elif not is_chain(node, "&&", "||"):
            continue
        yield from ((node, tree.bare(operand), wanted) for operand in operands)


def _is_call(node: Node, name: str) -> bool:
    return isinstance(node, tree.Call) and node.name.lower() == name


def _is_stray_word(subject: LintedExpr, node: Node) -> bool:
    """Whether `node` reads as a word or a host name, of which no part is an attribute."""
    found = references(node)
    return bool(_WORD.fullmatch(subject.text(node)) and found) and not any(
        each.scope or each.name in subject.ad or is_known(each.key) for each in found
    )


def unquoted_words(subject: LintedExpr) -> list[tuple[Node, Node]]:
    """Each comparison with a word that is surely meant as a string, and the word."""
    found = []
    for comparison in subject.comparisons:
        for node, left, operator, word in comparison.both_ways():
            reference = as_reference(left)
            if reference is None or operator in RELATIONS or not _is_stray_word(subject, word):
                continue
            text, kind = subject.text(word), kind_of(reference.key)
            if text.lower().endswith(reference.key):
                continue  # such as NodeOwner for Owner: an attribute that some ads have
            # Had the word been an attribute, it would be this ad's, and we know all of those.
            is_missed = subject.is_complete and subject.reads_other_ad(reference)
            is_plain = text.islower() or (
                text.isupper() and (kind is ValueKind.STRING or "_" not in text)
            )
            if kind is ValueKind.STRING:
                is_meant = is_missed or is_plain or reference.key in VALUES
            else:
                is_meant = kind is ValueKind.OTHER and is_missed and is_plain
            if is_meant:
                found.append((node, word))
    return found


def missing_quotes(subject: LintedExpr) -> Iterator[Finding]:
    for node, word in unquoted_words(subject):
        yield _needs_quotes(subject, node, word)


def unquoted_value(subject: LintedExpr) -> Iterator[Finding]:
    """For an attribute that a file sets: `+Project = physics`."""
    if _is_stray_word(subject, root := subject.expr.tree):
        yield _needs_quotes(subject, root, root)


def _needs_quotes(subject: LintedExpr, within: Node, word: Node) -> Finding:
    text = subject.text(word)
    problem = f"{subject.quote(word)} has no quotes, so it names an attribute and is undefined"
    meant = _YES_OR_NO.get(text.lower()) if within is word else None
    fix = subject.rewrite(within, replacing(word, meant or to_text(text)))
    return subject.finding("unquoted-string", Severity.WARNING, within, problem, fix)
