"""Why a machine is draining, who asked, and when."""

import re
from typing import NamedTuple

from scheduler_core.model.units import duration

#: A DrainReason that begins so makes a startd with `KEEP_JOBS_LINE` wait for its jobs.
KEEP = "keep:"
#: The reason that a cancel leaves on a peaceful shutdown, which goes on.
CANCELLED = "cancelled; it returns after its last job"
# HTCondor has no attribute for who asked. With no reason given, condor_drain writes "by USER".
_TEXT = re.compile(rf"(?:{KEEP})?\s*(?:by (\S+)|(.*?)\s*(?:\(by (\S+)\))?)", re.DOTALL)


class DrainNote(NamedTuple):
    reason: str = ""
    who: str = ""
    #: Unix time.
    since: int | None = None

    @classmethod
    def parse(cls, text: str, since: int | None) -> "DrainNote":
        found = _TEXT.fullmatch(text)
        assert found
        return cls(found[2] or "", found[1] or found[3] or "", since)

    @property
    def text(self) -> str:
        """The reason and who asked, as one DrainReason."""
        if not self.who:
            return self.reason
        return f"{self.reason} (by {self.who})" if self.reason else f"by {self.who}"

    @property
    def is_defrag(self) -> bool:
        """condor_defrag's drain ends by itself, and the machine then takes jobs again."""
        return self.reason.partition(" ")[0] == "Defrag" and not self.who

    def describe(self, now: float) -> str:
        """Such as "new kernel (by alice, 5 min ago)"."""
        age = f"{duration(max(0, now - self.since))} ago" if self.since else ""
        asked = ", ".join(filter(None, (self.who and f"by {self.who}", age)))
        if not asked:
            return self.reason or "no reason given"
        return f"{self.reason} ({asked})" if self.reason else f"asked {asked}"
