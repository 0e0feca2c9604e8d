import random
import sys
import threading
from queue import SimpleQueue

import pytest

from scheduler_core.classad import ClassAd, holds, parse
from scheduler_core.condor_cli.cron_check import impossible_date
from scheduler_core.condor_cli.id_constraints import id_constraints
from scheduler_core.pools.condor import CondorPool
from scheduler_core.pools.condor.cache.poller import Deadline, Poller
from scheduler_core.transport.runner import LocalRunner, ToolError


def test_the_runner_passes_text_untouched():
    done = LocalRunner().run(
        ["sh", "-c", 'cat; printf %s "$0" >&2; exit 3', "$é"], seconds=60, stdin="a\r\n\udcff"
    )
    assert (done.status, done.out, done.err) == (3, "a\r\n\udcff", "$é")


def test_a_deadline_or_closing_ends_a_tool():
    runner, forever = LocalRunner(), [sys.executable, "-c", "import signal; signal.pause()"]
    with pytest.raises(ToolError, match="within"):
        runner.run(forever, seconds=0.1)
    threading.Timer(0.1, runner.close).start()
    with pytest.raises(ToolError, match="closed"):
        runner.run(forever, seconds=200)


def test_missing_tools_are_a_failure_and_not_an_empty_pool(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with CondorPool() as pool:
        for listing in (pool.snapshot(), pool.jobs(), pool.history(), pool.slots()):
            assert "not on PATH" in listing.failures[0].problem


@pytest.mark.parametrize("seed", range(10))
def test_id_constraints_choose_exactly_their_jobs(seed):
    rng = random.Random(seed)
    numbers = {(rng.randint(1, 8), rng.choice([None, *range(12)])) for _ in range(4 * seed)}
    constraints = [parse(text) for text in id_constraints(numbers)]
    for cluster in range(10):
        for proc in range(14):
            ad = ClassAd({"ClusterId": cluster, "ProcId": proc})
            is_wanted = not numbers.isdisjoint({(cluster, proc), (cluster, None)})
            assert sum(holds(each, ad) for each in constraints) == is_wanted


@pytest.mark.parametrize(
    ("days", "months", "is_possible"),
    [("30", "2", False), (31, "4,6", False), ("*/31", "2", False), ("29", "2", True),
     ("31", "2-3", True), ("30", "*/2", True), ("75", "2", True)],
)  # fmt: skip
def test_dates_that_never_come(days, months, is_possible):
    ad = ClassAd({"CronDayOfMonth": days, "CronMonth": months})
    assert (impossible_date(ad) is None) == is_possible


def test_a_slow_source_is_asked_less_often():
    now, starts = [0], []

    def read(fresh):
        starts.append(now[0])
        now[0] += 3

    poller = Poller(read, 2, lambda: now[0])
    while now[0] < 50:
        Deadline(None).wait_for(poller.poll())
        now[0] += 1
    assert starts == [0, 33]


class SlowSource:
    def __init__(self):
        self.now, self._works = 0, SimpleQueue()
        self.poller = Poller(self._read, 2, lambda: self.now)

    def _read(self, fresh):
        work = self._works.get()
        self.now += work

    def rest_before_a_reading_of(self, seconds):
        began = self.now
        while not (readings := self.poller.poll()):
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
    assert source.poller.feed("ap").problem == ""
    source.now += 5
    feed = source.poller.feed("ap")
    assert feed.problem == "it is slow to answer, so it is asked again in 25 s"
    assert feed.is_only_old
    source.rest_before_a_reading_of(9)
    assert source.poller.feed("ap").problem == ""


def test_fresh_data_is_read_after_it_was_asked_for():
    may_end, demands = threading.Event(), []
    poller = Poller(lambda fresh: (demands.append(fresh), may_end.wait()), 2)
    poller.poll()
    readings = poller.poll(fresh=True)
    may_end.set()
    Deadline(None).wait_for(readings)
    assert demands == [False, True]
