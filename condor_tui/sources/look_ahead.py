"""An open pool's forecasts and replays, which use its recording only where that can be read."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

from scheduler_core.classad.ad import NotFetched
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.forecast.queue_forecast import QueueForecast
from scheduler_core.forecast.replay.report import ReplayReport
from scheduler_core.forecast.replay.run import replay
from scheduler_core.forecast.simulation import Answer, Compute
from scheduler_core.operations.drain_plan import DrainPlan
from scheduler_core.pools import Pool, PoolError, Refused
from scheduler_core.recording.reader import Recording

Report = TypeVar("Report", QueueForecast, ReplayReport)


class LookAhead:
    """Keep one for as long as the pool is open. Every call blocks."""

    def __init__(self, pool: Pool, recording: Recording | None) -> None:
        self._pool, self._recording = pool, recording
        self._forecaster_with = cache(partial(Forecaster, pool))
        self._recording_problem = ""

    def forecast(self, compute: Compute) -> QueueForecast:
        """Raises PoolError."""
        return self._warned(self._answer(lambda it: self._forecaster_with(it).forecast(compute)))

    def replay(
        self, since: float, until: float, settings: Mapping[str, str], compute: Compute
    ) -> ReplayReport:
        """Raises PoolError."""
        question = partial(replay, self._pool, since, until, settings, compute=compute)
        return self._warned(self._answer(question))

    def empty_times(self, plan: DrainPlan) -> dict[str, Estimate | None]:
        """By machine. Empty if the history cannot be read, since that must not stop a drain."""
        machines = [each.machine for each in plan.machines]
        with suppress(PoolError, NotFetched):
            return self._answer(
                lambda it: self._forecaster_with(it).empty_times(plan.snapshot, machines)
            )
        return {}

    def _answer(self, question: Callable[[Recording | None], Answer]) -> Answer:
        recording = self._readable_recording()
        try:
            return question(recording)
        except Refused as error:
            if recording is None:
                raise
            # A recording may be damaged anywhere. It was at fault only if the pool alone answers.
            answer = question(None)
            self._recording, self._recording_problem = None, str(error)
            return answer

    def _readable_recording(self) -> Recording | None:
        recording = self._recording
        try:
            if recording and recording.database.exists and recording.last_moment():
                return recording
        except PoolError as error:
            self._recording, self._recording_problem = None, str(error)
        return None

    def _warned(self, report: Report) -> Report:
        if not self._recording_problem:
            return report
        warning = f"the recording was not used: {self._recording_problem}"
        sources = replace(report.sources, warnings=(*report.sources.warnings, warning))
        return replace(report, sources=sources)
