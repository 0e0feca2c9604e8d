"""More stack for a deep expression, only while it is needed.

HTCondor allows 1,000 levels and each costs a few frames, so Python's usual limit is too low. That
limit belongs to the host program and holds for all its threads. It is raised after a call has
overflowed, and put back when no thread is in such a call: lowering it under a thread that has gone
deeper can abort the interpreter.
"""

import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from scheduler_core.classad.limits import TOO_DEEP, BudgetExceeded

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RECURSION_LIMIT = 15_000

_lock = threading.RLock()
_calls_under_way = 0
#: The limit to put back; 0 while it has not been raised.
_host_limit = 0


def may_recurse(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a call that overflows the stack again with more, so it must be safe to repeat.

    If even the higher limit is too low, the call raises BudgetExceeded.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        global _calls_under_way
        _calls_under_way += 1  # No thread switch can split this, and a lock would slow every call.
        try:
            try:
                return function(*args, **kwargs)
            except RecursionError:
                raise_limit()
            try:
                return function(*args, **kwargs)
            except RecursionError:
                raise BudgetExceeded(TOO_DEEP) from None
        finally:
            _calls_under_way -= 1
            if _host_limit and not _calls_under_way:
                _restore_limit()

    return call


def budget_errors() -> tuple[type[Exception], ...]:
    """What to catch as too costly within `may_recurse`: an overflow only if no retry can help."""
    is_raised = sys.getrecursionlimit() >= RECURSION_LIMIT
    return (BudgetExceeded, RecursionError) if is_raised else (BudgetExceeded,)


def raise_limit() -> bool:
    """Take more stack, and tell whether there was more to take. Only within `may_recurse`."""
    global _host_limit
    with _lock:
        if (limit := sys.getrecursionlimit()) < RECURSION_LIMIT:
            _host_limit = limit
            sys.setrecursionlimit(RECURSION_LIMIT)
    return limit < RECURSION_LIMIT


def _restore_limit() -> None:
    """If a thread of the host's has gone past its limit meanwhile, a later call restores it."""
    from traceback import walk_stack

    global _host_limit
    with _lock:
        if sys.getrecursionlimit() != RECURSION_LIMIT:  # The host has set another.
            _host_limit = 0
        deepest = max(len(list(walk_stack(frame))) for frame in sys._current_frames().values())
        if deepest < _host_limit and not _calls_under_way:
            sys.setrecursionlimit(_host_limit)
            _host_limit = 0
