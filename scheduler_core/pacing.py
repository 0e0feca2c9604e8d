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

# Enough to draw a screen, and less than the time between the repeats of a held key.
_SECONDS_OF_WAY = 0.025
_STRIDE = 100


class Superseded(Exception):
    pass


class _Work(NamedTuple):
    is_superseded: Callable[[], bool] = bool
    is_awaited: bool = False


_work: ContextVar[_Work] = ContextVar("work", default=_Work())  # noqa: B039  (it is immutable)
_way_ends_at = 0.0


@contextmanager
def paced(is_superseded: Callable[[], bool], *, is_awaited: bool = False) -> Iterator[None]:
    """Other work stands aside for work that `is_awaited`, as long as that keeps moving."""
    token = _work.set(_Work(is_superseded, is_awaited))
    try:
        give_way()
        yield
    finally:
        _work.reset(token)


def make_way() -> None:
    """Have background work rest for a moment."""
    global _way_ends_at
    _way_ends_at = monotonic() + _SECONDS_OF_WAY


def give_way() -> None:
    """For work that must not be left half done."""
    if _work.get().is_awaited:
        make_way()
    elif (rest := _way_ends_at - monotonic()) > 0 and not _is_main_thread():
        sleep(rest)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def checkpoint() -> None:
    """As `give_way`, but raises Superseded if the answer is no longer wanted."""
    give_way()
    if _work.get().is_superseded():
        raise Superseded


def checked(items: Iterable[Item], every: int = _STRIDE) -> Iterator[Item]:
    """The items, with a `checkpoint` now and then."""
    return chain.from_iterable(_strides(iter(items), every, checkpoint))


def giving_way(items: Iterable[Item], every: int = _STRIDE) -> Iterator[Item]:
    """The items, with a `give_way` now and then."""
    return chain.from_iterable(_strides(iter(items), every, give_way))


def _strides(items: Iterator[Item], length: int, pause: Callable[[], None]) -> Iterator[list[Item]]:
    while stride := list(islice(items, length)):
        pause()
        yield stride
