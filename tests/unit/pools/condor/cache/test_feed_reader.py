"""How often a live source is read."""

import threading
from queue import SimpleQueue

import pytest

from scheduler_core.pools.condor.cache.feed_reader import Deadline, FeedReader
from scheduler_core.transport.runner import ToolError


def test_a_slow_source_is_asked_less_often():
    now, starts = [0], []

    def read(fresh):
        starts.append(now[0])
        now[0] += 3

    reader = FeedReader(read, 2, lambda: now[0])
    while now[0] < 50:
        Deadline(None).wait_for(reader.poll())
        now[0] += 1
    assert starts == [0, 33]


class SlowSource:
    def __init__(self):
        self.now, self._works = 0, SimpleQueue()
        self.reader = FeedReader(self._read, 2, lambda: self.now)

    def _read(self, fresh):
        work = self._works.get()
        self.now += work

    def rest_before_a_reading_of(self, seconds):
        began = self.now
        while not (readings := self.reader.poll()):
            self.now += 1
        rest = self.now - began
        self._works.put(seconds)
        Deadline(None).wait_for(readings)
        return rest


@pytest.mark.parametrize(
    ("works", "rests"),
    [((0, 13, 0), [0, 2, 2]), ((13, 0, 0), [0, 30, 2]), ((9, 9, 9), [0, 30, 90])],
)
def test_one_slow_answer_causes_no_long_gap(works, rests):
    assert list(map(SlowSource().rest_before_a_reading_of, works)) == rests


def test_old_data_is_stale_though_nothing_failed():
    source = SlowSource()
    for _ in range(2):
        source.rest_before_a_reading_of(9)
    source.now += 60
    assert source.reader.feed("ap").problem == ""
    source.now += 5
    feed = source.reader.feed("ap")
    assert feed.problem == "it is slow to answer, so it is asked again in 25 s"
    assert feed.is_only_old
    source.rest_before_a_reading_of(9)
    assert source.reader.feed("ap").problem == ""


def test_data_that_was_read_fresh_is_not_old():
    source = SlowSource()
    source.rest_before_a_reading_of(1)
    source.now += 100
    assert [source.reader.feed("ap", fresh=is_so).is_only_old for is_so in (True, False)] == [0, 1]


@pytest.mark.parametrize(("fails", "expected"), [(False, [False, True]), (True, [False])])
def test_fresh_data_is_read_after_it_was_asked_for_unless_the_source_fails(fails, expected):
    has_begun, may_end, demands = threading.Event(), threading.Event(), []

    def read(fresh):
        demands.append(fresh)
        has_begun.set()
        may_end.wait()
        if fails:
            raise ToolError("it is down")

    reader = FeedReader(read, 2)
    reader.poll()
    has_begun.wait()
    readings = reader.poll(fresh=True)
    may_end.set()
    Deadline(None).wait_for(readings)
    assert (demands, reader.problem) == (expected, "it is down" * fails)
