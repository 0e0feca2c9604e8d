"""What a caller can tell the record of the changes that it is about to make."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

from scheduler_core.model import Listing

_change: ContextVar[tuple[str, Iterator[int]] | None] = ContextVar("change", default=None)
_note = ContextVar("note", default="")
_just_read: ContextVar[Listing | None] = ContextVar("just read", default=None)


@contextmanager
def one_change() -> Iterator[None]:
    """Calls of this thread, such as the batches of a big hold, make one record."""
    token = _change.set(_change.get() or _new_change())
    try:
        yield
    finally:
        _change.reset(token)


@contextmanager
def noting(note: str) -> Iterator[None]:
    """The records of this thread's changes say why they were made."""
    token = _note.set(note)
    try:
        yield
    finally:
        _note.reset(token)


@contextmanager
def having_read(listing: Listing) -> Iterator[None]:
    """This thread has only just read the jobs that it acts on, so the record need not."""
    token = _just_read.set(listing)
    try:
        yield
    finally:
        _just_read.reset(token)


def just_read() -> Listing | None:
    return _just_read.get()


def next_part() -> tuple[str, int, str]:
    """The record's id, the number of this call within it, and the note."""
    record_id, parts = _change.get() or _new_change()
    return record_id, next(parts), _note.get()


def _new_change() -> tuple[str, Iterator[int]]:
    return os.urandom(5).hex(), count()
