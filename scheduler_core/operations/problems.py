"""Following the doctor's findings from one round to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.health.unread_feeds import UNREACHABLE
from scheduler_core.model import Snapshot
from scheduler_core.model.daemon_ads import is_refilling

_SUBJECTS_KEPT = 200


@dataclass(kw_only=True)
class Problem:
    """Its fields are stored, in the watchdog's state and in recordings."""

    rule: str
    severity: str
    headline: str
    subjects: list[str]
    since: float


class ProblemChanges(NamedTuple):
    current: list[Problem]
    appeared: list[Problem]
    cleared: list[Problem]


def compare_problems(
    known: Sequence[Problem], findings: Sequence[Finding], snapshot: Snapshot
) -> ProblemChanges:
    """Match findings to known problems. One lasts while a finding of its rule shares a subject."""
    changes, unmatched = ProblemChanges([], [], []), list(known)
    for finding in findings:
        if finding.severity is Severity.INFO:
            continue
        problem = Problem(
            rule=finding.rule,
            severity=finding.severity.value,
            headline=finding.headline,
            subjects=list(finding.subjects[:_SUBJECTS_KEPT]),
            since=snapshot.now,
        )
        if earlier := _same_as(finding, unmatched):
            unmatched.remove(earlier)
            changes.current.append(replace(problem, since=earlier.since))
        else:
            changes.current.append(problem)
            changes.appeared.append(problem)
    for problem in unmatched:
        (changes.current if _is_hidden(problem, snapshot) else changes.cleared).append(problem)
    return changes


def _same_as(finding: Finding, problems: Sequence[Problem]) -> Problem | None:
    subjects = set(finding.subjects)
    for problem in problems:
        is_shared = not subjects.isdisjoint(problem.subjects) or not (subjects or problem.subjects)
        if problem.rule == finding.rule and is_shared:
            return problem
    return None


def _is_hidden(problem: Problem, snapshot: Snapshot) -> bool:
    """Whether the problem's source did not answer in full, in which case it has not cleared."""
    if problem.rule == UNREACHABLE:
        return False
    return is_refilling(snapshot.daemons, problem.since, snapshot.now) or any(
        not feed.schedd or any(each.startswith(f"{feed.schedd}#") for each in problem.subjects)
        for feed in snapshot.failures
    )
