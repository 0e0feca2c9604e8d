"""Background work and the garbage collector give way to keys."""

import asyncio
import re
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from rich.cells import cached_cell_len

from condor_tui.tui.runtime import console_tuning, key_priority
from scheduler_core.support import cancel
from scheduler_core.support.caching import bounded_cache


def test_background_work_waits_for_a_busy_event_loop_to_sleep(monkeypatch):
    monkeypatch.setattr(key_priority, "_LONGEST_PAUSE", 1000)
    monkeypatch.setattr(key_priority, "_paused_until", 0)
    worker = threading.Thread(target=cancel.checkpoint, daemon=True)

    async def paint():
        await asyncio.sleep(0.001)
        while key_priority._loop_woke_at < 0:  # That was over before the loop could sleep.
            await asyncio.sleep(0.01)
        worker.start()
        worker.join(0.05)
        assert worker.is_alive()
        await asyncio.to_thread(worker.join, 60)
        assert not worker.is_alive()

    with asyncio.Runner(loop_factory=key_priority.key_priority_loop) as runner:
        runner.run(paint())


@pytest.mark.parametrize(("last_key_at", "first_collection_at"), [(100, 110), (10_000, 600)])
def test_garbage_waits_for_a_pause_in_the_keys_but_not_for_ever(
    monkeypatch, last_key_at, first_collection_at
):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def sleep(seconds):
        clock.now += seconds
        assert clock.now < 1000
        console_tuning.KeyPriorityDriver.last_input_at = min(clock.now, last_key_at)

    def collect():
        raise InterruptedError

    clock.sleep = sleep
    growing = SimpleNamespace(getallocatedblocks=lambda: 1000 + clock.now)
    monkeypatch.setattr(console_tuning.KeyPriorityDriver, "last_input_at", 0)
    monkeypatch.setattr(console_tuning, "time", clock)
    monkeypatch.setattr(console_tuning, "sys", growing)
    monkeypatch.setattr(console_tuning, "gc", SimpleNamespace(collect=collect))
    monkeypatch.setattr(console_tuning, "clear_bounded_caches", lambda: None)
    with pytest.raises(InterruptedError):
        console_tuning._collect_between_keys(None)
    assert clock.now == first_collection_at


def test_our_caches_and_the_compiled_patterns_are_dropped_now_and_then(monkeypatch):
    clock = Mock(monotonic=Mock(side_effect=[0, 1000]))
    monkeypatch.setattr(console_tuning.KeyPriorityDriver, "last_input_at", 0)
    monkeypatch.setattr(console_tuning, "time", clock)
    monkeypatch.setattr(console_tuning, "gc", Mock(collect=Mock(side_effect=InterruptedError)))
    bounded = bounded_cache(8)(object)
    first, template = bounded(), re.compile("Owner = (.*)")
    cached_cell_len("a job that has left")
    with pytest.raises(InterruptedError):
        console_tuning._collect_between_keys(None)
    assert re.compile(template.pattern) is not template
    assert bounded() is not first
    assert cached_cell_len.cache_info().currsize == 0


def test_background_work_rests_after_a_key_unless_it_is_awaited(monkeypatch):
    rests = []
    monkeypatch.setattr(key_priority, "_PAUSE_FOR_AWAITED_WORK", 1000)
    monkeypatch.setattr(key_priority, "_paused_until", 0)
    monkeypatch.setattr(
        key_priority, "sleep", lambda _: rests.append(threading.current_thread().name)
    )

    def work(name, *, is_awaited):
        def run():
            with key_priority.running_task(bool, is_awaited=is_awaited):
                list(cancel.cancellable(range(3)))

        thread = threading.Thread(target=run, name=name)
        thread.start()
        thread.join()

    work("alone", is_awaited=False)
    work("asked for", is_awaited=True)
    work("beside it", is_awaited=False)
    cancel.checkpoint()
    assert {"alone", "asked for", "beside it", "MainThread"} & set(rests) == {"beside it"}
