import threading
from queue import SimpleQueue
from unittest.mock import Mock

import pytest

from scheduler_core.support import poller as polling
from scheduler_core.support.poller import Poller


class Work:
    """Each round waits until the test says what it returns or raises."""

    def __init__(self):
        self.threads, self.answers = SimpleQueue(), SimpleQueue()
        self.poller = Poller("test", self)

    def __call__(self):
        self.threads.put(threading.current_thread())
        if isinstance(answer := self.answers.get(), Exception):
            raise answer
        return answer

    def end_round(self, answer=None):
        thread = self.threads.get()
        self.answers.put(answer)
        return thread


def test_wakes_during_a_round_share_the_next_and_then_the_thread_ends():
    work = Work()
    first, thread = work.poller.wake(), work.threads.get()
    second = work.poller.wake()
    assert work.poller.wake() is second
    assert (work.poller.round, work.threads.empty()) == (first, True)
    work.answers.put(None)
    assert work.end_round() is thread
    thread.join()
    assert (first.done(), second.done(), work.poller.round) == (True, True, None)
    work.poller.wake()
    assert work.end_round() is not thread


def test_work_is_repeated_when_it_asks_or_fails(monkeypatch, caplog):
    monkeypatch.setattr(polling, "_FIRST_PAUSE", 0.001)
    work = Work()
    work.poller.wake()
    for answer in (0.001, OSError("no route"), None):
        thread = work.end_round(answer)
    thread.join()
    assert "no route" in caplog.text


def test_a_stopped_poller_begins_no_round_and_keeps_nobody_waiting():
    work = Work()
    work.poller.wake()
    thread = work.threads.get()
    asked = work.poller.wake()
    work.poller.stop()
    work.answers.put(3600)
    thread.join()
    assert (asked.done(), work.threads.empty()) == (True, True)


def test_a_thread_that_cannot_start_leaves_no_round_to_wait_for(monkeypatch):
    work = Work()
    monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("no threads")))
    with pytest.raises(RuntimeError):
        work.poller.wake()
    assert work.poller.round is None
