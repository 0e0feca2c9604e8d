"""Calls that can only give error, or whose arguments are the wrong way round."""

import re
from collections.abc import Iterator

from scheduler_core.classad import ERROR, Expr, to_text
from scheduler_core.classad.functions.registry import BUILTINS
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.lint.expression import LintedExpr, TextEdit, evaluate, replacing
from scheduler_core.diagnosis.lint.known_attributes import near_miss

_TAKE_A_PATTERN = ("regexp", "regexps", "replace", "replaceall", "regexpmember")
_LOOKS_LIKE_A_PATTERN = re.compile(r"^\^|\$$|\.[*+]|\\d|\[.+\]|\|")


def call_faults(subject: LintedExpr) -> Iterator[Finding]:
    for node in subject.nodes:
        if isinstance(node, tree.Call):
            check = _arguments if node.name.lower() in BUILTINS else _unknown
            if finding := check(subject, node):
                yield finding


def function_meant(name: str) -> str | None:
    """What to write for a function that does not exist."""
    if name.lower() == "isdefined":
        return "!isUndefined"  # the near miss alone would invert it
    return near_miss(name, (known.name for known in BUILTINS.values()))


def _unknown(subject: LintedExpr, call: tree.Call) -> Finding:
    meant = function_meant(call.name)
    problem = f"there is no function {call.name}, so the call is always an error"
    if meant is None:
        advice = "Use one of the ClassAd language's functions"
        return subject.finding("unknown-function", Severity.ERROR, call, problem, advice)
    fix = subject.rewrite(call, TextEdit(call.start, call.start + len(call.name), meant))
    problem += f"; {meant} is probably meant"
    return subject.finding("unknown-function", Severity.ERROR, call, problem, fix)


def _arguments(subject: LintedExpr, call: tree.Call) -> Finding | None:
    known, count = BUILTINS[call.name.lower()], len(call.arguments)
    if not known.fewest_arguments <= count <= known.most_arguments:
        wanted = " to ".join(map(str, sorted({known.fewest_arguments, known.most_arguments})))
        wanted += " argument" if wanted == "1" else " arguments"
        problem = f"{known.name} takes {wanted} and gets {count}, so the call is always an error"
        advice = f"Give {known.name} {wanted}"
        return subject.finding("argument-count", Severity.ERROR, call, problem, advice)
    if count < 2:
        return None
    first, second = call.arguments[:2]
    pattern = subject.constant(first) if call.name.lower() in _TAKE_A_PATTERN else None
    if isinstance(pattern, str) and evaluate(Expr(f'regexp({to_text(pattern)}, "")')) is ERROR:
        problem = f"{subject.quote(first)} is not a regular expression that HTCondor can compile"
        advice = "Correct the pattern: any text is .* and a bracket or a star itself needs a \\"
        return subject.finding("bad-pattern", Severity.ERROR, call, problem, advice)
    if first_argument := _belongs_first(subject, call):
        problem = f"{known.name} takes {first_argument} first, and here it comes second"
        swap = replacing(first, subject.text(second)), replacing(second, subject.text(first))
        fix = subject.rewrite(call, *swap)
        return subject.finding("argument-order", Severity.WARNING, call, problem, fix)
    return None


def _belongs_first(subject: LintedExpr, call: tree.Call) -> str:
    name, nodes = call.name.lower(), call.arguments[:2]
    first, second = map(subject.constant, nodes)
    if name == "regexp" and first is None and isinstance(second, str):
        return "the pattern" if _LOOKS_LIKE_A_PATTERN.search(second) else ""
    if name in ("stringlistmember", "stringlistimember") and len(call.arguments) == 2:
        return "the item" if isinstance(first, str) and "," in first else ""
    is_member = name in ("member", "identicalmember")
    return "the item" if is_member and isinstance(nodes[0], tree.ListOf) else ""
