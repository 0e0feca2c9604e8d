"""Keeping a live pool's recording going: its pace, and what becomes of a failure."""

import logging
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from scheduler_core.files.recording_options import RecordingOptions as RecordingOptions
from scheduler_core.pools.pool import BadRequest, Pool, PoolError
from scheduler_core.recording.writing.session import Session
from scheduler_core.recording.writing.store import InUse, RecordingStore
from scheduler_core.support.poller import Poller

_log = logging.getLogger(__name__)


class Recorder:
    """`is_incidental` is for a program that records beside its real work, as the console does."""

    def __init__(
        self,
        pool: Pool,
        folder: str | os.PathLike[str],
        options: RecordingOptions | None = None,
        *,
        is_incidental: bool = False,
        after_reading: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if not pool.info.is_live:
            raise BadRequest(f"a {pool.info.kind} does not change, so it cannot be recorded")
        self.folder, self.options = Path(folder), options or RecordingOptions()
        #: Why the last reading was not recorded; empty if it was, or if another process records.
        self.problem = ""
        self._pool, self._is_incidental, self._clock = pool, is_incidental, clock
        self._after_reading = after_reading
        self._session: Session | None = None
        self._busy, self._is_closed = threading.Lock(), False
        self._poller = Poller("the pool to record", self.record_or_note)

    @property
    def is_writing(self) -> bool:
        return self._session is not None

    def open(self) -> Session:
        """Take the recording, unless this recorder has it. Raises InUse, or another PoolError."""
        if self._session and not self._session.store.is_in_place:
            self._end_session()
        if self._session is None:
            store = RecordingStore(self.folder)
            try:
                self._session = Session(
                    self._pool, store, self.options, self._is_incidental, self._clock
                )
            except BaseException:
                store.close()
                raise
        return self._session

    def record(self) -> None:
        """Take one reading. Raises PoolError."""
        session = self.open()
        session.write_pending()
        try:
            session.read()
        except BaseException:
            # The session may now be ahead of the recording, so the next one begins from that.
            self._end_session()
            raise
        session.write_pending()

    def record_or_note(self) -> float:
        """Take a reading, or set `problem`. Gives the seconds until the next is due."""
        known = self.problem
        with self._busy:
            try:
                if not self._is_closed:
                    self.record()
                self.problem = ""
            except InUse:
                self.problem = ""
            except PoolError as error:
                self.problem = str(error)
            except Exception as error:
                _log.exception("a reading went wrong")
                self.problem = f"a reading went wrong ({error!r})"
            self._after_reading()
            session = None if self.problem else self._session
        if self._is_closed:
            self.close()
        elif self.problem != known:
            _log.warning(f"not recording: {self.problem}" if self.problem else "recording again")
        return session.pace.seconds_left if session else self.options.every

    def start(self) -> None:
        """Record on a thread of its own until `close`."""
        self._poller.wake()

    def close(self) -> None:
        """It does not wait for a reading that is under way."""
        self._is_closed = True
        self._poller.stop()
        if self._busy.acquire(blocking=False):
            self._end_session()
            self._busy.release()

    def _end_session(self) -> None:
        session, self._session = self._session, None
        if session:
            session.recording.close()
            session.store.close()
