"""The ways in which clauses leave a job no slot, each put into words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.clauses import Clause
from scheduler_core.diagnosis.findings import Cause, Rule, Severity
from scheduler_core.diagnosis.idle.clause_wording import complaint, facts, offer, worked_out
from scheduler_core.diagnosis.lint import Mistake, find_mistake
from scheduler_core.diagnosis.wording import (
    ROOM,
    abbreviate,
    agreeing,
    first_fitting,
    join_names,
    slots_phrase,
)
from scheduler_core.matching import Side

UNMET_REQUIREMENT = Rule("unmet-requirement", Severity.ERROR, "A clause of the job's is false.")
REFUSED = Rule("refused", Severity.ERROR, "A clause of the slots' is false.")
CONTRADICTION = Rule("contradiction", Severity.ERROR, "No value could satisfy two of its clauses.")
CONFLICT = Rule("conflict", Severity.ERROR, "No slot satisfies some of its clauses together.")
WINDOWS_APART = Rule("windows-apart", Severity.ERROR, "Its time windows never overlap.")

_ADDED_BY_SUBMIT = ("arch", "opsys")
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
    scenes: tuple[ClauseFailure, ...]
    slip: Mistake | None = None


def unmet(scene: ClauseFailure, closest: ClauseFailure) -> Fault:
    """A clause of the job's that no slot meets."""
    slip = find_mistake(scene)
    notes = [note for key, note in _BACKGROUND.items() if key in scene.focus.names[Side.SLOT]]
    summary = slip.summary if slip else complaint(scene)
    return Fault(_cause(scene, slip, summary, "".join(notes[:1])), (closest,), slip)


def refusal(
    scene: ClauseFailure,
    among: int,
    limits: Sequence[ClauseFailure] = (),
    others: Sequence[ClauseFailure] = (),
) -> Fault:
    """A clause of the slots'. The job's `limits`, and `others` of the slots', take the rest."""
    slip, rest, count = find_mistake(scene), [*limits, *others], scene.slots.bit_count()
    if not rest:
        has = f"{slots_phrase(count)} {agreeing(count, 'has', 'have')}"
        summary = slip.summary if slip else complaint(scene, "" if scene.slots == among else has)
        return Fault(_cause(scene, slip, summary), (scene,), slip)
    if len(limits) == 1 and not others:
        lead, tail = (
            f"{abbreviate(limits[0].clause.expr, 44)} leaves only {scene.where}, where ",
            "",
        )
    else:
        names = _distinct(name for each in rest for name in each.focus.everything or ["START"])
        lead, tail = f"on {scene.where}, ", f"; the other slots fail on {join_names(names, 4)}"
    there = slip.summary if slip else complaint(scene, room=ROOM - len(lead + tail))
    note = join_names(
        f"{_owned(each.clause)} rules out {slots_phrase(each.slots.bit_count())}" for each in rest
    )
    cause = _cause(scene, slip, lead + there + tail, f"Of the rest, {note}.", rest)
    return Fault(cause, (scene,), slip)


def _owned(clause: Clause) -> str:
    if clause.expr.text.lower() == "start":
        return "a START that is false"
    whose = "the job's own" if clause.side is Side.JOB else f"{clause.policy}'s"
    return f"{whose} {abbreviate(clause.expr)}"


def _cause(
    scene: ClauseFailure,
    slip: Mistake | None,
    summary: str,
    note: str = "",
    rest: Sequence[ClauseFailure] = (),
) -> Cause:
    clause, values = scene.clause, facts(scene)
    is_told = values in summary or scene.is_constant or scene.reads_only_clock
    evidence = filter(None, [_reach(scene), "" if is_told else values, worked_out(scene)])
    plain_rule = UNMET_REQUIREMENT if clause.side is Side.JOB else REFUSED
    more = (name for each in rest for name in each.mentions.everything)
    return Cause(
        slip.rule if slip else plain_rule,
        summary,
        detail=f"{'; '.join(evidence)}. {note}".strip(),
        attributes=_distinct((*(slip.attributes if slip else ()), *scene.attributes, *more)),
        clauses=_distinct(each.clause.expr.text for each in (scene, *rest)),
        evidence=clause.evidence(scene.analysis, scene.witness),
    )


