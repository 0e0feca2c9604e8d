"""Recording the open pool, and following its recording, whichever process writes that."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from condor_tui.common.times import parse_time
from condor_tui.settings.source_spec import Source
from condor_tui.sources.recordings import recording_folder, trail_of, wait_for_past
from condor_tui.tui.data.trends import Moments
from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.model.needs import SLOT_STATES
from scheduler_core.pools import Pool, PoolError, Refused
from scheduler_core.pools.wrapper import layers
from scheduler_core.recording.pool import RecordedPool
from scheduler_core.recording.reader import Recording
from scheduler_core.support.poller import Poller

if TYPE_CHECKING:
    from scheduler_core.recording.recorder import Recorder

_SECONDS_BETWEEN_LOOKS = 2.0
# The recorder rests for longer on a pool that is large or slow.
_SECONDS_BETWEEN_MOMENTS = 10


class RecordedSoFar(NamedTuple):
    recording: Recording | None = None
    trail: AuditTrail | None = None
    moments: Moments = ()
    #: Why the recording cannot be written or read.
    problem: str = ""
    #: Until the moments have first been read, this blocks for a past that is still being made.
    wait: Callable[[], None] | None = None


class RecordingWatcher:
    """Its calls block, and `tell` is called from any thread."""

    def __init__(
        self,
        pool: Pool,
        source: Source | None,
        tell: Callable[[RecordedSoFar], object],
        *,
        may_record: bool,
    ) -> None:
        self._pool, self._tell = pool, tell
        self._may_record = may_record and pool.info.is_live
        self._recorder: Recorder | None = None
        self._is_closed = False
        self._poller = Poller("the console's recording", self._look)
        self.recorded = RecordedSoFar()
        if source and (folder := recording_folder(source, pool, wait=False)):
            own = layers(pool)[-1]
            recording = own.recording if isinstance(own, RecordedPool) else Recording(folder)
            wait = partial(wait_for_past, pool)
            self.recorded = RecordedSoFar(recording, trail_of(source, pool), wait=wait)

    def start(self) -> None:
        if self.recorded.recording:
            self._tell(self.recorded)
            self._poller.wake()

    def moment_at(self, typed: str) -> int:
        """The time of the moment that answers for a TIME. Raises PoolError."""
        pool, now = self._pool, time.time()
        if self.recorded.recording is None:
            raise Refused(f"{pool.info.name} ({pool.info.kind}) has no recording to rewind")
        wait_for_past(pool)
        with suppress(PoolError):  # A pool that is down can be rewound all the same.
            now = pool.snapshot_for(SLOT_STATES, wait=0.1).now if pool.info.is_live else now
        return self.recorded.recording.moment_at(parse_time(typed, now)).time

    def begin_recording(self) -> None:
        """Call it again and again. It begins once, when the recording has first been read."""
        is_ready = not self.recorded.wait
        if self._may_record and self.recorded.recording and is_ready and not self._recorder:
            from scheduler_core.recording.recorder import Recorder, RecordingOptions

            options = RecordingOptions(every=_SECONDS_BETWEEN_MOMENTS)
            folder = self.recorded.recording.folder
            self._recorder = Recorder(self._pool, folder, options, is_incidental=True)
            if not self._is_closed:
                self._recorder.start()

    def close(self) -> None:
        """It does not wait for a reading that is under way."""
        self._is_closed = True
        self._poller.stop()
        if self._recorder:
            self._recorder.close()
        if self.recorded.recording:
            # Closing waits for a query, which may itself wait for another process's write.
            threading.Thread(target=self.recorded.recording.close, daemon=True).start()

    def _look(self) -> float:
        known, problem = self.recorded, self._recorder and self._recorder.problem
        recorded = known._replace(problem=f"not recording: {problem}" if problem else "", wait=None)
        try:
            wait_for_past(self._pool)
            recorded = recorded._replace(moments=self._current_moments())
        except PoolError as error:
            recorded = recorded._replace(problem=recorded.problem or f"cannot rewind: {error}")
        if recorded.moments is not known.moments or recorded.problem != known.problem or known.wait:
            self.recorded = recorded
            self._tell(recorded)
        return _SECONDS_BETWEEN_LOOKS

    def _current_moments(self) -> Moments:
        """Only the new ones are read, unless the oldest have been dropped."""
        recording, known = self.recorded.recording, self.recorded.moments
        assert recording
        if not (known and recording.moments(until=known[0].time)):
            return recording.moments() or ()
        new = recording.moments(since=known[-1].time + 1)
        return [*known, *new] if new else known
