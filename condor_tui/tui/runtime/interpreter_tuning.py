"""Tuning of the interpreter that every command gets. Textual is too slow to import here."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A big pool is a million lasting objects, which the default of 700 would scan again and again.
_OBJECTS_PER_COLLECTION = 50_000
# The console and the command line walk traces of 1,000 levels, at a few frames for each.
_RECURSION_LIMIT = 15_000


@contextmanager
def tuned_for_command(*, ends_process: bool) -> Iterator[None]:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    try:
        yield
    finally:
        if ends_process:
            gc.freeze()  # The last collection would take a big pool apart, which only costs time.


def collect_garbage() -> None:
    """For after an analysis, which is large and has cycles, in a program that runs for long."""
    gc.collect()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the collector: ads hold no cycles, and searching them takes a third longer."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            # Mark the new objects as old, or the next allocation would search them all.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
