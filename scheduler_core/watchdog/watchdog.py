"""The watchdog's round: read the pool, report what has changed, and do what is allowed."""

import logging
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, replace
from datetime import UTC, datetime

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.health.unread_feeds import unread
from scheduler_core.model import Feed, Result, Snapshot
from scheduler_core.model.units import pluralize
from scheduler_core.operations.analysis import analysed
from scheduler_core.operations.diagnose import read_for_doctor
from scheduler_core.operations.problems import Problem, compare_problems
from scheduler_core.pools.for_diagnosis import RecentHistory
from scheduler_core.pools.pool import Pool, PoolError
from scheduler_core.support.safe_files import replace_file
from scheduler_core.watchdog.actions import ActionExecutor, Withheld
from scheduler_core.watchdog.config import WatchdogConfig
from scheduler_core.watchdog.decisions import (
    ActionKind,
    Decision,
    PlannedAction,
    Planner,
    prune_state,
)
from scheduler_core.watchdog.outputs import Outcomes, prometheus_text
from scheduler_core.watchdog.state import StateFile, WatchdogState, job_key

Event = dict[str, object]

PAUSED = Rule("paused", Severity.WARNING, "The watchdog does not act")
_log = logging.getLogger(__name__)


class Watchdog:
    def __init__(
        self,
        pool: Pool,
        config: WatchdogConfig,
        state_file: StateFile | None,
        report_event: Callable[[Event], None],
    ) -> None:
        """With no `state_file`, the watchdog forgets everything when it ends."""
        self._pool = pool
        self._config = config
        self._state_file = state_file
        self._report_event = report_event
        self._state = state_file.load() if state_file else WatchdogState()
        self._planner = Planner(config)
        self._history = RecentHistory()
        self._now = datetime.now(UTC).timestamp()
        self._is_first_round = True
        self._withheld: set[tuple[str, ActionKind, str]] = set()
        self._outcomes = Outcomes()
        #: While this is set, ending the process would leave an action half done or unreported.
        self.is_acting = False

    def round(self, should_stop: Callable[[], bool] = bool) -> None:
        try:
            examined = analysed(self._pool, self._read(), self._examine)
        except PoolError as error:
            failure = Feed(name=self._pool.info.name, read_at=None, problem=str(error))
            examined = self._examine(PoolAnalysis(Snapshot(now=self._now, feeds=(failure,))))
        analysis, findings, self._planner, decision = examined
        self._now = analysis.now
        pause = decision.pause if self._config.rules else ""
        self._report(analysis, findings, pause)
        try:
            self._save()
            if self._config.rules:
                self._execute(decision.actions, should_stop)
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            pause = f"the state cannot be saved, so nothing more is done: {error}"
            _log.error(pause)
        self._export(analysis.snapshot, is_paused=bool(pause))

    def _read(self) -> Snapshot:
        snapshot = read_for_doctor(self._pool)
        for warning in snapshot.warnings:
            _log.warning(warning)
        return self._history.added_to(self._pool, snapshot)

    def _examine(
        self, analysis: PoolAnalysis
    ) -> tuple[PoolAnalysis, list[Finding], Planner, Decision]:
        """This may be begun again with wider slots, so it works on a copy of the planner."""
        # Stale slots would make healthy jobs look stuck.
        has_slots = all(feed.schedd is not None for feed in analysis.snapshot.failures)
        findings = doctor(analysis) if has_slots else list(unread(analysis.snapshot))
        prune_state(self._state, analysis)
        planner = copy(self._planner)
        return analysis, findings, planner, planner.decide(analysis, self._state)

    def _report(self, analysis: PoolAnalysis, findings: list[Finding], pause: str) -> None:
        if pause:
            findings.append(Finding(PAUSED, f"The watchdog does not act: {pause}."))
        changes = compare_problems(self._state.problems, findings, analysis.snapshot)
        self._state.problems = changes.current
        for problem in changes.cleared:
            self._emit_problem("cleared", problem)
        for problem in changes.current if self._is_first_round else changes.appeared:
            self._emit_problem("appeared" if problem in changes.appeared else "ongoing", problem)
        self._is_first_round = False

    def _execute(self, actions: Sequence[PlannedAction], should_stop: Callable[[], bool]) -> None:
        executor = ActionExecutor(self._pool, self._state, self._save, self._now)
        withheld: list[PlannedAction] = []
        for action in actions:
            if should_stop():
                return
            self.is_acting = True
            try:
                self._check_allowed(action)
                self._emit_action(action, executor.execute(action))
                self._save()
            except Withheld as reason:
                withheld.append(replace(action, obstacle=str(reason)))
            finally:
                self.is_acting = False
        self._emit_withheld(withheld)

    def _check_allowed(self, action: PlannedAction) -> None:
        if action.obstacle:
            raise Withheld(action.obstacle)
        if self._pool.info.is_read_only:
            raise Withheld("the pool is read-only")
        # The state holds only the last hour's actions. Taking our own clause out is never capped.
        cap = self._config.max_actions_per_hour
        if len(self._state.actions) >= cap and action.kind is not ActionKind.RESTORE:
            raise Withheld(f"the cap of {pluralize(cap, 'action')} an hour is reached")

    def _save(self) -> None:
        if self._state_file:
            self._state_file.save(self._state)

    def _export(self, snapshot: Snapshot, *, is_paused: bool) -> None:
        if path := self._config.prometheus:
            name, state = self._pool.info.name, self._state
            text = prometheus_text(name, snapshot, state, self._outcomes, is_paused=is_paused)
            try:
                replace_file(path, text)
            except OSError as error:
                _log.error("cannot write %s: %s", path, error.strerror)

    def _emit(self, event: str, **details: object) -> None:
        heading = {"time": _stamp(self._now), "pool": self._pool.info.name, "event": event}
        self._report_event({**heading, **details})

    def _emit_problem(self, event: str, problem: Problem) -> None:
        self._emit(event, **asdict(problem) | {"since": _stamp(problem.since)})

    def _emit_action(self, action: PlannedAction, result: Result) -> None:
        self._outcomes[action.kind, result.outcome] += 1
        self._emit(
            "action",
            action=action.kind,
            job=str(action.job.id),
            outcome=result.outcome,
            why=action.why,
            message=result.message,
            **({"machine": action.startd} if action.startd else {}),
            **({"expected_seconds": round(action.seconds)} if action.seconds else {}),
        )

    def _emit_withheld(self, actions: Sequence[PlannedAction]) -> None:
        """Report each withheld job once for as long as the reason lasts, like cases together."""
        unreported: dict[tuple[ActionKind, str], list[str]] = {}
        reported, self._withheld = self._withheld, set()
        for action in actions:
            self._withheld.add(case := (job_key(action.job), action.kind, action.obstacle))
            if case not in reported:
                unreported.setdefault((action.kind, action.obstacle), []).append(str(action.job.id))
        for (kind, obstacle), jobs in unreported.items():
            self._emit("withheld", action=kind, jobs=jobs, why=obstacle)


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
