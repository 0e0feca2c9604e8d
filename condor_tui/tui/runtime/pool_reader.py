"""The thread that opens a pool, keeps reading it, and closes it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from textual.message import Message

from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.runtime.tasks import Failed
from scheduler_core.pools import BadRequest, DumpPool, Pool, PoolError, PoolInfo
from scheduler_core.pools.wrapper import layers

_SECONDS_BETWEEN_READS = 1.0
_SECONDS_WHILE_LOADING = 0.1
_SECONDS_BETWEEN_PROGRESS = 0.2
_SECONDS_FOR_OPENING_TO_END = 15


@dataclass
class Opened(Message):
    info: PoolInfo


@dataclass
class NotOpened(Message):
    error: Exception


@dataclass
class Progress(Message):
    """How much of a dump has been read."""

    fraction: float


@dataclass
class Read(Message):
    pool_state: PoolState


@dataclass
class ReadFailed(Message):
    problem: str


class PoolReader:
    def __init__(
        self,
        open_pool: Callable[[], Pool],
        send: Callable[[Message], object],
        *,
        finish_opening: bool,
    ) -> None:
        """If `finish_opening` is set, `close` waits for a pool that is starting, to stop it."""
        self._opening_timeout = _SECONDS_FOR_OPENING_TO_END * finish_opening
        self._open_pool = open_pool
        self._send = send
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
            self._send(NotOpened(error))
            return
        finally:
            self._has_tried_opening.set()
        if self._is_closed and not self._opening_timeout:
            self.close()
            return
        self._send(Opened(pool.info))
        if isinstance(source := layers(pool)[-1], DumpPool):
            source.progress = self._send_progress
        self._keep_reading(pool)

    def _send_progress(self, fraction: float) -> None:
        if time.monotonic() >= self._next_progress_at:
            self._next_progress_at = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
            self._send(Progress(fraction))

    def _keep_reading(self, pool: Pool) -> None:
        pool_state, is_loading = None, False
        while not self._is_closed:
            self._wake.clear()
            try:
                snapshot = pool.snapshot(wait=_SECONDS_WHILE_LOADING * (1 if is_loading else 3))
                pool_state = PoolState.of(pool, snapshot, pool_state)
            except PoolError as error:
                if pool_state is None and isinstance(error, BadRequest):
                    self._send(NotOpened(error))
                    return
                self._send(ReadFailed(str(error)))
            except Exception as error:
                self._send(ReadFailed(f"internal error: {error!r}"))
                self._send(Failed(error))
            else:
                self._send(Read(pool_state))
                if not pool.info.is_live:
                    return
            is_loading = pool_state is not None and pool_state.is_loading
            self._wake.wait(_SECONDS_WHILE_LOADING if is_loading else _SECONDS_BETWEEN_READS)
