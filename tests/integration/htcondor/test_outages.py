import time
from pathlib import Path

import pytest

from scheduler_core.model import Hold, JobId, JobRef, Remove, SetPriority
from scheduler_core.model.daemon_ads import is_refilling
from scheduler_core.model.needs import Needs
from scheduler_core.pools import BadRequest, Unreachable, carry_out, make_plan
from tests.support.real_condor import SECOND_SCHEDD
from tests.support.waiting import wait_until

SECOND = "second@localhost"
BOTH = ["localhost#1.0", f"{SECOND}#1.0"]


@pytest.fixture
def two(start_condor):
    condor = start_condor(SECOND_SCHEDD + "TOOL.Q_QUERY_TIMEOUT = 8")
    condor.submit()
    condor.submit(schedd=SECOND)
    return condor


def ids(listing):
    return [str(job.id) for job in listing.jobs]


def failed(listing):
    return [feed.name for feed in listing.failures]


def test_ids_carry_the_schedd_exactly_when_there_are_several(two, connect):
    collector = two.run("condor_config_val", "COLLECTOR_HOST").strip()
    for options in ({}, {"pool": collector}):
        assert ids(connect(two, **options).snapshot()) == BOTH
        for name in ("localhost", SECOND):
            assert ids(connect(two, schedd=name, **options).jobs()) == ["1.0"]
    assert SECOND in connect(two, schedd="typo").jobs().failures[0].problem

    pool = connect(two, pool=collector)
    with pytest.raises(BadRequest):
        make_plan(pool, Hold(), [JobRef(1, 0)])
    with pytest.raises(BadRequest):
        pool.act(Hold(), [JobId(1, 0)])
    pool.act(Hold(), [JobId(1, 0, SECOND)])
    pool.act(SetPriority(2), [JobId(1, 0, "localhost")])
    assert (two.queue(), two.queue(schedd=SECOND)) == ({"1.0": "1"}, {"1.0": "5"})
    assert (two.queue("JobPrio"), two.queue("JobPrio", SECOND)) == ({"1.0": "2"}, {"1.0": "0"})
    assert [result.outcome for result in pool.reschedule()] == ["done", "done"]
    pool.act(Remove(), [job.id for job in pool.jobs().jobs])
    wait_until(lambda: sorted(ids(pool.history())) == BOTH, "both histories")


def test_a_hung_schedd_keeps_its_last_data_while_the_other_goes_on(two, connect):
    pool = connect(two)
    read_at = pool.snapshot().feeds[1].read_at
    with two.frozen("schedd", "second"):
        two.submit()
        wait_until(lambda: "localhost#2.0" in ids(pool.snapshot(wait=0.1)), "the new job")
        wait_until(lambda: failed(pool.snapshot(wait=0.1)) == [SECOND], "the stale mark")
        snapshot = pool.snapshot(wait=0)
        assert f"{SECOND}#1.0" in ids(snapshot)
        assert snapshot.feeds[1].read_at >= read_at
        plan = make_plan(pool, Hold(), [JobRef(2, 0, "localhost")])
        assert [result.outcome for result in carry_out(pool, plan)] == ["done"]
    wait_until(lambda: not pool.snapshot().failures, "recovery")


def test_priorities_that_cannot_be_read_again_are_said_to_be_stale(start_condor, connect):
    condor = start_condor()
    pool = connect(condor)
    before = pool.snapshot()
    assert (bool(before.users), before.warnings) == (True, ())
    with condor.frozen("negotiator"):
        assert "priorities are stale" in pool.snapshot().warnings[0]
    assert pool.snapshot().warnings == ()


def test_a_source_does_not_go_stale_while_a_fresh_snapshot_waits_for_another(
    start_condor, connect, monkeypatch
):
    pool = connect(start_condor())
    monkeypatch.setattr("scheduler_core.pools.condor.cache.feed_reader.STALE_SECONDS", 0)
    assert failed(pool.snapshot()) == []
    assert failed(pool.snapshot(wait=0)) == ["localhost", "collector"]


def test_history_does_not_wait_for_a_hung_schedd(two, connect):
    pool = connect(two)
    with two.frozen("schedd", "second"):
        assert failed(pool.history()) == [SECOND]


