"""Carrying out one action. The intent is saved first, so a crash loses no count."""

from collections.abc import Callable
from dataclasses import dataclass, field

from scheduler_core.diagnosis.idle import exclude_machine
from scheduler_core.model import Edit, Hold, Job, JobAction, Outcome, Release, Result, Vacate
from scheduler_core.pools.change_context import noting
from scheduler_core.pools.plans import Plan, carry_out
from scheduler_core.pools.pool import Pool, PoolError
from scheduler_core.watchdog.decisions import ActionKind, PlannedAction
from scheduler_core.watchdog.state import WatchdogState, job_key, status_stamp

_SIGNATURE = "condor-tui watchdog"
_RESTORE_RETRY_SECONDS = 600


class Withheld(Exception):
    """Nothing was done or counted, and the action may come up again. The text says why."""


@dataclass
class ActionExecutor:
    """Carries out the actions of one round."""

    pool: Pool
    state: WatchdogState
    save: Callable[[], None]
    now: float
    _is_answering: dict[str, bool] = field(default_factory=dict)

    def execute(self, action: PlannedAction) -> Result:
        """Carry out an action. Raises Withheld, or OSError if the state cannot be saved."""
        try:
            if action.kind is ActionKind.MOVE:
                self._check_is_silent(action.startd)
            job = self._read_again(action)
        except PoolError as error:
            raise Withheld(str(error)) from None
        with noting(f"watchdog: {action.kind}: {action.why}"):
            if action.kind is ActionKind.RESTORE:
                return self._restore(action, job)
            self.state.actions.append(self.now)
            if action.kind is ActionKind.MOVE:
                return self._move(action, job)
            known, reason = self.state.of(job), f"{_SIGNATURE}: {action.why}"
            if action.kind is ActionKind.HOLD:
                known.hold_reason = reason
                return self._once(Hold(reason, action.subcode), job)
            known.releases, known.hold_reason = known.releases + 1, ""
            return self._once(Release(reason), job)

    def _check_is_silent(self, startd: str) -> None:
        if startd not in self._is_answering:
            values = self.pool.config("UPDATE_INTERVAL", startds=[startd])
            if not values:
                raise Withheld(f"{startd} cannot be asked whether it lives")
            self._is_answering[startd] = any(not each.problem for each in values)
        if self._is_answering[startd]:
            raise Withheld(f"{startd} answers when asked, so only its updates are missing")

    def _read_again(self, action: PlannedAction) -> Job:
        job = self.pool.jobs([action.job.id]).job_by_id.get(action.job.id)
        if job is None or job_key(job) != job_key(action.job):
            raise Withheld("it can no longer be found in the queue")
        if action.kind is not ActionKind.RESTORE and status_stamp(job) != status_stamp(action.job):
            raise Withheld("it has changed since this round began")
        return job

    def _act(self, action: JobAction, job: Job) -> Result:
        return carry_out(self.pool, Plan(action=action, jobs=(job,)))[0]

    def _once(self, action: JobAction, job: Job) -> Result:
        self.state.of(job).acted_on = status_stamp(job)
        self.save()
        return self._act(action, job)

    def _move(self, action: PlannedAction, job: Job) -> Result:
        """Exclude the node and then vacate, or the job may go straight back to its stale slot."""
        known, requirements = self.state.of(job), exclude_machine.requirements_of(job)
        # A clause that is there already is ours from before a crash, or a person's, which stays.
        if exclude_machine.without_clause(requirements, action.clause) is None:
            known.exclusions[action.startd] = action.clause.text
            self.save()
            narrowed = exclude_machine.with_clause(requirements, action.clause)
            edited = self._act(Edit("Requirements", narrowed), job)
            if not edited.outcome.succeeded:
                if edited.outcome is not Outcome.UNKNOWN:
                    del known.exclusions[action.startd]
                known.acted_on = status_stamp(job)
                return Result(job.id, edited.outcome, f"not vacated: {edited.message}")
        return self._once(Vacate(fast=True), job)

    def _restore(self, action: PlannedAction, job: Job) -> Result:
        known, requirements = self.state.of(job), exclude_machine.requirements_of(job)
        rest = exclude_machine.without_clause(requirements, action.clause)
        result = Result(job.id, Outcome.UNCHANGED, "its Requirements no longer have our clause")
        if rest is not None:
            result = self._act(Edit("Requirements", rest), job)
        if result.outcome.succeeded:
            del known.exclusions[action.startd]
        elif result.outcome is not Outcome.WRONG_STATE:
            known.restore_after = self.now + _RESTORE_RETRY_SECONDS
        return result
