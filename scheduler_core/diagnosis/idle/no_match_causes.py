"""The ways in which clauses leave a job no slot, each put into words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.clauses import Clause
from scheduler_core.diagnosis.findings import Cause, Rule, Severity
from scheduler_core.diagnosis.idle.clause_wording import facts, in_words, worked_out
from scheduler_core.diagnosis.lint.detector import find_mistake
from scheduler_core.diagnosis.lint.mistake import Mistake
from scheduler_core.diagnosis.wording import (
    ROOM,
    abbreviate,
    agreeing,
    fit_headline,
    join_names,
    slots_phrase,
    spread,
)
from scheduler_core.matching.match import Side

UNMET_REQUIREMENT = Rule("unmet-requirement", Severity.ERROR, "A clause of the job's is false.")
REFUSED = Rule("refused", Severity.ERROR, "A clause of the slots' is false.")
CONTRADICTION = Rule("contradiction", Severity.ERROR, "No value could satisfy two of its clauses.")
CONFLICT = Rule("conflict", Severity.ERROR, "No slot satisfies some of its clauses together.")
WINDOWS_APART = Rule("windows-apart", Severity.ERROR, "Its time windows never overlap.")

_ADDED_BY_SUBMIT = ("arch", "opsys")
_ARCH_NOTE = (
    "condor_submit adds the submit host's Arch and OpSys unless the requirements name them."
)
#: What lies behind a clause that condor_submit wrote, by the slot attribute that it reads.
_BACKGROUND = {
    "filesystemdomain": (
        "Without file transfer a job runs only in its own FileSystemDomain: submit it with "
        "should_transfer_files = YES, or set one FILESYSTEM_DOMAIN where files are shared."
    ),
    "hasfiletransferpluginmethods": "A URL among its files needs a transfer plugin on the machine.",
}


@dataclass(frozen=True)
class Fault:
    cause: Cause
    #: The clauses to try mending, each on the slots that the others leave; the likeliest first.
    failures: tuple[ClauseFailure, ...]
    mistake: Mistake | None = None


def unmet(failure: ClauseFailure, closest: ClauseFailure) -> Fault:
    """A clause of the job's that no slot meets."""
    mistake = find_mistake(failure)
    notes = [note for key, note in _BACKGROUND.items() if key in failure.focus.names[Side.SLOT]]
    summary = mistake.summary if mistake else in_words(failure)
    return Fault(_cause(failure, mistake, summary, "".join(notes[:1])), (closest,), mistake)


def refusal(
    failure: ClauseFailure,
    among: int,
    limits: Sequence[ClauseFailure] = (),
    others: Sequence[ClauseFailure] = (),
) -> Fault:
    """A clause of the slots'. The job's `limits`, and `others` of the slots', take the rest."""
    mistake, rest, count = find_mistake(failure), [*limits, *others], failure.slots.bit_count()
    if not rest:
        has = f"{slots_phrase(count)} {agreeing(count, 'has', 'have')}"
        whose = "" if failure.slots == among else has
        summary = mistake.summary if mistake else in_words(failure, whose)
        return Fault(_cause(failure, mistake, summary), (failure,), mistake)
    if len(limits) == 1 and not others:
        limit = abbreviate(limits[0].clause.expr, 44)
        lead, tail = f"{limit} leaves only {failure.where}, where ", ""
    else:
        names = _distinct(name for each in rest for name in each.focus.everything or ["START"])
        lead, tail = f"on {failure.where}, ", f"; the other slots fail on {join_names(names, 4)}"
    there = mistake.summary if mistake else in_words(failure, room=ROOM - len(lead + tail))
    note = join_names(
        f"{_with_owner(each.clause)} rules out {slots_phrase(each.slots.bit_count())}"
        for each in rest
    )
    cause = _cause(failure, mistake, lead + there + tail, f"Of the rest, {note}.", rest)
    return Fault(cause, (failure,), mistake)


def _with_owner(clause: Clause) -> str:
    if clause.expr.text.lower() == "start":
        return "a START that is false"
    whose = "the job's own" if clause.side is Side.JOB else f"{clause.policy}'s"
    return f"{whose} {abbreviate(clause.expr)}"


