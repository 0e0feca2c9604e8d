"""When the negotiator hears that a submitter has idle jobs."""

from math import inf

from scheduler_core.negotiator.requests import SubmitterQueue

# The stock SCHEDD_MIN_INTERVAL.
_LEAST_GAP = 5


class SubmitterAds:
    """One schedd's updates of the collector."""

    def __init__(self, interval: float, last_update: float, *, always_reschedules: bool) -> None:
        self._interval, self._last_update = interval, last_update
        self._always_reschedules = always_reschedules
        #: When each submitter last had an idle job; inf while it has one.
        self.idle_until: dict[SubmitterQueue, float] = {}

    def after_submit(self, submitter: SubmitterQueue, now: float) -> tuple[float, bool]:
        """When the submitter's ad will show idle jobs, and whether a cycle is then asked for."""
        if now <= self._last_update:
            return self._last_update, False
        self._last_update += (now - self._last_update) // self._interval * self._interval
        is_known = self.idle_until.get(submitter, -inf) > self._last_update
        has_pressure = is_known or max(self.idle_until.values(), default=-inf) > self._last_update
        if has_pressure and not self._always_reschedules:
            return now if is_known else self._last_update + self._interval, False
        self._last_update = max(now, self._last_update + min(_LEAST_GAP, self._interval))
        return self._last_update, True
