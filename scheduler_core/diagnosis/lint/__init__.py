"""The one detector of mistakes, in ads, submit files and condor_config files.

The checks are in `checks`, which says how to add one. A pool is optional evidence to them.
"""

import os
from pathlib import Path

from scheduler_core.diagnosis.findings import Finding
from scheduler_core.diagnosis.lint.checks.syntax import SYNTAX
from scheduler_core.diagnosis.lint.config_file import lint_config_file
from scheduler_core.diagnosis.lint.locations import reported
from scheduler_core.diagnosis.lint.submit_file import lint_submit_file
from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.submit.inspection import is_submit_file


def lint_file(path: str | os.PathLike[str]) -> list[Finding]:
    """The findings for a submit or condor_config file, in the order of its lines.

    Raises FileError if the file cannot be read as text. Bad syntax in it is a finding.
    """
    path = Path(path)
    lint = lint_submit_file if is_submit_file(path) else lint_config_file
    # Several queue statements, or several settings, may share one faulty line.
    findings: dict[object, Finding] = {}
    try:
        for finding in lint(path):
            key = (finding.rule, finding.file, finding.line, finding.clauses or finding.headline)
            findings.setdefault(key, finding)
    except FileError as error:
        findings[error] = reported(error, SYNTAX, "Correct this line")
    return sorted(findings.values(), key=lambda finding: (finding.file or "", finding.line or 0))
