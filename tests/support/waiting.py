"""Waiting on a condition, in place of sleeping."""

import time

import pytest


def wait_until(condition, what="the condition", seconds=90):
    """Poll until `condition()` is truthy, and return it. The deadline only ends a hung test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result
