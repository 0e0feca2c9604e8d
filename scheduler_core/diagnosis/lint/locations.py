"""Findings tied to the lines of a file."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.lint.checks.precedence import MACRO
from scheduler_core.files.macros.expand import Expanded
from scheduler_core.files.macros.lines import FileError, Place, excerpt, read_text, statement_lines

NOT_READ = Rule("not-read", Severity.INFO, "Part of the file was skipped.")
TRAILING_COMMENT = Rule("trailing-comment", Severity.WARNING, "The comment is part of the value.")
_ASSIGNMENT = re.compile(r"(\+?[\w.]+)\s*=\s*(.*)", re.DOTALL)
_COMMENT = re.compile(r"""(?>(?:[^"'#]|"[^"]*"|'[^']*')*)(?<=\s)(#\s.*)""")


def placed(finding: Finding, place: Place, name: str = "") -> Finding:
    subjects = (name,) if name else ()
    return replace(finding, file=place.file, line=place.line or 1, subjects=subjects)


def reported(error: FileError, rule: Rule, advice: str) -> Finding:
    """The error or note of a file reader, as a finding."""
    headline = error.problem if error.problem.endswith((".", "?", "!")) else error.problem + "."
    return placed(Finding(rule=rule, headline=headline, fix=Fix(advice)), error.place)


def not_read(note: FileError) -> Finding:
    return reported(note, NOT_READ, "Check that part by other means")


class Assignments:
    """The `name = value` lines of files as they were typed, before any macro was expanded."""

    def __init__(self) -> None:
        self._by_line = cache(_read_assignments)

    def typed(self, place: Place) -> str:
        return self._by_line(place.file).get(place.line, ("", ""))[1]

    def locate(self, finding: Finding, setting: Expanded, place: Place) -> Finding:
        """Place a finding at the line where its clause was typed, which may be that of a macro."""
        clause = finding.clauses[0] if finding.clauses else ""
        names, pending = set(), MACRO.findall(self.typed(place))
        while pending and clause not in self.typed(place):
            name = pending.pop().lower()
            lines = () if name in names else reversed(self._by_line(place.file).items())
            names.add(name)
            for number, (defined, typed) in lines:
                if defined.lower() == name:
                    if clause in typed:
                        return placed(finding, Place(place.file, number), setting.name)
                    pending += MACRO.findall(typed)
        return placed(finding, place, setting.name)


def _read_assignments(file: str) -> dict[int, tuple[str, str]]:
    try:
        lines = list(statement_lines(read_text(Path(file)), file))
    except FileError:
        return {}
    found = ((line.place.line, _ASSIGNMENT.fullmatch(line.text)) for line in lines)
    return {number: (match[1], match[2]) for number, match in found if match}


def trailing_comments(settings: Iterable[Expanded], faulty: Container[object]) -> Iterator[Finding]:
    """The comments that are read as part of a value, except on lines that are `faulty` already."""
    for name, raw, _, place, _ in settings:
        comment = None if "\n" in raw or place in faulty else _COMMENT.fullmatch(raw)
        if place and comment:
            problem = f"In {name}, {excerpt(comment[1])} is part of the value, not a comment"
            advice = "Move the comment to a line of its own"
            yield reported(FileError(place, problem), TRAILING_COMMENT, advice)
