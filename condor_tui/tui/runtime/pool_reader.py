"""Reading the pool in the background: its snapshots, and whom it takes us for."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from textual.message_pump import MessagePump

from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.pools import BadRequest, DumpPool, Pool, PoolError, PoolInfo, Refused
from scheduler_core.pools.wrapper import layers
from scheduler_core.support.throttle import Throttle

_SECONDS_BETWEEN_READS = 1.0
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


class PoolReader:
    """The thread that opens a pool, keeps reading it, and closes it."""

    def __init__(
        self, open_pool: Callable[[], Pool], tell: ReaderCallbacks, *, finish_opening: bool
    ) -> None:
        """If `finish_opening` is set, `close` waits for a pool that is starting, to stop it."""
        self._opening_timeout = _SECONDS_FOR_OPENING_TO_END * finish_opening
        self._open_pool = open_pool
        self._tell = tell
        self._pool: Pool | None = None
        self._has_tried_opening = threading.Event()
        self._is_closed = False
        self._next_progress_at = 0.0
        self._wake = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def read_now(self) -> None:
        self._wake.set()

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()
        self._has_tried_opening.wait(self._opening_timeout)
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _run(self) -> None:
        try:
            pool = self._pool = self._open_pool()
        except Exception as error:
            self._tell.not_opened(error)
            return
        finally:
            self._has_tried_opening.set()
        if self._is_closed and not self._opening_timeout:
            self.close()
            return
        self._tell.opened(pool.info)
        if isinstance(source := layers(pool)[-1], DumpPool):
            source.progress = self._send_progress
        self._keep_reading(pool)

    def _send_progress(self, fraction: float) -> None:
        if time.monotonic() >= self._next_progress_at:
            self._next_progress_at = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
            self._tell.progress(fraction)

    def _keep_reading(self, pool: Pool) -> None:
        pool_state, is_loading = None, False
        while not self._is_closed:
            self._wake.clear()
            try:
                snapshot = pool.snapshot(wait=_SECONDS_WHILE_LOADING * (1 if is_loading else 3))
                pool_state = PoolState.of(pool, snapshot, pool_state)
            except PoolError as error:
                if pool_state is None and isinstance(error, BadRequest):
                    self._tell.not_opened(error)
                    return
                self._tell.read_failed(str(error))
            except Exception as error:
                self._tell.read_failed(f"internal error: {error!r}")
                self._tell.internal_error(error)
            else:
                self._tell.read(pool_state)
                if not pool.info.is_live:
                    return
            is_loading = pool_state is not None and pool_state.is_loading
            self._wake.wait(_SECONDS_WHILE_LOADING if is_loading else _SECONDS_BETWEEN_READS)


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
