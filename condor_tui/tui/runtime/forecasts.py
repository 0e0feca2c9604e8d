"""The forecast of the pool that is shown, kept up for as long as something on screen wants it."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from textual.message_pump import MessagePump

from condor_tui.tui.data.diagnosis_cache import Explanation
from condor_tui.tui.data.kept_forecast import KeptForecast
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.runtime.key_priority import KeyPriorityDriver
from condor_tui.tui.runtime.tasks import RepeatedQuery, on_loop
from scheduler_core.diagnosis.findings import Verdict
from scheduler_core.model import Job, Snapshot
from scheduler_core.model.snapshot import STALE_SECONDS
from scheduler_core.model.units import duration
from scheduler_core.pools import Pool
from scheduler_core.recording.reader import Recording
from scheduler_core.support.throttle import Throttle

if TYPE_CHECKING:
    from condor_tui.sources.look_ahead import LookAhead

_SECONDS_KEPT_UNWANTED, _SECONDS_BEFORE_RESTING = 60, 30
# The first snapshots after an action may not show it yet.
_SECONDS_AFTER_A_CHANGE = 2


def _look_ahead(pool: Pool, recording: Recording | None) -> "LookAhead":
    from condor_tui.sources.look_ahead import LookAhead

    return LookAhead(pool, recording)


class Forecasts:
    """It lives on the event loop, and calls `on_change` when `latest` has come or gone."""

    def __init__(self, owner: MessagePump, on_change: Callable[[], object]) -> None:
        self.latest: KeptForecast | None = None
        #: Why the last forecast failed.
        self.problem = ""
        #: Gives the pool's LookAhead. The first call is slow, so it is for use off the loop.
        self.look_ahead: Callable[[], LookAhead]
        self._owner, self._on_change = owner, on_change
        self._rounds = RepeatedQuery(owner, Throttle(5, shortest=10), is_unasked=True)
        self._while_resting = Throttle(100, longest=1800)
        self._pool_state: PoolState | None = None
        self._wanted_at: float | None = None

    def follow(self, pool_state: PoolState, recording: Recording | None) -> None:
        """Call it with each state, before any pane is shown that."""
        last, self._pool_state = self._pool_state, pool_state
        if last is None or last.pool is not pool_state.pool:
            self.look_ahead = cache(partial(_look_ahead, pool_state.pool, recording))
            self._forget()
        elif self._wanted_at and time.monotonic() - self._wanted_at > _SECONDS_KEPT_UNWANTED:
            self._forget()

    def notice_change(self) -> None:
        """Call it when an action has been carried out."""
        self._forget(due_in=_SECONDS_AFTER_A_CHANGE)

    def close(self) -> None:
        self._wanted_at = None
        self._rounds.cancel(due_in=math.inf)

    def _forget(self, due_in: float = 0) -> None:
        was_wanted, self._wanted_at = self._wanted_at, None
        self.latest, self.problem = None, ""
        self._rounds.cancel(due_in=due_in)
        self._while_resting.due_in(0)
        if was_wanted:
            self._on_change()

    def want(self) -> None:
        """Call it at least twice a minute, while a live pool's forecast is on screen."""
        pool_state, self._wanted_at = self._pool_state, time.monotonic()
        if pool_state is None or pool_state.is_loading or not self._rounds.is_due:
            return
        if (self.latest or self.problem) and not pool_state.pool.info.is_live:
            return
        is_in_use = time.monotonic() - KeyPriorityDriver.last_input_at < _SECONDS_BEFORE_RESTING
        if is_in_use or self._while_resting.is_due:
            self._while_resting.begin()
            work = partial(_forecast, self.look_ahead, pool_state.snapshot)
            self._rounds.run(work, self._use, partial(self._use, None))

    def _use(self, forecast: KeptForecast | None, problem: str = "") -> None:
        self._while_resting.finish()
        self.latest, self.problem = forecast, problem
        self._on_change()

    def added_to(self, explanation: Explanation, now: float) -> Explanation:
        """With a waiting job's forecast in words. It may be called from any thread."""
        job, latest = explanation.whole, self.latest
        is_waiting = explanation.diagnosis.verdict in (Verdict.WAITING, Verdict.SCHEDULED)
        if not (is_waiting and isinstance(job, Job) and not job.status.is_on_a_slot):
            return explanation
        on_loop(self._owner, self.want)
        times = latest and latest.of(job)
        if not (latest and times and times.start and times.start.p90 >= now):
            reason = times.basis if times and not times.start else self.problem
            reason = reason or "it is being worked out"
            return replace(explanation, forecast_basis=f"No forecast: {reason}.")
        age = now - latest.whole.now
        made = f", by a forecast of {duration(age // 60 * 60)} ago" * (age > STALE_SECONDS)
        finish = f"Likely to finish {times.finish.phrase(now)}. " if times.finish else ""
        return replace(
            explanation,
            likely_start=f"Likely to start {times.start.phrase(now)}{made}.",
            forecast_basis=f"{finish}The forecast's basis: {times.basis}.",
        )


def _forecast(look_ahead: Callable[[], "LookAhead"], shown: Snapshot) -> KeptForecast:
    from condor_tui.tui.runtime.child_process import in_child_process

    return KeptForecast(look_ahead().forecast(in_child_process), shown.job_by_id)