def _reach(scene: ClauseFailure) -> str:
    clause, slots = scene.clause, slots_phrase(scene.slots.bit_count())
    if clause.policy == "the slot" or scene.is_constant:
        return f"That rules out {slots}, even with nothing else running"
    through = f", through {join_names(clause.steps[1:])}," if clause.steps[1:] else ""
    place = f"{'its ' if clause.side is Side.JOB else ''}{clause.policy}{through}"
    return (
        f"The clause {abbreviate(clause.expr, 200, keep_scopes=True)} in {place} rules out {slots}"
    )


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def contradicting(
    scene: ClauseFailure, name: str, pair: list[Clause], scenes: tuple[ClauseFailure, ...]
) -> Fault:
    both = " and ".join(abbreviate(clause.expr, 56) for clause in pair)
    cause = Cause(
        CONTRADICTION,
        f"its Requirements contradict each other: no {name} can satisfy both {both}",
        detail=f"As it is, {offer(scene)}.",
        attributes=(name, "Requirements"),
        clauses=tuple(clause.expr.text for clause in pair),
        evidence=pair[0].evidence(scene.analysis, scene.slots),
    )
    return Fault(cause, scenes)


def closed_windows(scenes: Sequence[ClauseFailure]) -> Fault:
    clauses, homes = [scene.clause for scene in scenes], dict[str, list[str]]()
    for clause in clauses:
        homes.setdefault(clause.policy, []).append(abbreviate(clause.expr))
    parts = [f"{join_names(texts)} in {home}" for home, texts in homes.items()]
    wraps = len(homes) == 1 and all(each.mentions.everything == ["ClockMin"] for each in scenes)
    cause = Cause(
        WINDOWS_APART,
        f"at no time do {', and '.join(parts)} hold together",
        detail="A window across midnight needs ||, not &&." if wraps else "",
        attributes=_distinct(name for scene in scenes for name in scene.attributes),
        clauses=tuple(clause.expr.text for clause in clauses),
        evidence=clauses[0].evidence(scenes[0].analysis, scenes[0].slots),
    )
    return Fault(cause, ())


def conflicting(scenes: Sequence[ClauseFailure], counts: Sequence[int]) -> Fault:
    """Clauses that each fail where the others hold. `counts` are the slots that each accepts."""
    clauses = [scene.clause for scene in scenes]
    # What condor_submit added is likelier to be unwanted than what the user wrote.
    ranked = sorted(scenes, key=_is_added)[::-1]
    odd = ranked[0]
    parts = [
        f"{abbreviate(clause.expr, 200)} ({slots_phrase(count)})"
        for clause, count in zip(clauses, counts, strict=True)
    ]
    names = _distinct(name for scene in scenes for name in scene.focus.everything)
    others = [abbreviate(each.expr, 90) for each in clauses if each is not odd.clause]
    detail = (
        f"Where {join_names(others, 4)} {agreeing(len(others), 'holds', 'hold')}, {facts(odd)}."
    )
    if _is_added(odd):
        detail += (
            " condor_submit adds the submit host's Arch and OpSys unless the requirements "
            "name them."
        )
    cause = Cause(
        CONFLICT,
        first_fitting(
            ROOM,
            f"no slot has {'both' if len(clauses) == 2 else 'all of'} {join_names(parts, 4)}",
            f"some slots meet each of its clauses on {join_names(names, 6)}, but none meets them "
            "all",
        ),
        detail=detail,
        attributes=_distinct((*names, *(n for each in scenes for n in each.mentions.everything))),
        clauses=tuple(clause.expr.text for clause in clauses),
        evidence=odd.clause.evidence(odd.analysis, odd.slots),
    )
    return Fault(cause, tuple(ranked))


def _is_added(scene: ClauseFailure) -> bool:
    keys = list(scene.mentions.names[Side.SLOT])
    is_stock = len(keys) == 1 and keys[0] in _ADDED_BY_SUBMIT
    return is_stock and scene.clause.expr.text.startswith("TARGET.")