def test_an_action_that_times_out_is_unknown(two, connect):
    pool, schedd = connect(two, schedd=SECOND), two.daemon("schedd", "second")
    pool.runner.before = lambda argv: argv[0] == "condor_hold" and (schedd.suspend() or 1)
    (result,) = pool.act(Hold(), [JobId(1, 0)])
    assert result.outcome == "unknown"
    assert "did not confirm" in result.message


def test_ids_stay_when_a_schedd_leaves_the_collector(two, connect):
    pool = connect(two)
    pool.snapshot()
    two.run("condor_off", "-fast", "-daemon", "SCHEDD2")
    wait_until(lambda: two.schedds() == ["localhost"], "the ad to go")
    snapshot = pool.snapshot()
    assert (ids(snapshot), failed(snapshot)) == (BOTH, [SECOND])
    assert (ids(pool.jobs()), failed(pool.jobs())) == (BOTH[:1], [SECOND])


def test_a_local_schedd_that_is_down_is_not_an_empty_queue(two, connect):
    two.run("condor_off", "-fast", "-daemon", "SCHEDD")
    wait_until(lambda: two.schedds() == [SECOND], "the ad to go")
    pool = connect(two)
    assert (ids(pool.jobs()), failed(pool.jobs())) == (BOTH[1:], ["localhost"])
    with pytest.raises(Unreachable):
        make_plan(pool, Hold(), [JobRef(1, 0)])


def test_the_local_schedd_works_without_the_collector(two, connect):
    earlier = connect(two)
    slots = earlier.snapshot().slots
    collector = two.daemon("collector")
    two.run("condor_off", "-fast", "-daemon", "COLLECTOR")
    wait_until(lambda: not collector.is_running(), "the collector to stop")
    snapshot = earlier.snapshot()
    assert (ids(snapshot), failed(snapshot)) == (BOTH, [SECOND, "collector"])
    assert snapshot.slots is slots

    pool = connect(two)
    assert (ids(pool.jobs()), failed(pool.jobs())) == (["1.0"], ["collector"])
    assert failed(connect(two, schedd="localhost").jobs()) == []
    results = carry_out(pool, make_plan(pool, Hold(), [JobRef(1, 0)]))
    assert [result.outcome for result in results] == ["done"]


def test_the_first_answer_after_the_collectors_return_is_all_fresh(start_condor, connect):
    def read():
        return pool.snapshot_for(Needs(has_jobs=False).reading(["Name"]).also("daemons"))

    condor = start_condor()
    pool, collector = connect(condor), condor.daemon("collector")
    master = condor.run("condor_config_val", "MASTER_ADDRESS_FILE").strip()
    address = Path(master).read_text().splitlines()[0]
    wait_until(lambda: time.time() > collector.create_time() + 4, "the collector to age")
    stopped = read().now
    assert not is_refilling(read().daemons, stopped - 2, stopped)
    condor.run("condor_off", "-fast", "-addr", address, "-daemon", "COLLECTOR")
    wait_until(lambda: not collector.is_running(), "the collector to stop")
    assert "collector" in failed(read())
    condor.run("condor_on", "-addr", address, "-daemon", "COLLECTOR")
    wait_until(lambda: condor.run("condor_status", "-collector", "-af", "Name", check=False))
    snapshot = read()
    assert is_refilling(snapshot.daemons, stopped - 2, snapshot.now)


def test_a_hung_collector_keeps_its_slots_while_the_local_schedd_goes_on(start_condor, connect):
    # A schedd with work to report would itself hang on the collector.
    condor = start_condor("SCHEDD_INTERVAL = 3000")
    pool = connect(condor)
    slots = pool.snapshot().slots
    with condor.frozen("collector"):
        wait_until(lambda: failed(pool.snapshot(wait=0.1)) == ["collector"], "the stale mark")
        read_at = pool.snapshot(wait=0).feeds[0].read_at
        wait_until(
            lambda: pool.snapshot(wait=0.1).feeds[0].read_at > read_at, "the schedd's answer"
        )
        assert pool.snapshot(wait=0).slots is slots
    wait_until(lambda: not pool.snapshot().failures, "recovery")
