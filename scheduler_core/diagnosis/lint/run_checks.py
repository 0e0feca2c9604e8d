"""The rules that apply to any expression, run over it and over the attributes that it reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Expr
from scheduler_core.diagnosis.findings import Finding, Fix, Severity, shortened
from scheduler_core.diagnosis.lint.checks import (
    calls,
    constant_conditions,
    names,
    precedence,
    quoting,
    units,
)
from scheduler_core.diagnosis.lint.expression import LintedExpr, Role, names_read
from scheduler_core.support.cancel import checkpoint

_RULES: tuple[Callable[[LintedExpr], Iterable[Finding]], ...] = (
    calls.call_faults,
    names.circular_references,
    names.misspelt_names,
    names.wrong_scopes,
    names.compared_with_itself,
    quoting.strings_against_numbers,
    quoting.strings_as_operands,
    quoting.missing_quotes,
    constant_conditions.comparisons_with_undefined,
    constant_conditions.bare_alternatives,
    constant_conditions.settled_combinations,
    constant_conditions.impossible_values,
    constant_conditions.numbers_as_verdict,
    precedence.and_within_or,
    precedence.greedy_conditional,
    precedence.negated_operand,
    precedence.chained_comparison,
    precedence.bitwise_logic,
    precedence.changed_default_operator,
    units.mixed_units,
    units.request_units,
)
_RULES_FOR_LITERALS = (quoting.strings_as_operands, units.request_units)
# A generated list may repeat one slip thousands of times.
_MOST_FROM_ONE_RULE = 5
_LIKELY_CAUSES = {
    "=": "Write == to compare",
    "#": "Move the comment to a line of its own",
    **dict.fromkeys("“”‘’", "Use plain double quotes"),
}


def subjects_of(
    ad: ClassAd,
    roles: Mapping[str, Role],
    labels: Mapping[str, str] | None = None,
    *,
    is_complete: bool = True,
) -> tuple[dict[str, LintedExpr], list[Finding]]:
    """The attributes in `roles` and those that they read, by lower-case name, if they parse.

    The findings are for those that do not. `labels` are by lower-case name.
    """
    subjects: dict[str, LintedExpr] = {}
    broken: dict[str, Finding] = {}
    pending = [(name, role) for name, role in roles.items() if name in ad]
    for name, role in pending:
        key, expr = name.lower(), ad[name]
        if key in subjects or key in broken:
            continue
        label = (labels or {}).get(key, name)
        if error := expr.problem:
            broken[key] = _unparsed(name, label, expr, error)
            continue
        subjects[key] = LintedExpr(name, expr, role, ad, is_complete, label)
        for read, _ in names_read(expr.text):
            if ad.lookup(read) is not None:
                pending.append((ad.spelling(read), role._replace(is_condition=False)))
    return subjects, list(broken.values())


def check_expressions(subjects: Iterable[LintedExpr]) -> Iterator[Finding]:
    for subject in subjects:
        for rule in _RULES if subject.expr.literal is None else _RULES_FOR_LITERALS:
            checkpoint()
            yield from islice(rule(subject), _MOST_FROM_ONE_RULE)


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Findings with the same cure are one slip, seen from two places."""
    first: dict[object, Finding] = {}
    for finding in findings:
        first.setdefault((finding.fix and finding.fix.edits) or finding, finding)
    return list(first.values())


def _unparsed(name: str, label: str, expr: Expr, error: ClassAdSyntaxError) -> Finding:
    rest = error.text[error.position :]
    place = f"at {shortened(rest, 40)}" if rest.strip() else "at its end"
    return Finding(
        rule="syntax",
        severity=Severity.ERROR,
        headline=f"{label} does not parse: {error.problem}.",
        fix=Fix(_LIKELY_CAUSES.get(rest[:1], f"Correct the expression {place}")),
        attributes=(name,),
        clauses=(expr.text,),
    )
