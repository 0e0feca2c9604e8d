"""The console's further tuning, which keeps keys quick while the heap holds a big pool."""

import ctypes
import gc
import re
import sys
import threading
import time

from rich.cells import cached_cell_len
from textual import screen

from condor_tui.tui.runtime.key_priority import KeyPriorityDriver
from condor_tui.tui.runtime.malloc_tuning import tune_malloc
from scheduler_core.support.caching import clear_bounded_caches
from scheduler_core.support.throttle import Throttle

# A key waits this long for the interpreter each time that background work holds it.
_SECONDS_BETWEEN_THREAD_SWITCHES = 0.0002
_GROWTH_BEFORE_COLLECTING = 1.05
_SECONDS_BETWEEN_CHECKS = 2
_SECONDS_OF_IDLE_KEYS = 10
_SECONDS_BETWEEN_CLEARINGS = 240
_LONGEST_WAIT_FOR_IDLE_KEYS = 600
# After it paints a typed letter, Textual waits up to two of these before it paints the result.
_SECONDS_BETWEEN_PAINTS = 1 / 180


def tune_for_console() -> None:
    sys.setswitchinterval(_SECONDS_BETWEEN_THREAD_SWITCHES)
    vars(screen)["UPDATE_PERIOD"] = _SECONDS_BETWEEN_PAINTS
    # A full collection stops the screen for as long as it takes to visit every job. So does a young
    # one that meets a new list of them, and it finds only a tenth of the garbage.
    gc.set_threshold(0)
    glibc = tune_malloc()
    threading.Thread(target=_collect_between_keys, args=[glibc], daemon=True).start()


def _collect_between_keys(glibc: ctypes.CDLL | None) -> None:
    blocks, throttle = sys.getallocatedblocks(), Throttle(100, longest=60)
    checked_at = cleared_at = time.monotonic()
    while True:
        time.sleep(_SECONDS_BETWEEN_CHECKS + throttle.seconds_left)
        now = time.monotonic()
        is_in_use = now - KeyPriorityDriver.last_input_at < _SECONDS_OF_IDLE_KEYS
        if is_in_use and now - checked_at < _LONGEST_WAIT_FOR_IDLE_KEYS:
            continue
        checked_at = now
        if must_clear := now - cleared_at > _SECONDS_BETWEEN_CLEARINGS:
            clear_bounded_caches()
            cached_cell_len.cache_clear()  # Rich keeps the text of cells that have long gone.
            re.purge()  # `re` keeps the readers' templates, each of which is as long as an ad.
            cleared_at = now
        if must_clear or sys.getallocatedblocks() > blocks * _GROWTH_BEFORE_COLLECTING:
            with throttle.round():
                gc.collect()
                if glibc:
                    glibc.malloc_trim(0)
            blocks = sys.getallocatedblocks()
