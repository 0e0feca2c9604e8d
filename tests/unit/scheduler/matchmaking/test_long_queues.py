"""Queues with more kinds of job than one Tick can look at."""

import pytest

from scheduler_core.classad import ClassAd, parse
from scheduler_core.model import JobStatus, Remove, SetPriority
from scheduler_core.scheduler import events
from scheduler_core.scheduler.state.state import WORK_PER_TICK
from tests.support.simulated_pool import ADMIN, machine, user

MANY = 2 * WORK_PER_TICK + 50


def all_different(sim, owner="alice", count=MANY, **common):
    ad = ClassAd({"Cmd": "/bin/job", **common})
    jobs = [ClassAd({"RequestDisk": 2000 + each}) for each in range(count)]
    return sim.request(events.Submit(user(owner), [events.NewCluster(ad, jobs)])).ids


@pytest.mark.parametrize(
    ("first", "others"),
    [
        ({"RequestMemory": 7000}, {"RequestMemory": 2000}),
        ({"ConcurrencyLimits": "db"}, {"ConcurrencyLimits": "db"}),
        ({}, {"Requirements": parse("TARGET.Cpus == 4")}),
    ],
)
def test_a_job_starts_behind_many_that_cannot_and_they_follow_in_order(pool, first, others):
    sim = pool(machine() + "[limits]\ndb = 1")
    blocker = sim.one(**first)
    waiting = all_different(sim, **others)
    small = sim.one()
    assert [run.job for run, _ in sim.starts] == [blocker, small]
    sim.act(SetPriority(1), waiting[-1])
    sim.act(Remove(), blocker, small)
    sim.advance(1)
    assert sim.starts[2][0].job == waiting[-1]
    sim.act(Remove(), waiting[-1])
    sim.advance(1)
    assert sim.starts[3][0].job == waiting[0]


def test_many_kinds_of_job_can_borrow_beyond_their_quota(pool):
    sim = pool(machine() + '[[group]]\nname = "g"\nusers = ["alice"]\nquota = 1\nsurplus = true')
    jobs = all_different(sim)
    assert [run.job for run, _ in sim.starts] == jobs[:4]


def test_many_kinds_that_give_way_to_their_owners_large_job_hold_up_nobody_else(pool):
    sim = pool(machine())
    # This puts bob behind alice.
    sim.one("bob", Seconds=60, RequestCpus=4)
    sim.advance(61)
    sim.request(events.SetUsage(ADMIN, ["bob@localhost"], 100.0))
    sim.one()
    large = sim.one(RequestCpus=4)
    sim.one(Seconds=1)
    sim.advance(20)
    small = all_different(sim)
    assert sim.status(sim.one("bob")) is JobStatus.RUNNING
    queue = sim.queue()
    assert {queue[job].string("WaitCode") for job in small} == {"reserved"}
    assert sim.status(large) is JobStatus.IDLE


def test_a_job_that_adds_a_formula_is_told_apart_by_what_that_reads(pool):
    sim = pool(machine())
    picky = {"Requirements": parse("Wanted && ProcId != 2")}
    jobs = [ClassAd({**picky, "Wanted": wanted}) for wanted in (False, True, True, True)]
    cluster = events.NewCluster(ClassAd({"Cmd": "/bin/job"}), jobs)
    sim.request(events.Submit(user("alice"), [cluster]))
    assert [run.job.proc for run, _ in sim.starts] == [1, 3]
