"""What the watchdog should do now. It reads no clock but the snapshot's, and changes no pool."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from scheduler_core.classad import BudgetExceeded, Expr, holds
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.resource_usage import hung
from scheduler_core.diagnosis.idle import exclude_machine
from scheduler_core.diagnosis.lint.checks.job_lease import seconds
from scheduler_core.diagnosis.wording import format_duration
from scheduler_core.model import Job, JobStatus
from scheduler_core.model.job import Universe
from scheduler_core.model.slot import startd_of
from scheduler_core.model.units import pluralize
from scheduler_core.policy.hold_codes import DELIBERATE_HOLDS
from scheduler_core.watchdog.config import ReleaseRule, WatchdogConfig
from scheduler_core.watchdog.state import JobState, WatchdogState, job_key, status_stamp

_HOUR = 3600
# Nodes that are cut off together turn silent one by one, over an update interval. By the time the
# first has missed three updates, the rest are at least this many intervals behind.
_LATE_INTERVALS = 1.75
_INTERVALS_TO_SETTLE = 2
# A shadow tries its startd three times, before it waits out the lease and again after.
_SHADOW_RETRY_SECONDS = 70


class ActionKind(StrEnum):
    MOVE = "move"
    RESTORE = "restore"
    HOLD = "hold"
    RELEASE = "release"


@dataclass(frozen=True)
class PlannedAction:
    kind: ActionKind
    job: Job
    why: str
    #: The startd of a move or a restore, and the clause that keeps the job off it.
    startd: str = ""
    clause: Expr = field(default=Expr("true"))
    #: About how long a move takes, until the job runs elsewhere.
    seconds: float = 0
    subcode: int = 0
    #: Why the action is not to be done after all.
    obstacle: str = ""


class Decision(NamedTuple):
    actions: list[PlannedAction]
    #: Why nothing may be done in this round.
    pause: str = ""


def prune_state(state: WatchdogState, analysis: PoolAnalysis) -> None:
    state.actions = [when for when in state.actions if analysis.now - when < _HOUR]
    if analysis.snapshot.failures:
        return
    queued = {job_key(job) for job in analysis.snapshot.jobs}
    # A schedd that is down may drop out of the collector, and then has no feed to fail.
    answered = {feed.name for feed in analysis.snapshot.feeds}
    for key in state.jobs.keys() - queued:
        if key.partition("#")[0] in answered:
            del state.jobs[key]


class Planner:
    """Plans from what it has seen for itself over time, so after a restart it waits anew."""

    def __init__(self, config: WatchdogConfig) -> None:
        self._config = config
        self._late: set[str] = set()
        self._hung_since: dict[tuple[str, str], float] = {}
        self._settled_at = float("-inf")

    def decide(self, analysis: PoolAnalysis, state: WatchdogState) -> Decision:
        """Plan one round. The snapshot's running and held jobs must have their whole ads."""
        analysis = _with_vanished_nodes(analysis)
        late = set(analysis.liveness.behind_by(_LATE_INTERVALS))
        fresh = analysis.liveness.last_heard.keys() - late
        was_late, self._late = self._late, late
        if pause := self._pause(analysis, late):
            self._hung_since = {}
            return Decision([], pause)
        failed = {feed.schedd for feed in analysis.snapshot.failures}
        jobs = [job for job in analysis.snapshot.jobs if job.id.schedd not in failed]
        actionable = [job for job in jobs if _state_of(state, job).acted_on != status_stamp(job)]
        return Decision([
            *_restores(analysis, state, jobs, fresh),
            *self._moves(analysis, actionable, was_late & analysis.liveness.silent.keys()),
            *self._holds(analysis, actionable, fresh),
            *self._releases(analysis, state, actionable),
        ])  # fmt: skip

    def _pause(self, analysis: PoolAnalysis, late: set[str]) -> str:
        total = len(analysis.liveness.last_heard)
        is_many = len(late) > self._config.max_silent_nodes or 1 < len(late) >= total / 2
        if any(feed.schedd is None for feed in analysis.snapshot.failures):
            pause = "the collector does not answer"
        elif is_many or 0 < len(late) == total:
            pause = (
                f"{len(late):,} of {pluralize(total, 'node')} have fallen silent at once, so the "
                "fault may lie with the network or the collector"
            )
        else:
            is_settling = analysis.now < self._settled_at
            return "the nodes are being given time to report again" if is_settling else ""
        self._settled_at = analysis.now + _INTERVALS_TO_SETTLE * analysis.liveness.update_interval
        return pause

    def _moves(
        self, analysis: PoolAnalysis, jobs: list[Job], silent: set[str]
    ) -> Iterator[PlannedAction]:
        rule = self._config.move_off_silent
        if rule is None or not silent:
            return
        for job in jobs:
            if (startd := _node_of(job)) in silent and _passes(rule.constraint, job, analysis):
                yield _move(analysis, job, startd)

    def _holds(
        self, analysis: PoolAnalysis, jobs: list[Job], fresh: set[str]
    ) -> Iterator[PlannedAction]:
        rule = self._config.hold_hung
        earlier, self._hung_since = self._hung_since, {}
        if rule is None:
            return
        for job in jobs:
            use = hung(analysis, job) if _node_of(job) in fresh else None
            if use and _passes(rule.constraint, job, analysis):
                run = job_key(job), status_stamp(job)
                since = self._hung_since[run] = earlier.get(run, analysis.now)
                if analysis.now - since >= rule.after:
                    age = format_duration(use.seconds)
                    why = f"it looks hung: it uses no CPU, {age} into its run"
                    yield PlannedAction(ActionKind.HOLD, job, why, subcode=rule.subcode)

    def _releases(
        self, analysis: PoolAnalysis, state: WatchdogState, jobs: list[Job]
    ) -> Iterator[PlannedAction]:
        held = [job for job in jobs if job.status is JobStatus.HELD]
        for job in sorted(held, key=lambda job: job.ad.integer("EnteredCurrentStatus")):
            known = _state_of(state, job)
            rules = (each for each in self._config.release if _covers(each, job, known, analysis))
            if (rule := next(rules, None)) is None:
                continue
            waited = analysis.now - (job.ad.number("EnteredCurrentStatus") or analysis.now)
            cause = f"held with code {rule.code}"
            if known.releases >= rule.tries:
                spent = f"it has had all of its {pluralize(rule.tries, 'try', 'tries')}"
                yield PlannedAction(ActionKind.RELEASE, job, cause, obstacle=spent)
            elif waited >= rule.backoff * 2**known.releases:
                attempt = f"try {known.releases + 1} of {rule.tries}"
                why = f"{cause} for {format_duration(waited)}; {attempt}"
                yield PlannedAction(ActionKind.RELEASE, job, why)


