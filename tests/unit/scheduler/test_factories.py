import pytest

from scheduler_core.classad import Expr
from scheduler_core.model import Edit, Factory, Hold, JobId, Outcome, Release, Remove
from scheduler_core.scheduler.step import JobEventKind
from tests.support.simulated_pool import ADMIN, machine, user

FACTORY = JobId(1, -1)


def factories(sim):
    return [Factory.of(ad) for ad in sim.scheduler.factories(ADMIN)]


@pytest.mark.parametrize(
    ("limits", "in_queue"),
    [
        ({"JobMaterializeLimit": 3}, 3),
        ({"JobMaterializeMaxIdle": 2}, 6),
        ({"JobMaterializeLimit": 5, "JobMaterializeMaxIdle": 2}, 5),
        ({"JobMaterializeLimit": 0}, 20),
    ],
)
def test_the_limits_bound_the_queue_until_every_job_has_run(pool, limits, in_queue):
    sim = pool(machine(cpus=4))
    jobs = sim.submit(count=20, Seconds=10, **limits)
    assert len(sim.queue()) == in_queue
    while sim.queue():
        assert len(sim.queue()) <= in_queue
        sim.advance(7)
        sim.restart()
    assert [run.job for run, _ in sim.starts] == jobs
    assert not factories(sim)
    assert {key.kind for key in sim.store} == {"pool", "usage"}


def test_held_jobs_count_as_idle_and_so_stop_a_failing_cluster(pool):
    sim = pool(machine(cpus=1))
    sim.submit(count=20, Seconds=1, OnExitHold=True, JobMaterializeMaxIdle=3)
    sim.advance(100)
    assert (len(sim.starts), factories(sim)[0].unmade) == (4, 16)
    sim.act(Remove(), JobId(1, 0), JobId(1, 1))
    assert factories(sim)[0].unmade < 16


def test_a_paused_factory_makes_nothing_even_after_a_restart(pool):
    sim = pool(machine())
    sim.submit(count=3, Seconds=1, JobMaterializeLimit=1)
    assert sim.act(Hold(), FACTORY, by=user("bob")) == [Outcome.DENIED]
    assert sim.act(Hold(), FACTORY, FACTORY, by=user("alice")) == [Outcome.DONE, Outcome.UNCHANGED]
    sim.advance(10)
    sim.restart()
    assert (sim.queue(), factories(sim)[0].is_paused) == ({}, True)
    assert sim.act(Edit("Note", Expr("1")), FACTORY) == [Outcome.WRONG_STATE]
    sim.act(Release(), FACTORY)
    sim.advance(10)
    assert len(sim.history) == 3


def test_a_removed_factory_leaves_its_jobs_and_ends_the_others_in_the_log(pool):
    sim = pool(machine())
    sim.submit(count=4, Seconds=5, JobMaterializeLimit=1)
    sim.act(Remove(), FACTORY)
    sim.advance(10)
    kinds = [event.kind for event in sim.log]
    assert (kinds.count(JobEventKind.SUBMITTED), kinds.count(JobEventKind.ABORTED)) == (4, 3)
    assert (len(sim.history), factories(sim)) == (1, [])
    assert {key.kind for key in sim.store} == {"pool", "usage"}
