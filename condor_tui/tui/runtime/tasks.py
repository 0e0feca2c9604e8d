"""Work off the event loop.

The threads are daemons, unlike those of Textual's workers, so a hung pool cannot delay quitting.
"""

import math
import re
import threading
import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

from textual.message import Message
from textual.message_pump import MessagePump

from condor_tui.tui.runtime.key_priority import Superseded, running_task
from condor_tui.tui.runtime.terminal_app import TerminalApp
from scheduler_core.classad.ad import NotFetched
from scheduler_core.model.needs import EVERY_SLOT, Needs
from scheduler_core.pools import PoolError
from scheduler_core.pools.widening import not_recorded
from scheduler_core.support.cancel import checkpoint
from scheduler_core.support.throttle import Throttle

Answer = TypeVar("Answer")

_SECONDS_OF_QUIET_TYPING = 0.25
#: The owner of each task and query that reads a pool.
_owners: WeakKeyDictionary["LatestTask | RepeatedQuery", ref[MessagePump]] = WeakKeyDictionary()


@dataclass
class Failed(Message):
    """Background work raised an error that its owner does not handle."""

    error: Exception


@dataclass
class _Task:
    work: Callable[[], Any]
    on_done: Callable[[Any], object]
    on_error: Callable[[str], object] | None
    generation: int
    is_awaited: bool


class LatestTask:
    """Runs one task at a time, keeps only the newest waiting, and answers on the owner's loop."""

    def __init__(
        self, owner: MessagePump, *, is_unasked: bool = False, reads_pool: bool = True
    ) -> None:
        """Work that `is_unasked` pauses for keys, and for work that the user waits for."""
        if reads_pool:
            _owners[self] = ref(owner)
        self._owner, self._is_unasked = owner, is_unasked
        self._lock = threading.Lock()
        self._waiting: _Task | None = None
        self._generation = 0
        self._has_thread = False

    def run(
        self,
        work: Callable[[], Answer],
        on_done: Callable[[Answer], object],
        on_error: Callable[[str], object] | None = None,
        *,
        supersede: bool = True,
    ) -> None:
        """`on_error` gets the text of a PoolError or a ValueError.

        A refresh passes `supersede=False`, or steady refreshes would keep slow work from ending.
        A refresh counts as unasked, unless it takes the place of work that was asked for.
        """
        with self._lock:
            self._generation += supersede
            is_awaited = supersede and not self._is_unasked
            is_awaited |= self._waiting is not None and self._waiting.is_awaited
            self._waiting = _Task(work, on_done, on_error, self._generation, is_awaited)
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._serve, daemon=True).start()

    def cancel(self) -> None:
        with self._lock:
            self._generation += 1
            self._waiting = None

    def _serve(self) -> None:
        while True:
            with self._lock:
                task, self._waiting = self._waiting, None
                if task is None:
                    self._has_thread = False
                    return
            self._perform(task)

    def _perform(self, task: _Task) -> None:
        def is_old() -> bool:
            return task.generation != self._generation

        def answer(callback: Callable[[Any], object], value: object) -> None:
            on_loop(self._owner, lambda: is_old() or callback(value))

        try:
            with running_task(is_old, is_awaited=task.is_awaited):
                result = task.work()
                checkpoint()
                answer(task.on_done, result)
        except Superseded:
            pass
        except Exception as error:
            answer(partial(self._report, task), error)

    def _report(self, task: _Task, error: Exception) -> None:
        app = self._owner.app
        if isinstance(error, NotFetched) and isinstance(app, TerminalApp) and app.shows_recording:
            error = not_recorded(error)
        is_expected = isinstance(error, PoolError | ValueError)
        if task.on_error:
            task.on_error(str(error) if is_expected else f"internal error: {error!r}")
        if not (task.on_error and is_expected):
            self._owner.post_message(Failed(error))


class RepeatedQuery:
    """A throttled query of the pool. Its owner calls `run` at a new snapshot, if it `is_due`."""

    def __init__(self, owner: MessagePump, throttle: Throttle, *, is_unasked: bool = False) -> None:
        self.throttle = throttle
        #: Set this to skip the rest. A query that is under way is then followed by another.
        self.is_outdated = False
        self._task = LatestTask(owner, is_unasked=is_unasked)
        _owners[self] = ref(owner)

    @property
    def is_due(self) -> bool:
        return self.throttle.is_due or (self.is_outdated and self.throttle.seconds_left < math.inf)

    def run(
        self,
        work: Callable[[], Answer],
        on_done: Callable[[Answer], object],
        on_error: Callable[[str], object],
        *,
        supersede: bool = True,
    ) -> None:
        """Like `LatestTask.run`. An answer and an error both start the throttle's rest."""

        def finish(callback: Callable[[Any], object], result: object) -> None:
            self.throttle.finish()
            callback(result)

        self.is_outdated = False
        self.throttle.begin()
        self._task.run(
            work, partial(finish, on_done), partial(finish, on_error), supersede=supersede
        )

    def cancel(self, *, due_in: float = 0) -> None:
        """Drop the answer that is on its way, because the question has changed."""
        self.is_outdated = False
        self._task.cancel()
        self.throttle.due_in(due_in)


def cancel_reads(owners: Container[object]) -> None:
    """Drop the answers that are on their way to these owners, and make their queries due."""
    for work, owner in list(_owners.items()):
        if owner() in owners:
            work.cancel()


def announcing_fetch(
    owner: MessagePump, show: Callable[[str], object], likely: Callable[[], Needs]
) -> Callable[[str], Needs]:
    """The `likely` of `PoolState.answer` for typed text. It shows what is being fetched."""

    def before_fetching(key: str) -> Needs:
        needs = likely()
        texts = " ".join(needs.slots[EVERY_SLOT])
        typed = re.search(rf"\b{re.escape(key)}\b", texts, re.IGNORECASE)
        on_loop(owner, partial(show, f"fetching {typed[0] if typed else 'more'} of the slots…"))
        # A name that is still being typed must not cost the collector a query for each letter.
        time.sleep(_SECONDS_OF_QUIET_TYPING)
        checkpoint()
        return needs

    return before_fetching


def on_loop(owner: MessagePump, callback: Callable[[], object]) -> None:
    """Run `callback` on the owner's loop, from any thread, unless the owner has gone."""

    def call() -> None:
        # Textual would await whatever a callback returns.
        if owner.is_attached:
            callback()

    with suppress(RuntimeError):  # The loop has closed.
        owner.call_later(call)
