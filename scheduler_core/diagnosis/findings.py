"""What a diagnosis gives: verdicts, causes, findings and fixes."""

from dataclasses import dataclass
from enum import StrEnum

from scheduler_core.classad import Expr
from scheduler_core.matching import Side

MAX_HEADLINE = 200


def shortened(text: str, limit: int) -> str:
    """`text` on one line of at most `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


@dataclass(frozen=True, slots=True)
class Fix:
    """Edits to the subject, then actions on it. With neither, it is advice for a person."""

    summary: str
    edits: tuple[tuple[str, Expr], ...] = ()
    #: Names of `Ability`, such as "release".
    actions: tuple[str, ...] = ()

    @property
    def is_advice(self) -> bool:
        return not (self.edits or self.actions)

    @property
    def label(self) -> str:
        return "Advice" if self.is_advice else "Fix"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    """One result of `lint` or `doctor`."""

    rule: str
    severity: Severity
    headline: str
    #: Job ids, slot or machine names, or the settings of a file.
    subjects: tuple[str, ...] = ()
    fix: Fix | None = None
    attributes: tuple[str, ...] = ()
    clauses: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None
    #: What the problem costs, for ranking.
    jobs: int = 0
    cores: float = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "headline", shortened(self.headline, MAX_HEADLINE))


class Verdict(StrEnum):
    READY = "ready"
    WAITING = "waiting"
    SCHEDULED = "scheduled"
    NEVER = "never"
    HELD = "held"
    RUNNING = "running"
    DONE = "done"
    SUSPECT = "suspect"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True, slots=True)
class Evidence:
    """Where the debugger shows a cause."""

    expr: Expr
    side: Side
    #: The name of the slot to evaluate against.
    slot: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Cause:
    #: The kind of cause, such as "misspelt-attribute".
    rule: str
    #: The cause in a phrase, for a headline.
    summary: str
    #: At most two sentences more.
    detail: str = ""
    attributes: tuple[str, ...] = ()
    clauses: tuple[str, ...] = ()
    fix: Fix | None = None
    evidence: Evidence | None = None

    @property
    def explanation(self) -> str:
        summary = self.summary.rstrip(".")
        # A name or a call keeps its spelling.
        is_word = summary.partition(" ")[0].rstrip(",:").isalpha()
        return f"{summary[0].upper() + summary[1:] if is_word else summary}. {self.detail}".strip()


@dataclass(frozen=True, kw_only=True, slots=True)
class Diagnosis:
    subject: str
    verdict: Verdict
    #: At least one, the most important first.
    causes: tuple[Cause, ...]
    #: For a job, the names of the slots that match it; for a slot, the ids of the idle jobs.
    matching: tuple[str, ...] = ()

    @property
    def headline(self) -> str:
        lead = f"{self.verdict.capitalize()}: {self.causes[0].summary.rstrip('.')}."
        return shortened(lead, MAX_HEADLINE)

    @property
    def fix(self) -> Fix | None:
        """The first fix that we can apply ourselves."""
        fixes = (cause.fix for cause in self.causes)
        return next((fix for fix in fixes if fix and not fix.is_advice), None)
