"""Keeping key presses quick while other threads work, and while the heap holds a big pool."""

import asyncio
import ctypes
import gc
import platform
import re
import selectors
import sys
import threading
import time
from functools import lru_cache

from textual import screen
from textual.drivers.linux_driver import LinuxDriver
from textual.events import MouseMove
from textual.message import Message

from scheduler_core.support.cancel import make_way, screen_sleeps, screen_wakes

# A key waits this long for the interpreter each time that background work holds it.
_SECONDS_BETWEEN_THREAD_SWITCHES = 0.0002
# After it paints a typed letter, Textual waits up to two of these before it paints the result.
_SECONDS_BETWEEN_PAINTS = 1 / 180
_GROWTH_BEFORE_COLLECTING = 1.05
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_BYTES_RETURNED_AT_ONCE = 2**20
_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_OF_IDLE_KEYS = 10
_REST_PER_SECOND_OF_COLLECTING = 30
_SECONDS_BETWEEN_CLEARINGS = 240
_LONGEST_WAIT_FOR_IDLE_KEYS = 600


class KeyPriorityDriver(LinuxDriver):
    """It has background work stand aside as soon as a key is read, before the event loop has it."""

    last_input_at = time.monotonic()

    def start_application_mode(self) -> None:
        # Textual would draw on stderr, which may be redirected. Stdout is a terminal.
        self._file = open(1, "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def process_message(self, message: Message) -> None:
        if not isinstance(message, MouseMove):
            make_way()
            KeyPriorityDriver.last_input_at = time.monotonic()
        super().process_message(message)


class _KeyPrioritySelector(selectors.DefaultSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0:  # The loop has more to do.
            return super().select(0)
        screen_sleeps()
        try:
            return super().select(timeout)
        finally:
            screen_wakes()

    def close(self) -> None:
        screen_sleeps()
        super().close()


def key_priority_loop() -> asyncio.AbstractEventLoop:
    """Background work stands aside whenever this has something to do, for as long as it takes."""
    return asyncio.SelectorEventLoop(_KeyPrioritySelector())


def tune_interpreter() -> None:
    sys.setswitchinterval(_SECONDS_BETWEEN_THREAD_SWITCHES)
    vars(screen)["UPDATE_PERIOD"] = _SECONDS_BETWEEN_PAINTS
    # A full collection stops the screen for as long as it takes to visit every job. So does a young
    # one that meets a new list of them, and it finds only a tenth of the garbage.
    gc.set_threshold(0)
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        # Or each of many heaps would in time grow to hold the longest answer that a thread reads.
        glibc.mallopt(_M_ARENA_MAX, 1)
        # Or the one heap would keep twice that answer's length, once it is freed.
        glibc.mallopt(_M_MMAP_THRESHOLD, _BYTES_RETURNED_AT_ONCE)
    threading.Thread(target=_collect_between_keys, args=[glibc], daemon=True).start()


def clear_bounded_caches() -> None:
    """They would take days to fill with the expressions, names and cells of jobs that have left.

    A cache with a bound may drop any entry at any time, so this is safe for the libraries' too.
    """
    re.purge()  # It keeps the readers' templates, each of which is as long as an ad.
    kind = type(lru_cache(int))
    for each in gc.get_referrers(kind):
        if isinstance(each, kind) and each.cache_info().maxsize:
            each.cache_clear()


def _collect_between_keys(glibc: ctypes.CDLL | None) -> None:
    blocks, took, cleared_at = sys.getallocatedblocks(), 0.0, time.monotonic()
    had_turn_at = cleared_at
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS + took * _REST_PER_SECOND_OF_COLLECTING)
        now, began, took = time.monotonic(), time.thread_time(), 0
        is_in_use = now - KeyPriorityDriver.last_input_at < _SECONDS_OF_IDLE_KEYS
        if is_in_use and now - had_turn_at < _LONGEST_WAIT_FOR_IDLE_KEYS:
            continue
        had_turn_at = now
        if must_clear := now - cleared_at > _SECONDS_BETWEEN_CLEARINGS:
            clear_bounded_caches()
            cleared_at = now
        if must_clear or sys.getallocatedblocks() > blocks * _GROWTH_BEFORE_COLLECTING:
            gc.collect()
            if glibc:
                glibc.malloc_trim(0)
            blocks, took = sys.getallocatedblocks(), time.thread_time() - began
