"""Text that does not parse, refers to itself, or evaluates to an error."""

from collections.abc import Iterator

from scheduler_core.classad import ERROR, Trace, to_text
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure, Edits
from scheduler_core.diagnosis.analysis.debug_tree import error_origin
from scheduler_core.diagnosis.analysis.failed_subexpressions import called
from scheduler_core.diagnosis.idle.mistakes.mistake import Mistake, within
from scheduler_core.diagnosis.lint.checks.calls import function_meant
from scheduler_core.diagnosis.wording import abbreviate, join_names


def unparsable(scene: ClauseFailure) -> Iterator[Mistake]:
    if problem := scene.clause.expr.problem:
        name = scene.clause.path[-1]
        yield Mistake("syntax", f"{name} does not parse: {problem.problem}", (name,))
    for step, _ in scene.steps:
        if step.definition and (problem := step.definition.expr.problem):
            name = step.definition.name
            yield Mistake("syntax", f"{name} does not parse: {problem.problem}", (name,))
        if step.closes_cycle:
            yield Mistake(
                "cycle", f"{step.text} refers to itself, so it is undefined", (step.text,)
            )


def other_errors(scene: ClauseFailure) -> Iterator[Mistake]:
    for step, _ in scene.steps:
        is_origin = step.value is ERROR and not any(each.value is ERROR for each in step.children)
        if is_origin and (origin := error_origin(step)):
            yield _error(scene, step, origin)


def _error(scene: ClauseFailure, step: Trace, origin: str) -> Mistake:
    edits: Edits = ()
    if origin.startswith("there is no") and (right := function_meant(called(step))):
        origin += f", though there is {right}"
        edits = scene.rewrite(step, right + step.text[len(called(step)) :])
    values = join_names(
        f"{abbreviate(child.text, 24)} is {abbreviate(to_text(child.value), 24)}"
        for child in step.children
        if child.definition
    )
    summary = f"{abbreviate(step.text, 60)} in {within(scene, step)} is an error: {origin}"
    summary += f" ({values})" if values else ""
    return Mistake("error", summary, (), edits, "the function's right name")
