"""What could not be read. With any of it, the lack of other findings says nothing."""

from collections.abc import Iterable, Iterator

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.model import Snapshot

UNREACHABLE = Rule(
    "unreachable", Severity.ERROR, "A schedd, the collector or the negotiator does not answer."
)
INCOMPLETE = Rule("incomplete", Severity.WARNING, "Data was read only in part.")


def unread(snapshot: Snapshot) -> Iterator[Finding]:
    for feed in snapshot.failures:
        severity = Severity.INFO if feed.is_only_old else Severity.ERROR
        headline = f"{feed.name}: {feed.problem}"
        yield Finding(UNREACHABLE, headline, severity=severity, subjects=(feed.name,))
    for warning in dict.fromkeys(snapshot.warnings):
        yield Finding(INCOMPLETE, warning)


def is_anything_unreachable(findings: Iterable[Finding]) -> bool:
    return any(finding.rule is UNREACHABLE for finding in findings)
