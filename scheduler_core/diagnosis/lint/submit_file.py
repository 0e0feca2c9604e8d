"""Lint for a submit file."""

import re
from collections.abc import Iterator
from pathlib import Path

from scheduler_core.classad import Expr, to_expr
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.diagnosis.lint.ads import JOB_ROLES, check_job_policy, long_lease
from scheduler_core.diagnosis.lint.checks.cron import schedule_faults
from scheduler_core.diagnosis.lint.checks.quoting import unquoted_value
from scheduler_core.diagnosis.lint.checks.units import IMPOSSIBLE_MEMORY
from scheduler_core.diagnosis.lint.detector import check_expressions, distinct, subjects_of
from scheduler_core.diagnosis.lint.expression import Role
from scheduler_core.diagnosis.lint.locations import (
    Assignments,
    placed,
    reported,
    spliced_macro,
    trailing_comments,
)
from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.submit import inspect_submit
from scheduler_core.files.submit.inspection import QueueStatement
from scheduler_core.matching import Side
from scheduler_core.model.units import KB, MB, size

# A number with no unit, in these ranges, was hardly meant in the unit that HTCondor takes it in.
_BARE_SIZES = (
    ("RequestMemory", range(1, 33), MB, "GB", Severity.WARNING),
    ("RequestMemory", range(2_000_000, IMPOSSIBLE_MEMORY), MB, "KB", Severity.WARNING),
    ("RequestDisk", range(1, 100), KB, "GB", Severity.WARNING),
    ("RequestDisk", range(100, 10_240), KB, "MB", Severity.WARNING),
    ("RequestDisk", range(10_241, 100_000), KB, "MB", Severity.INFO),
)
_WAS_SKIPPED = re.compile(r"(?:not|were) (?:read|run)")


def lint_submit_file(path: Path) -> Iterator[Finding]:
    typed: dict[str, Assignments] = {}
    for statement in inspect_submit(path):
        for problem in statement.problems:
            advice = "Correct this line: condor_submit refuses it"
            yield reported(problem, "refused", Severity.ERROR, advice)
        yield from map(_warning, statement.warnings)
        refused = {problem.place for problem in statement.problems}
        yield from trailing_comments(
            s for s in statement.settings.values() if s.place not in refused
        )
        yield from _job_findings(statement, typed)


def _warning(warning: FileError) -> Finding:
    if _WAS_SKIPPED.search(warning.problem):
        return reported(warning, "not-read", Severity.INFO, "Check that part by other means")
    return reported(warning, "submit-key", Severity.WARNING, "Correct this line, or remove it")


def _job_findings(statement: QueueStatement, typed: dict[str, Assignments]) -> Iterator[Finding]:
    ad, origins = statement.ad, statement.origins
    # Fixes are for the author's own text, not for what condor_submit adds to it.
    own = statement.settings.get("my.requirements") or statement.settings.get("requirements")
    own_expr = Expr(old_to_new(own.text)) if own else to_expr(True)
    ad = ad.updated({"Requirements": True if own_expr.problem else own_expr})
    origins = origins | ({"requirements": own} if own else {})
    custom = [key[3:] for key in statement.settings if key.startswith("my.")]
    roles = JOB_ROLES | {
        name: Role(Side.JOB) for name in map(ad.spelling, custom) if name not in JOB_ROLES
    }
    labels = {key: origin.name for key, origin in origins.items()}
    subjects, findings = subjects_of(ad, roles, labels)
    findings += check_expressions(subjects.values())
    findings += check_job_policy(subjects, {}, Severity.WARNING)
    findings += [*long_lease(ad, {}), *schedule_faults(ad), *_bare_sizes(statement)]
    for key, subject in subjects.items():
        if (origin := origins.get(key)) and origin.place:
            lines = typed.setdefault(origin.place.file, Assignments(origin.place.file))
            findings += spliced_macro(subject, lines.typed(origin.place))
            findings += unquoted_value(subject) if key in custom else ()
    for finding in distinct(findings):
        origin = origins.get(finding.attributes[-1].lower())
        if origin and origin.place:
            lines = typed.setdefault(origin.place.file, Assignments(origin.place.file))
            yield lines.locate(finding, origin, origin.place)
        else:
            yield placed(finding, statement.place)


def _bare_sizes(statement: QueueStatement) -> Iterator[Finding]:
    for attribute, numbers, unit, meant, severity in _BARE_SIZES:
        origin = statement.origins.get(attribute.lower())
        number = statement.ad.integer(attribute)
        # A macro may stand for an item that was not at hand.
        if origin and origin.raw.strip() == str(number) and number in numbers:
            yield Finding(
                rule="units",
                severity=severity,
                headline=f"{origin.name} = {number} has no unit, so it counts "
                f"{'MB' if unit == MB else 'KB'} and asks for {size(number * unit)}.",
                fix=Fix(f"Give the unit, such as {origin.name} = {number} {meant}"),
                attributes=(attribute,),
            )
