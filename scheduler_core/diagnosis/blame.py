"""Why no slot will take a job, however long it waits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis import windows
from scheduler_core.diagnosis.clauses import Clause, job_clauses, slot_clauses
from scheduler_core.diagnosis.conflicts import common, contradiction, smallest_conflict
from scheduler_core.diagnosis.findings import Cause
from scheduler_core.diagnosis.scene import Scene
from scheduler_core.diagnosis.slips import Slip, find_slip
from scheduler_core.diagnosis.survey import Survey, probe_attributes
from scheduler_core.diagnosis.wording import agreeing, brief, listed, slots_phrase
from scheduler_core.matching import Side, first
from scheduler_core.model.units import counted

_MOST_CAUSES = 4
_MOST_SLOT_CLAUSES = 200
_ADDED_BY_SUBMIT = ("arch", "opsys")


@dataclass(frozen=True)
class Fault:
    cause: Cause
    #: The clauses to try mending, each on the slots that the others leave; the likeliest first.
    scenes: tuple[Scene, ...]
    slip: Slip | None = None


class Case:
    """One job against every clause of both sides, on emptied slots."""

    def __init__(self, survey: Survey, job: ClassAd, among: int | None = None) -> None:
        self.survey = survey
        self.job = job
        self.among = survey.offers if among is None else among
        self.own = job_clauses(survey, job)
        self.theirs = [clause for clause in slot_clauses(survey) if clause.applies & self.among]
        if len(self.theirs) > _MOST_SLOT_CLAUSES:
            self._narrow()
        self.clauses = [*self.own, *self.theirs]

    def _narrow(self) -> None:
        """Where each slot has a policy of its own, a sample of them must tell the story."""
        wanted = self.among
        for clause in self.own:
            wanted &= clause.passes(self.survey.when_calm, self.job)
        rest, sample = wanted or self.among, 0
        while rest and sample.bit_count() < _MOST_SLOT_CLAUSES // 4:
            sample, rest = sample | 1 << first(rest), rest & rest - 1
        self.among = sample if wanted else self.among
        self.theirs = [clause for clause in self.theirs if clause.applies & sample]

    @cached_property
    def timed(self) -> list[Clause]:
        return [each for each in self.clauses if windows.is_timed(self.survey, each, self.job)]

    @cached_property
    def passes_now(self) -> dict[Clause, int]:
        return {each: each.passes(self.survey.when_empty, self.job) for each in self.clauses}

    @cached_property
    def passes_calm(self) -> dict[Clause, int]:
        """Where each clause holds, or may once load, keyboard or a probe has changed."""
        passes = dict(self.passes_now)
        for clause in self.clauses:
            if failing := self.among & ~passes[clause]:
                passes[clause] |= clause.passes(self.survey.when_calm, self.job)
                slot = self.survey.first_in(failing).ad
                probed = {name.lower() for name in probe_attributes(slot)}
                if probed & set(clause.mentions(self.job, slot).names[Side.SLOT]):
                    passes[clause] |= self.survey.index.column("ProbeAttributes").like(
                        first(failing)
                    )
        return passes

    @cached_property
    def passes_ever(self) -> dict[Clause, int]:
        passes = dict(self.passes_calm)
        for clause in self.timed:
            for turn in windows.openings(
                self.survey, [clause], self.job, self.among & ~passes[clause]
            ):
                passes[clause] |= turn.slots
        return passes

    def scene(self, clause: Clause, passes: dict[Clause, int]) -> Scene:
        """The clause on the slots that come closest to matching apart from it."""
        slots = self.among & ~passes[clause]
        for other in self.clauses:
            if not self._says_the_same(clause, other):
                slots = slots & passes[other] or slots
        return Scene(self.survey, self.job, clause, slots)

    def _says_the_same(self, clause: Clause, other: Clause) -> bool:
        """As a job's `Memory >= RequestMemory` and a slot's `RequestMemory <= Memory` do."""
        slot = self.survey.first_in(clause.applies).ad
        mine, theirs = (each.mentions(self.job, slot).names for each in (clause, other))
        return all(mine[side].keys() == theirs[side].keys() for side in Side)

    def faults(self) -> list[Fault]:
        passes = self.passes_ever
        if common(passes, self.clauses, self.among):
            passes = self.passes_calm  # each window opens, but never all at once
        faults = list(self._own_faults(passes))
        blamed = [scene.clause for fault in faults for scene in fault.scenes]
        wanted = common(passes, [each for each in self.own if each not in blamed], self.among)
        fresh = [
            each
            for each in self.theirs
            if not any(self._says_the_same(each, known) for known in blamed)
        ]
        if wanted and not common(passes, fresh, wanted):
            faults += self._refusals(passes, fresh, wanted)
        return faults[:_MOST_CAUSES]

    def _own_faults(self, passes: dict[Clause, int]) -> Iterator[Fault]:
        left = list(self.own)
        if found := contradiction(left, self.job, self.survey.snapshot.context):
            yield self._contradiction(passes, *found)
            left = [clause for clause in left if clause not in found[1]]
        hopeless = [clause for clause in left if not passes[clause] & self.among]
        for clause in hopeless[:_MOST_CAUSES]:
            whole_pool = Scene(self.survey, self.job, clause, self.among)
            yield _fault(whole_pool, "", self.scene(clause, passes))
        left = [clause for clause in left if clause not in hopeless]
        if not common(passes, left, self.among):
            yield self._conflict(passes, smallest_conflict(passes, left, self.among))

    def _contradiction(self, passes: dict[Clause, int], name: str, pair: list[Clause]) -> Fault:
        scenes = tuple(
            self.scene(each, passes) for each in pair[::-1] if self.among & ~passes[each]
        )
        both = " and ".join(brief(clause.expr, 56) for clause in pair)
        offer = Scene(self.survey, self.job, pair[0], self.among).plain_facts()
        cause = Cause(
            rule="contradiction",
            gist=f"its Requirements contradict each other: no {name} can satisfy both {both}",
            detail=f"As it is, {offer}.",
            attributes=(name, "Requirements"),
            clauses=tuple(clause.expr.text for clause in pair),
            evidence=pair[0].evidence(self.survey, self.among),
        )
        return Fault(cause, scenes)

    def _conflict(self, passes: dict[Clause, int], clauses: list[Clause]) -> Fault:
        def without(clause: Clause) -> Scene:
            others = [other for other in clauses if other is not clause]
            return Scene(self.survey, self.job, clause, common(passes, others, self.among))

        # What condor_submit added is likelier to be unwanted than what the user wrote.
        scenes = sorted(map(without, reversed(clauses)), key=lambda scene: not _is_added(scene))
        odd = scenes[0]
        width = 110 // len(clauses)
        parts = [
            f"{brief(each.expr, width)} ({slots_phrase((passes[each] & self.among).bit_count())})"
            for each in clauses
        ]
        others = listed([brief(each.expr, 60) for each in clauses if each is not odd.clause], 4)
        detail = f"Where {others} holds, {odd.facts()}."
        if _is_added(odd):
            detail += (
                " condor_submit adds the submit host's Arch and OpSys unless the requirements "
                "name them."
            )
        cause = Cause(
            rule="conflict",
            gist=f"no slot has {'both ' if len(clauses) == 2 else 'all of '}{listed(parts, 4)}",
            detail=detail,
            attributes=tuple(
                dict.fromkeys(
                    name for scene in reversed(scenes) for name in scene.mentions.everything
                )
            ),
            clauses=tuple(clause.expr.text for clause in clauses),
            evidence=odd.clause.evidence(self.survey, odd.slots),
        )
        return Fault(cause, tuple(scenes))

    def _refusals(
        self, passes: dict[Clause, int], clauses: Sequence[Clause], wanted: int
    ) -> Iterator[Fault]:
        """The slots' clauses that between them turn the job away, the one with most slots first."""
        own_view = [
            each
            for each in clauses
            if not any(self._says_the_same(each, mine) for mine in self.own)
        ]
        willing = common(passes, own_view, self.among)
        willing &= ~wanted
        limits = [clause for clause in self.own if willing & ~passes[clause]]
        left, is_first = wanted, True
        while left:
            clause = max(
                clauses,
                key=lambda each: ((left & ~passes[each]).bit_count(), each.policy == "START"),
            )
            slots = left & ~passes[clause]
            count = slots.bit_count()
            whose = (
                ""
                if slots == self.among
                else f"{slots_phrase(count)} {agreeing(count, 'has', 'have')}"
            )
            scene = Scene(self.survey, self.job, clause, slots)
            yield _fault(scene, whose, scene, limits if is_first else [], willing.bit_count())
            left, is_first = left & passes[clause], False


