"""What a diagnosis gives: rules, verdicts, causes, findings and fixes."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import ClassVar, Self, cast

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


@dataclass(frozen=True, eq=False, repr=False)
class Rule(str):
    """A kind of cause or finding, declared once, as a constant beside the code that raises it.

    Like a member of a StrEnum, a rule is its id wherever text is wanted, as in JSON.
    """

    id: str
    severity: Severity
    #: The last cell of the rule's row in the docs, which a test holds to this text.
    doc: str
    _: KW_ONLY
    #: The attributes of an idle job that the rule reads by name. Jobs that differ in any of them
    #: never share an answer. Those that an expression refers to need not be listed.
    reads: tuple[str, ...] = ()
    #: The console header's words for a fault of the pool itself, after a rank: 1 is the gravest.
    alarm: tuple[int, str] | None = None

    declared: ClassVar[list["Rule"]] = []

    def __new__(cls, id: str, *_: object, **__: object) -> Self:
        return super().__new__(cls, id)

    def __post_init__(self) -> None:
        self.declared.append(self)


_OF_THE_RULE = cast(Severity, None)


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    """One result of `lint` or `doctor`."""

    rule: Rule | str
    #: Given only where the case is graver or milder than its rule.
    severity: Severity = _OF_THE_RULE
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
        if not self.severity and isinstance(self.rule, Rule):
            object.__setattr__(self, "severity", self.rule.severity)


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
    rule: Rule | str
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
