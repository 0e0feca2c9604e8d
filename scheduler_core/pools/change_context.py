"""What a caller can tell the record of the changes that it is about to make."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

from scheduler_core.model import Listing

_change: ContextVar[tuple[str, Iterator[int]] | None] = ContextVar("change", default=None)
_note = ContextVar("note", default="")
just_read: ContextVar[Listing | None] = ContextVar("just read", default=None)


@contextmanager
def one_change() -> Iterator[None]:
    """Make one record of this thread's calls, such as the batches of a big hold."""
    with _set_within(_change, _change.get() or _new_change()):
        yield


def noting(note: str) -> AbstractContextManager[None]:
    """Have the records of this thread's changes say why they were made."""
    return _set_within(_note, note)


def having_read(listing: Listing) -> AbstractContextManager[None]:
    """Lend the record the jobs that this thread has just read, to spare a second query."""
    return _set_within(just_read, listing)


def next_part() -> tuple[str, int, str]:
    """The record's id, the number of this call within it, and the note."""
    record_id, parts = _change.get() or _new_change()
    return record_id, next(parts), _note.get()


@contextmanager
def _set_within(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _new_change() -> tuple[str, Iterator[int]]:
    return os.urandom(5).hex(), count()
