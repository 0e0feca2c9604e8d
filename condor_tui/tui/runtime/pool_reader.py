"""Reading the pool in the background: its snapshots, and whom it takes us for."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import wait
from typing import NamedTuple

from textual.message_pump import MessagePump

from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.runtime.key_priority import KeyPriorityDriver
from condor_tui.tui.runtime.recording_watcher import RecordingWatcher
from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.diagnosis.analysis.slot_needs import SHOWN
from scheduler_core.pools import BadRequest, DumpPool, Pool, PoolError, PoolInfo, Refused
from scheduler_core.pools.wrapper import layers
from scheduler_core.support.poller import Poller
from scheduler_core.support.throttle import Throttle

_SECONDS_BETWEEN_READS = 1.0
# A large pool is read and redrawn less often while no key is pressed.
_MANY_ADS, _SECONDS_BEFORE_RESTING, _SECONDS_WHILE_RESTING = 2000, 10, 7.5
_SECONDS_WHILE_LOADING = 0.1
_SECONDS_BETWEEN_PROGRESS = 0.2
_SECONDS_FOR_OPENING_TO_END = 15
# The identity is checked again, since a token or a ticket may run out while the console is open.
_SECONDS_BETWEEN_CHECKS, _SECONDS_AFTER_FAILURE = 300, 30


class ReaderCallbacks(NamedTuple):
    """What a PoolReader calls, from its own thread."""

    opened: Callable[[PoolInfo], object]
    not_opened: Callable[[Exception], object]
    #: Given how much of a dump has been read.
    progress: Callable[[float], object]
    read: Callable[[PoolState], object]
    read_failed: Callable[[str], object]
    internal_error: Callable[[Exception], object]
    #: Begins to follow the pool's recording. A PoolError counts as one of opening the pool.
    watch: Callable[[Pool], RecordingWatcher | None] = lambda _: None
    #: Gives the `EXTRA_PARTS` of the pane that is shown.
    extra_parts: Callable[[], Collection[str]] = tuple


class PoolReader:
    """Opens a pool, keeps reading and recording it, and closes it."""

    def __init__(
        self, open_pool: Callable[[], Pool], tell: ReaderCallbacks, *, finish_opening: bool
    ) -> None:
        """If `finish_opening` is set, `close` waits for a pool that is starting, to stop it."""
        self._opening_timeout = _SECONDS_FOR_OPENING_TO_END * finish_opening
        self._open_pool, self._tell = open_pool, tell
        self._pool: Pool | None = None
        self._watcher: RecordingWatcher | None = None
        self._state: PoolState | None = None
        self._is_closed = False
        self._progress, self._while_resting = Throttle(0), Throttle(0)
        self._poller = Poller("the console's pool", self._open_or_read)
        self._opening = self._poller.wake()

    def read_now(self) -> None:
        self._while_resting.due_in(0)
        self._poller.wake()

    def close(self) -> None:
        self._is_closed = True
        self._poller.stop()
        wait([self._opening], self._opening_timeout)
        pool, self._pool = self._pool, None
        if self._watcher:
            self._watcher.close()
        if pool:
            pool.close()

    def _open_or_read(self) -> float:
        """Open the pool in the first round, and read it in the others. Returns the pause."""
        if pool := self._pool:
            if not self._is_resting or self._while_resting.is_due:
                self._while_resting.due_in(_SECONDS_WHILE_RESTING)
                self._read(pool)
            if self._watcher and not self._is_loading:  # The first rows come first.
                self._watcher.begin_recording()
            return _SECONDS_WHILE_LOADING if self._is_loading else _SECONDS_BETWEEN_READS
        if not self._is_closed:
            self._open()
        return 0

    @property
    def _is_loading(self) -> bool:
        return self._state is not None and self._state.is_loading

    @property
    def _is_resting(self) -> bool:
        if self._state is None or self._is_loading:
            return False
        size = len(self._state.snapshot.jobs) + len(self._state.snapshot.slots)
        untouched = time.monotonic() - KeyPriorityDriver.last_input_at
        return size > _MANY_ADS and untouched > _SECONDS_BEFORE_RESTING

    def _open(self) -> None:
        try:
            pool = self._pool = self._open_pool()
            self._watcher = self._tell.watch(pool)
        except Exception as error:
            self._give_up(error)
            return
        if self._is_closed and not self._opening_timeout:
            self.close()
            return
        self._tell.opened(pool.info)
        if isinstance(source := layers(pool)[-1], DumpPool):
            source.progress = self._send_progress

    def _give_up(self, error: Exception) -> None:
        self._poller.stop()
        self._tell.not_opened(error)

    def _send_progress(self, fraction: float) -> None:
        if self._progress.is_due:
            self._progress.due_in(_SECONDS_BETWEEN_PROGRESS)
            self._tell.progress(fraction)

    def _read(self, pool: Pool) -> None:
        try:
            seconds = _SECONDS_WHILE_LOADING * (1 if self._is_loading else 3)
            snapshot = pool.snapshot_for(SHOWN.also(*self._tell.extra_parts()), wait=seconds)
            self._state = PoolState.of(pool, snapshot, self._state, is_resting=self._is_resting)
        except PoolError as error:
            if self._state is None and isinstance(error, BadRequest):
                self._give_up(error)
            else:
                self._tell.read_failed(str(error))
        except Exception as error:
            self._tell.read_failed(f"internal error: {error!r}")
            self._tell.internal_error(error)
        else:
            self._tell.read(self._state)
            if not pool.info.is_live:
                self._poller.stop()


class Identity:
    def __init__(self, owner: MessagePump, on_change: Callable[[], object]) -> None:
        #: The name that the pool knows us by; empty until it has answered.
        self.user = ""
        #: Why the pool would refuse our changes, if it would.
        self.problem = ""
        self._on_change = on_change
        self._task, self._throttle = LatestTask(owner), Throttle(0)

    def check_if_due(self, pool: Pool) -> None:
        if self._throttle.is_due:
            self._throttle.begin()
            self._task.run(lambda: _ask_identity(pool), lambda answer: self._use(*answer))

    def _use(self, user: str, problem: str) -> None:
        self.user, self.problem = user, problem
        self._throttle.due_in(_SECONDS_BETWEEN_CHECKS if user else _SECONDS_AFTER_FAILURE)
        self._on_change()


def _ask_identity(pool: Pool) -> tuple[str, str]:
    try:
        return pool.identity(), ""
    except Refused as error:
        return "", str(error)
    except PoolError:
        return "", ""  # The feeds tell of a pool that is down.
