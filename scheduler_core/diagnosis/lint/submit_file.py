"""Lint for a submit file."""

from collections.abc import Iterator
from pathlib import Path

from scheduler_core.classad import Expr, to_expr
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint import locations
from scheduler_core.diagnosis.lint.ads import check_job_settings
from scheduler_core.diagnosis.lint.checks.job_policy import check_job_policy
from scheduler_core.diagnosis.lint.checks.precedence import spliced_macro
from scheduler_core.diagnosis.lint.checks.quoting import unquoted_value
from scheduler_core.diagnosis.lint.checks.units import size_without_unit
from scheduler_core.diagnosis.lint.detector import check_expressions, distinct, parse_attributes
from scheduler_core.diagnosis.lint.expression import JOB_ROLES, Role
from scheduler_core.files.macros.lines import NotRead
from scheduler_core.files.submit.inspection import QueueStatement, inspect_submit
from scheduler_core.matching.match import Side

# `why` has a rule of the same id, for a slot that refuses a job. Both ids are in released JSON.
REFUSED = Rule("refused", Severity.ERROR, "`condor_submit` would refuse this line.")
SUBMIT_KEY = Rule("submit-key", Severity.WARNING, "A key is misspelt, unused or overridden.")


def lint_submit_file(path: Path) -> Iterator[Finding]:
    lines = locations.Assignments()
    for statement in inspect_submit(path):
        for problem in statement.problems:
            advice = "Correct this line: condor_submit refuses it"
            yield locations.reported(problem, REFUSED, advice)
        for warning in statement.warnings:
            if isinstance(warning, NotRead):
                yield locations.not_read(warning)
            else:
                yield locations.reported(warning, SUBMIT_KEY, "Correct this line, or remove it")
        refused = {problem.place for problem in statement.problems}
        yield from locations.trailing_comments(statement.settings.values(), refused)
        yield from _job_findings(statement, lines)


def _job_findings(statement: QueueStatement, lines: locations.Assignments) -> Iterator[Finding]:
    ad, origins = statement.ad, statement.origins
    # Fixes are for the author's own text, not for what condor_submit adds to it.
    own = statement.settings.get("my.requirements") or statement.settings.get("requirements")
    own_expr = Expr(old_to_new(own.text)) if own else to_expr(True)
    ad = ad.updated({"Requirements": True if own_expr.problem else own_expr})
    origins = origins | ({"requirements": own} if own else {})
    custom = [key[3:] for key in statement.settings if key.startswith("my.")]
    others = (name for name in map(ad.spelling, custom) if name not in JOB_ROLES)
    roles = JOB_ROLES | dict.fromkeys(others, Role(Side.JOB))
    labels = {key: origin.name for key, origin in origins.items()}
    parsed, mistakes = parse_attributes(ad, roles, labels)
    mistakes += check_expressions(parsed.values())
    mistakes += check_job_policy(parsed, {}, Severity.WARNING)
    mistakes += [*check_job_settings(ad, {}), *size_without_unit(statement)]
    for key, linted in parsed.items():
        if (origin := origins.get(key)) and origin.place:
            mistakes += spliced_macro(linted, lines.typed(origin.place))
            mistakes += unquoted_value(linted) if key in custom else ()
    for finding in (each.finding for each in distinct(mistakes)):
        origin = origins.get(finding.attributes[-1].lower())
        if origin and origin.place:
            yield lines.locate(finding, origin, origin.place)
        else:
            yield locations.placed(finding, statement.place)
