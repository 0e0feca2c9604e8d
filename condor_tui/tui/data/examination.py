"""The doctor's last round, which the header, the Overview and the Doctor pane all show."""

from collections.abc import Sequence
from typing import NamedTuple

from condor_tui.common.styled_text import Span
from condor_tui.tui.data.table.table_data import Row
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.health.unread_feeds import is_anything_unreachable

_SIGNS = {
    Severity.ERROR: ("✗", "bad"),
    Severity.WARNING: ("!", "warning"),
    Severity.INFO: ("i", "muted"),
}


class Examination(NamedTuple):
    #: The costliest first.
    rows: Sequence[Row[Finding]] = ()
    #: Why the pool was not examined; empty if it was.
    obstacle: str = "Examining the pool…"
    #: When the round began, by the monotonic clock.
    time: float = 0

    @property
    def problems(self) -> list[Finding]:
        return [row.item for row in self.rows if row.item.severity is not Severity.INFO]

    @property
    def problem_count(self) -> int | None:
        """None where none was found, but not all could be read."""
        is_unsure = self.obstacle or is_anything_unreachable([row.item for row in self.rows])
        return len(self.problems) or (None if is_unsure else 0)

    @property
    def alarm(self) -> str:
        """The header's words for the gravest fault of the pool itself."""
        return min(filter(None, (each.rule.alarm for each in self.problems)), default=(0, ""))[1]


def finding_line(finding: Finding, _: float = 0) -> list[Span]:
    sign, role = _SIGNS[finding.severity]
    return [(f"{sign} ", role), (finding.headline, "muted" if role == "muted" else "")]
