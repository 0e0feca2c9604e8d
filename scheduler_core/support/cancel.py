"""Points in long loops at which a program may pause the work, or cancel it.

A long loop reaches one about every millisecond. Until a program sets the hook, they do nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")

#: Runs on the working thread, and may block. It may raise only if its argument is true.
hook: Callable[[bool], object] = bool


def checkpoint(*, may_cancel: bool = True) -> None:
    hook(may_cancel)


def cancellable(items: Iterable[Item], every: int = 100) -> Iterator[Item]:
    """The items, with a checkpoint now and then."""
    return chain.from_iterable(_batches(iter(items), every, may_cancel=True))


def yielding(items: Iterable[Item], every: int = 100) -> Iterator[Item]:
    """As `cancellable`, for work that may be paused but must not be left half done."""
    return chain.from_iterable(_batches(iter(items), every, may_cancel=False))


def _batches(items: Iterator[Item], size: int, *, may_cancel: bool) -> Iterator[list[Item]]:
    while batch := list(islice(items, size)):
        hook(may_cancel)
        yield batch