def _cause(
    failure: ClauseFailure,
    mistake: Mistake | None,
    summary: str,
    note: str = "",
    rest: Sequence[ClauseFailure] = (),
) -> Cause:
    clause, values = failure.clause, facts(failure)
    is_told = values in summary or failure.is_constant or failure.reads_only_clock
    said = [_slots_ruled_out(failure), "" if is_told else values, worked_out(failure)]
    plain_rule = UNMET_REQUIREMENT if clause.side is Side.JOB else REFUSED
    rule, names = (mistake.rule, mistake.attributes) if mistake else (plain_rule, ())
    more = (name for each in rest for name in each.mentions.everything)
    return Cause(
        rule,
        summary,
        f"{'; '.join(filter(None, said))}. {note}".strip(),
        attributes=_distinct((*names, *failure.attributes, *more)),
        clauses=_distinct(each.clause.expr.text for each in (failure, *rest)),
        evidence=clause.evidence(failure.analysis, failure.witness),
    )


def _slots_ruled_out(failure: ClauseFailure) -> str:
    clause, slots = failure.clause, slots_phrase(failure.slots.bit_count())
    if clause.policy == "the slot" or failure.is_constant:
        return f"That rules out {slots}, even with nothing else running"
    through = f", through {join_names(clause.steps[1:])}," if clause.steps[1:] else ""
    place = f"{'its ' if clause.side is Side.JOB else ''}{clause.policy}{through}"
    text = abbreviate(clause.expr, 200, keep_scopes=True)
    return f"The clause {text} in {place} rules out {slots}"


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def contradicting(
    failure: ClauseFailure, name: str, pair: list[Clause], failures: tuple[ClauseFailure, ...]
) -> Fault:
    both = " and ".join(abbreviate(clause.expr, 56) for clause in pair)
    names, now = failure.mentions.of(Side.SLOT), failure.analysis.now
    offered = join_names(spread(each, failure.offered(each), now) for each in names)
    cause = Cause(
        CONTRADICTION,
        f"its Requirements contradict each other: no {name} can satisfy both {both}",
        f"As it is, slots have {offered}.",
        attributes=(name, "Requirements"),
        clauses=tuple(clause.expr.text for clause in pair),
        evidence=pair[0].evidence(failure.analysis, failure.slots),
    )
    return Fault(cause, failures)


def closed_windows(failures: Sequence[ClauseFailure]) -> Fault:
    clauses, homes = [failure.clause for failure in failures], dict[str, list[str]]()
    for clause in clauses:
        homes.setdefault(clause.policy, []).append(abbreviate(clause.expr))
    parts = [f"{join_names(texts)} in {home}" for home, texts in homes.items()]
    wraps = len(homes) == 1 and all(each.mentions.everything == ["ClockMin"] for each in failures)
    cause = Cause(
        WINDOWS_APART,
        f"at no time do {', and '.join(parts)} hold together",
        detail="A window across midnight needs ||, not &&." if wraps else "",
        attributes=_distinct(name for failure in failures for name in failure.attributes),
        clauses=tuple(clause.expr.text for clause in clauses),
        evidence=clauses[0].evidence(failures[0].analysis, failures[0].slots),
    )
    return Fault(cause, ())


def conflicting(failures: Sequence[ClauseFailure], counts: Sequence[int]) -> Fault:
    """Clauses that each fail where the others hold. `counts` are the slots that each accepts."""
    clauses = [failure.clause for failure in failures]
    # What condor_submit added is likelier to be unwanted than what the user wrote.
    ranked = sorted(failures, key=_is_added)[::-1]
    odd = ranked[0]
    parts = [
        f"{abbreviate(clause.expr, 200)} ({slots_phrase(count)})"
        for clause, count in zip(clauses, counts, strict=True)
    ]
    names = _distinct(name for failure in failures for name in failure.focus.everything)
    others = [abbreviate(each.expr, 90) for each in clauses if each is not odd.clause]
    hold = agreeing(len(others), "holds", "hold")
    detail = f"Where {join_names(others, 4)} {hold}, {facts(odd)}."
    summary = fit_headline(
        f"no slot has {'both' if len(clauses) == 2 else 'all of'} {join_names(parts, 4)}",
        f"some slots meet each of its clauses on {join_names(names, 6)}, but none meets them all",
    )
    cause = Cause(
        CONFLICT,
        summary,
        f"{detail} {_ARCH_NOTE}" if _is_added(odd) else detail,
        attributes=_distinct((*names, *(n for each in failures for n in each.mentions.everything))),
        clauses=tuple(clause.expr.text for clause in clauses),
        evidence=odd.clause.evidence(odd.analysis, odd.slots),
    )
    return Fault(cause, tuple(ranked))


def _is_added(failure: ClauseFailure) -> bool:
    keys = list(failure.mentions.names[Side.SLOT])
    is_platform = len(keys) == 1 and keys[0] in _ADDED_BY_SUBMIT
    return is_platform and failure.clause.expr.text.startswith("TARGET.")
