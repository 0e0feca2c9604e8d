"""Keeping key presses quick while other threads work, and while the heap holds a big pool."""

import gc
import sys
import threading
import time

from textual.drivers.linux_driver import LinuxDriver
from textual.events import MouseMove
from textual.message import Message

from scheduler_core.pacing import make_way

# A key waits this long for the interpreter each time that background work holds it.
_SECONDS_BETWEEN_THREAD_SWITCHES = 0.0002
# Young objects are collected in short steps. A full collection stops the screen for as long as it
# takes to visit every job, so that is never left to the interpreter.
_GC_THRESHOLDS = (5000, 1, 2**30)
_GROWTH_BEFORE_COLLECTING = 1.05
_SECONDS_OF_IDLE_KEYS = 3
_REST_PER_SECOND_OF_COLLECTING = 50


class AttentiveDriver(LinuxDriver):
    """It has background work stand aside as soon as a key is read, before the event loop has it."""

    last_input_at = 0.0

    def process_message(self, message: Message) -> None:
        if not isinstance(message, MouseMove):
            make_way()
            AttentiveDriver.last_input_at = time.monotonic()
        super().process_message(message)


def tune_interpreter() -> None:
    sys.setswitchinterval(_SECONDS_BETWEEN_THREAD_SWITCHES)
    gc.set_threshold(*_GC_THRESHOLDS)
    threading.Thread(target=_collect_between_keys, daemon=True).start()


def _collect_between_keys() -> None:
    blocks, took = 0, 0.0
    while True:
        time.sleep(max(_SECONDS_OF_IDLE_KEYS, took * _REST_PER_SECOND_OF_COLLECTING))
        began, took = time.monotonic(), 0
        is_idle = began - AttentiveDriver.last_input_at > _SECONDS_OF_IDLE_KEYS
        if is_idle and sys.getallocatedblocks() > blocks * _GROWTH_BEFORE_COLLECTING:
            gc.collect()
            blocks, took = sys.getallocatedblocks(), time.monotonic() - began
