"""What could not be read. With any of it, the lack of other findings says nothing."""

from collections.abc import Iterable, Iterator

from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.model import Snapshot

UNREACHABLE = "unreachable"


def unread(snapshot: Snapshot) -> Iterator[Finding]:
    for feed in snapshot.failures:
        yield Finding(
            rule=UNREACHABLE,
            severity=Severity.INFO if feed.is_only_old else Severity.ERROR,
            headline=f"{feed.name}: {feed.problem}",
            subjects=(feed.name,),
        )
    for warning in dict.fromkeys(snapshot.warnings):
        yield Finding(rule="incomplete", severity=Severity.WARNING, headline=warning)


def is_anything_unreachable(findings: Iterable[Finding]) -> bool:
    return any(finding.rule == UNREACHABLE for finding in findings)
