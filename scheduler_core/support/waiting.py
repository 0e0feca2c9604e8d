"""Waiting for a daemon to show a change that it has only accepted so far."""

import time
from collections.abc import Callable

_PAUSE_SECONDS = 0.3


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Whether the condition came true in that time."""
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(_PAUSE_SECONDS)
    return True