def _with_vanished_nodes(analysis: PoolAnalysis) -> PoolAnalysis:
    """Add the expired ads of nodes that still have jobs: a silent node's ads may expire at once."""
    snapshot = analysis.snapshot
    wanted = set(map(_node_of, snapshot.jobs)) - {each.name for each in snapshot.machines}
    gone = tuple(slot for slot in snapshot.absent_slots if slot.startd in wanted)
    return PoolAnalysis(replace(snapshot, slots=snapshot.slots + gone)) if gone else analysis


def _state_of(state: WatchdogState, job: Job) -> JobState:
    return state.jobs.get(job_key(job)) or JobState()


def _node_of(job: Job) -> str:
    is_there = job.status.is_on_a_slot and job.needs_slot
    return startd_of(job.ad.string("RemoteHost")) if is_there else ""


def _passes(constraint: Expr | None, job: Job, analysis: PoolAnalysis) -> bool:
    try:
        return constraint is None or holds(constraint, job.ad, None, analysis.snapshot.context)
    except BudgetExceeded:
        return False


def _covers(rule: ReleaseRule, job: Job, known: JobState, analysis: PoolAnalysis) -> bool:
    code, subcode = job.ad.integer("HoldReasonCode"), job.ad.integer("HoldReasonSubCode")
    # Our holds have a person's code, and anybody can give our subcode; the reason tells.
    is_ours = known.hold_reason and job.ad.string("HoldReason").startswith(known.hold_reason)
    is_chosen = code == rule.code and rule.subcode in (None, subcode)
    is_allowed = code not in DELIBERATE_HOLDS or bool(is_ours)
    return is_chosen and is_allowed and _passes(rule.constraint, job, analysis)


def _restores(
    analysis: PoolAnalysis, state: WatchdogState, jobs: list[Job], fresh: set[str]
) -> Iterator[PlannedAction]:
    for job in jobs if state.jobs else ():
        known = _state_of(state, job)
        for startd, clause in known.exclusions.items():
            if startd in fresh and analysis.now >= known.restore_after:
                why = f"{startd} reports again"
                yield PlannedAction(ActionKind.RESTORE, job, why, startd, Expr(clause))


def _move(analysis: PoolAnalysis, job: Job, startd: str) -> PlannedAction:
    clause = exclude_machine.clause_against(analysis.snapshot, startd)
    silence, lease = analysis.liveness.silent[startd], analysis.liveness.lease(job).duration
    takes = max(_SHADOW_RETRY_SECONDS, lease - silence) + _SHADOW_RETRY_SECONDS
    takes += seconds(analysis.snapshot.settings, "NEGOTIATOR_INTERVAL")
    why = (
        f"{startd} has been silent for {format_duration(silence)}; under the job's lease of "
        f"{format_duration(lease)} the move takes about {format_duration(takes)}"
    )
    obstacle = _move_obstacle(analysis, job, clause)
    return PlannedAction(ActionKind.MOVE, job, why, startd, clause, takes, obstacle=obstacle)


def _move_obstacle(analysis: PoolAnalysis, job: Job, clause: Expr) -> str:
    if job.ad.integer("JobUniverse") == Universe.PARALLEL:
        return "a parallel job's nodes cannot be moved one by one"
    requirements = exclude_machine.requirements_of(job)
    if requirements.problem:
        return "its Requirements cannot be read"
    moved = job.ad.updated({"Requirements": exclude_machine.with_clause(requirements, clause)})
    # A job with nowhere to go is left alone, since it may still finish if its node wakes.
    return "" if analysis.fitting(moved) & ~analysis.unavailable else "no other node would take it"
