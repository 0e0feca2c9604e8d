"""Lets long work stop early once nobody wants its answer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
_is_superseded: ContextVar[Callable[[], bool]] = ContextVar("is_superseded", default=lambda: False)


class Superseded(Exception):
    pass


@contextmanager
def superseded_when(condition: Callable[[], bool]) -> Iterator[None]:
    token = _is_superseded.set(condition)
    try:
        yield
    finally:
        _is_superseded.reset(token)


def checkpoint() -> None:
    if _is_superseded.get()():
        raise Superseded


def checked(items: Sequence[Item], every: int = 2000) -> Iterator[Item]:
    """The items, with a checkpoint now and then."""
    for start in range(0, len(items), every):
        checkpoint()
        yield from items[start : start + every]