def _is_added(scene: Scene) -> bool:
    keys = list(scene.mentions.names[Side.SLOT])
    return (
        len(keys) == 1
        and keys[0] in _ADDED_BY_SUBMIT
        and scene.clause.expr.text.startswith("TARGET.")
    )


def _fault(
    scene: Scene, whose: str, closest: Scene, limits: Sequence[Clause] = (), willing: int = 0
) -> Fault:
    """`limits` are the job's clauses that rule out the `willing` slots, which would take it."""
    clause, slip = scene.clause, find_slip(scene)
    is_own = clause.side is Side.JOB
    need = f"{'it' if is_own else clause.policy} needs {brief(clause.expr)}"
    through = f", through {listed(clause.steps[1:])}," if clause.steps[1:] else ""
    place = f"{'its ' if is_own else ''}{clause.policy}{through}"
    count = scene.slots.bit_count()
    where = (
        f"The clause {brief(clause.expr, 200, keep_scopes=True)} in {place} rules out "
        f"{slots_phrase(count)}"
    )
    if clause.policy == "the slot":
        where = f"That rules out {slots_phrase(count)}, even with nothing else running"
    detail = f"{where}; {scene.facts(whose)}." if slip else f"{where}."
    if limits:
        detail += (
            f" The job's own {brief(limits[0].expr)} rules out the "
            f"{counted(willing, 'other slot')} that would take it."
        )
    limiting = [
        name for each in limits[:1] for name in each.mentions(scene.job, scene.slot).everything
    ]
    names = (
        *(slip.attributes if slip else ()),
        *clause.steps,
        *scene.mentions.everything,
        *limiting,
    )
    gist = slip.gist if slip else f"{need}, but {scene.facts(whose)}"
    if limits:
        left = scene.survey.first_in(scene.slots).name if count == 1 else slots_phrase(count)
        there = slip.gist if slip else f"{need}, but {scene.facts()}"
        gist = f"{brief(limits[0].expr, 44)} leaves only {left}, where {there}"
    cause = Cause(
        rule=slip.rule if slip else "unmet-requirement" if is_own else "refused",
        gist=gist,
        detail=detail,
        attributes=tuple(dict.fromkeys(filter(None, names))),
        clauses=tuple(each.expr.text for each in (clause, *limits[:1])),
        evidence=clause.evidence(scene.survey, scene.witness),
    )
    return Fault(cause, (closest,), slip)
