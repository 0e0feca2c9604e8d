"""Lets long work stop once nobody wants its answer, and stand aside while somebody waits.

Threads share the interpreter evenly, so a busy one makes a key press several times as slow.
Long loops therefore call `checkpoint` or `give_way` about every millisecond. In a program with no
screen, both do nothing.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from time import monotonic, sleep
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")

# Enough for the next step towards a paint, and less than the time between a held key's repeats.
_SECONDS_OF_WAY = 0.02
# Awaited work has longer steps, such as a sort.
_SECONDS_OF_WAY_FOR_WORK = 0.08
# The thread that writes a paint to the terminal needs the interpreter too.
_SECONDS_OF_WAY_FOR_OUTPUT = 0.003
# Longer than a paint takes, even on a busy machine.
_LONGEST_REST = 0.25
_LONGEST_NAP = 0.005
_STRIDE = 100


class Superseded(Exception):
    pass


class _Work(NamedTuple):
    is_superseded: Callable[[], bool] = bool
    is_awaited: bool = False


_work: ContextVar[_Work] = ContextVar("work", default=_Work())  # noqa: B039  (it is immutable)
_way_ends_at = 0.0
_screen_is_idle = threading.Event()
_screen_woke_at = float("-inf")


@contextmanager
def paced(is_superseded: Callable[[], bool], *, is_awaited: bool = False) -> Iterator[None]:
    """Other work stands aside for work that `is_awaited`, as long as that keeps moving."""
    token = _work.set(_Work(is_superseded, is_awaited))
    try:
        _stand_aside(until=is_superseded)
        yield
    finally:
        _work.reset(token)


def is_awaited() -> bool:
    """Whether somebody is waiting for the work that this thread does."""
    return _work.get().is_awaited


def make_way(seconds: float = _SECONDS_OF_WAY) -> None:
    """Have background work rest for a moment."""
    global _way_ends_at
    _way_ends_at = max(_way_ends_at, monotonic() + seconds)


def screen_wakes() -> None:
    """Have background work rest until `screen_sleeps`, unless the screen seems to be blocked."""
    global _screen_woke_at
    _screen_is_idle.clear()
    _screen_woke_at = monotonic()


def screen_sleeps() -> None:
    global _screen_woke_at
    make_way(_SECONDS_OF_WAY_FOR_OUTPUT)
    _screen_woke_at = float("-inf")
    _screen_is_idle.set()


def give_way() -> None:
    """For work that must not be left half done."""
    _stand_aside(until=bool)


def checkpoint() -> None:
    """As `give_way`, but raises Superseded if the answer is no longer wanted."""
    is_superseded = _work.get().is_superseded
    # Or it would hold up the work that has taken its place.
    _stand_aside(until=is_superseded)
    if is_superseded():
        raise Superseded


def _stand_aside(until: Callable[[], bool]) -> None:
    if _work.get().is_awaited:
        make_way(_SECONDS_OF_WAY_FOR_WORK)
    elif (now := monotonic()) < _way_ends_at or now < _screen_woke_at + _LONGEST_REST:
        _rest(now + _LONGEST_REST, until)


def _rest(latest: float, until: Callable[[], bool]) -> None:
    while not (_is_main_thread() or until()):
        if (rest := min(_screen_woke_at + _LONGEST_REST, latest) - monotonic()) > 0:
            _screen_is_idle.wait(rest)
        elif (rest := min(_way_ends_at, latest) - monotonic()) > 0:
            sleep(min(rest, _LONGEST_NAP))
        else:
            return


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def cancellable(items: Iterable[Item], every: int = _STRIDE) -> Iterator[Item]:
    """The items, with a `checkpoint` now and then."""
    return chain.from_iterable(_strides(iter(items), every, checkpoint))


def yielding(items: Iterable[Item], every: int = _STRIDE) -> Iterator[Item]:
    """The items, with a `give_way` now and then."""
    return chain.from_iterable(_strides(iter(items), every, give_way))


def _strides(items: Iterator[Item], length: int, pause: Callable[[], None]) -> Iterator[list[Item]]:
    while stride := list(islice(items, length)):
        pause()
        yield stride
