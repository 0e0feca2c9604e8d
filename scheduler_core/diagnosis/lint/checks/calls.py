"""Calls that give an error, or whose arguments are of the wrong kind or in the wrong order."""

import re

from scheduler_core.classad import ERROR, Expr, to_text
from scheduler_core.classad.functions.registry import BUILTINS
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.debug_tree import error_origin
from scheduler_core.diagnosis.analysis.failed_subexpressions import called
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.checks import check, pool_check
from scheduler_core.diagnosis.lint.checks.values import WRONG_TYPE
from scheduler_core.diagnosis.lint.evidence import PoolEvidence, Symptom
from scheduler_core.diagnosis.lint.expression import LintedExpr, evaluate
from scheduler_core.diagnosis.lint.known_attributes import near_miss
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes, TextEdit, replacing
from scheduler_core.diagnosis.wording import abbreviate, join_names

UNKNOWN_FUNCTION = Rule("unknown-function", Severity.ERROR, "There is no such function.")
ARGUMENT_COUNT = Rule("argument-count", Severity.ERROR, "The call has too few or too many.")
BAD_PATTERN = Rule("bad-pattern", Severity.ERROR, "The pattern does not compile.")
ARGUMENT_ORDER = Rule("argument-order", Severity.WARNING, "The pattern or the item comes first.")
SWAPPED = Rule("swapped-arguments", Severity.ERROR, "The call holds the other way round.")
GIVES_ERROR = Rule("error", Severity.ERROR, "Part of the clause evaluates to `error`.")
_TAKE_A_PATTERN = ("regexp", "regexps", "replace", "replaceall", "regexpmember")
_TAKE_A_STRING_LIST = ("stringlistmember", "stringlistimember")
_PATTERN_SYNTAX = re.compile(r"^\^|\$$|\.[*+]|\\d|\[.+\]|\|")


@pool_check(Symptom.ANY_STEP)
def other_kind_of_list(pool: PoolEvidence) -> Mistakes:
    name = called(pool.step)
    for item, items in pool.operands if name else ():
        if name == "member" and isinstance(items.value, str):
            kinds, meant = "a string, not a list", "stringListIMember"
        elif name in _TAKE_A_STRING_LIST and isinstance(items.value, tuple):
            kinds, meant = "a list, not a string", "member"
        else:
            continue
        problem = f"{abbreviate(items.text, 40)} is {kinds}: use {meant}"
        yield from pool.if_mended(WRONG_TYPE, f"{meant}({item.text}, {items.text})", problem)


@check(Symptom.ANY_STEP)
def faulty_call(linted: LintedExpr) -> Mistakes:
    for call in linted.nodes:
        if isinstance(call, tree.Call):
            # In a pool, a call that can only give an error shows as one: see `error_value`.
            error = None if linted.evidence else _always_an_error(linted, call)
            yield from [error] if error else _swapped_arguments(linted, call)


def _always_an_error(linted: LintedExpr, call: tree.Call) -> Mistake | None:
    known, count = BUILTINS.get(call.name.lower()), len(call.arguments)
    if known is None:
        problem = f"there is no function {call.name}, so the call is always an error"
        fix: str | list[TextEdit] = "Use one of the ClassAd language's functions"
        if meant := _function_meant(call.name):
            problem += f"; {meant} is probably meant"
            fix = [TextEdit(call.start, call.start + len(call.name), meant)]
        return linted.mistake(UNKNOWN_FUNCTION, call, problem, fix)
    if not known.fewest_arguments <= count <= known.most_arguments:
        wanted = " to ".join(map(str, sorted({known.fewest_arguments, known.most_arguments})))
        wanted += " argument" if wanted == "1" else " arguments"
        problem = f"{known.name} takes {wanted} and gets {count}, so the call is always an error"
        return linted.mistake(ARGUMENT_COUNT, call, problem, f"Give {known.name} {wanted}")
    pattern = linted.constant(call.arguments[0]) if call.name.lower() in _TAKE_A_PATTERN else None
    if isinstance(pattern, str) and evaluate(Expr(f'regexp({to_text(pattern)}, "")')) is ERROR:
        quoted = linted.quote(call.arguments[0])
        problem = f"{quoted} is not a regular expression that HTCondor can compile"
        advice = "Correct the pattern: any text is .* and a bracket or a star itself needs a \\"
        return linted.mistake(BAD_PATTERN, call, problem, advice)
    return None


def _function_meant(name: str) -> str | None:
    """What to write for a function that does not exist."""
    if name.lower() == "isdefined":
        return "!isUndefined"  # the near miss alone would invert it
    return near_miss(name, (known.name for known in BUILTINS.values()))


def _swapped_arguments(linted: LintedExpr, call: tree.Call) -> Mistakes:
    name = call.name.lower()
    lead = "the pattern" if name == "regexp" else "the item"
    if pool := linted.evidence:
        for one, other in pool.operands:
            # regexp("gpu-a100", Kind) is as meant, though the other way round it holds for "gpu".
            is_others = one.definition and one.definition.in_target != pool.step.in_target
            if name in (*_TAKE_A_STRING_LIST, "member") or (name == "regexp" and is_others):
                problem = f"the arguments are swapped: {lead} comes first"
                meant = f"{call.name}({other.text}, {one.text})"
                yield from pool.if_mended(SWAPPED, meant, problem)
    elif len(call.arguments) > 1 and _looks_swapped(linted, call):
        first, second = call.arguments[:2]
        problem = f"{BUILTINS[name].name} takes {lead} first, and here it comes second"
        swap = [replacing(first, linted.text(second)), replacing(second, linted.text(first))]
        yield linted.mistake(ARGUMENT_ORDER, call, problem, swap)


def _looks_swapped(linted: LintedExpr, call: tree.Call) -> bool:
    name, (first, second) = call.name.lower(), map(linted.constant, call.arguments[:2])
    if name == "regexp":
        return first is None and isinstance(second, str) and bool(_PATTERN_SYNTAX.search(second))
    if name in _TAKE_A_STRING_LIST:
        return len(call.arguments) == 2 and isinstance(first, str) and "," in first
    return name in ("member", "identicalmember") and isinstance(call.arguments[0], tree.ListOf)


@pool_check(Symptom.ERROR_VALUE)
def error_value(pool: PoolEvidence) -> Mistakes:
    step, name = pool.step, called(pool.step)
    if any(each.value is ERROR for each in step.children) or not (origin := error_origin(step)):
        return
    meant = _function_meant(name) if name and name not in BUILTINS else None
    edits = pool.failure.rewrite(step, meant + step.text[len(name) :]) if meant else ()
    values = join_names(
        f"{abbreviate(child.text, 24)} is {abbreviate(to_text(child.value), 24)}"
        for child in step.children
        if child.definition
    )
    problem = f"{abbreviate(step.text, 60)} in {pool.attribute} is an error: {origin}"
    problem += (f", though there is {meant}" if meant else "") + (f" ({values})" if values else "")
    yield Mistake(GIVES_ERROR, problem, (), edits, "the function's right name")
