import pytest

from scheduler_core.model import Hold, JobStatus
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import RestartWorker
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.step import RecordKey
from tests.support.simulated_pool import HOST, MONDAY_NOON, machine

TWO = machine("a") + machine("b")


def lease(sim, job):
    return sim.ad(job).string("LeaseState")


@pytest.mark.parametrize("seconds", [3, 180])
def test_a_frozen_workers_job_moves_when_its_lease_ends(pool, seconds):
    sim = pool(TWO)
    job = sim.one(JobLeaseDuration=seconds)
    sim.freeze("a")
    sim.advance(seconds - 0.5)
    assert (lease(sim, job), sim.ad(job).value("LeaseExpires")) == ("silent", MONDAY_NOON + seconds)
    assert sim.ad(sim.one()).string("RemoteHost").endswith("@b")
    assert RestartWorker("a") not in sim.sent
    sim.advance(0.5)
    assert [(run.machine, at - MONDAY_NOON) for run, at in sim.starts if run.job == job] == [
        ("a", 0),
        ("b", seconds),
    ]
    assert RestartWorker("a") in sim.sent


def test_a_worker_that_returns_in_time_keeps_its_jobs(pool):
    sim = pool(TWO)
    job = sim.one(JobLeaseDuration=10)
    sim.freeze("a")
    sim.advance(9)
    sim.thaw("a")
    sim.advance(100)
    assert (len(sim.starts), lease(sim, job)) == (1, "healthy")


def test_late_reports_from_an_old_run_change_nothing(pool):
    sim = pool(TWO)
    job = sim.one(JobLeaseDuration=3)
    old = sim.starts[0][0].id
    sim.freeze("a")
    sim.advance(4)
    before = sim.ad(job)
    sim.request(events.RunMeasured(old, events.Usage(memory_kb=10**9)))
    sim.request(events.RunEnded(old, events.Exited(1)))
    assert sim.ad(job) == before


def test_a_run_that_finished_under_a_frozen_worker_is_completed(pool):
    sim = pool(TWO)
    job = sim.one(JobLeaseDuration=5, Seconds=2)
    sim.freeze("a")
    sim.advance(5)
    assert (sim.status(job), len(sim.starts)) == (JobStatus.COMPLETED, 1)


def test_a_job_waits_while_its_old_run_may_be_alive(pool):
    sim = pool(TWO)
    job = sim.one(JobLeaseDuration=3)
    sim.freeze("a")
    sim.can_kill = False
    sim.advance(60)
    sim.restart()
    assert (sim.wait(job), lease(sim, job), len(sim.starts)) == ("unconfirmed", "expired", 1)
    sim.can_kill = True
    sim.advance(5)
    assert len(sim.starts) == 2


def test_a_hold_works_without_the_worker(pool):
    sim = pool(TWO)
    job = sim.one()
    sim.freeze("a")
    sim.act(Hold(), job)
    sim.advance(10)
    assert not sim.alive()


def test_an_idle_frozen_worker_is_replaced_too(pool):
    sim = pool(TWO)
    sim.freeze("b")
    sim.advance(61)
    assert sim.sent == [RestartWorker("b")]


@pytest.mark.parametrize("absence", ["stall", "suspend", "restart"])
def test_the_schedulers_own_absence_expires_nothing(pool, absence):
    sim = pool(TWO)
    sim.one(JobLeaseDuration=3)
    sim.freeze("a")
    sim.advance(1)
    if absence == "stall":
        sim.elapsed += 2.1
    elif absence == "suspend":
        sim.set_clock(1000)
    else:
        sim.restart(1000)
    sim.advance(2.5)
    sim.thaw("a")
    sim.advance(10)
    assert len(sim.starts) == 1


def test_a_silent_remote_run_is_never_replaced(pool):
    sim = pool()
    job = sim.one(JobUniverse=9, GridResource="ec2 http://127.0.0.1", JobLeaseDuration=3)
    sim.freeze("")
    sim.request(events.RunSilent(sim.starts[0][0].id, "the endpoint is down"))
    sim.advance(1000)
    assert (lease(sim, job), sim.status(job), len(sim.starts)) == ("silent", JobStatus.RUNNING, 1)


def test_a_backend_can_ask_for_a_pause(pool):
    sim = pool()
    job = sim.one()
    sim.end(sim.alive()[0], events.Stopped("no capacity", retry_after=30))
    sim.advance(29)
    assert sim.wait(job) == "backoff"
    sim.advance(1)
    assert len(sim.starts) == 2


def test_a_restart_adopts_runs_and_collects_exits(pool):
    sim = pool()
    long, short = sim.one(), sim.one(Seconds=50)
    sim.restart(86400)
    sim.advance(100)
    assert (sim.status(long), sim.status(short), len(sim.starts)) == (2, 4, 2)


def test_a_reboot_queues_the_dead_runs_again(pool):
    sim = pool()
    job = sim.one()
    sim.restart(60, reboot=True)
    assert sim.ad(job).value("NumJobStarts") == 2
    assert sim.ad(job).string("VacateReason") == "the host rebooted"


@pytest.mark.parametrize(
    "damage",
    [
        {RecordKey("job", "1.0"): "{"},
        {RecordKey("job", "1.0"): "[]"},
        {RecordKey("cluster", "1"): None},
        {RecordKey("pool", "counters"): None},
        {RecordKey("novel", "x"): "{}"},
    ],
)
def test_damaged_records_are_refused(pool, damage):
    sim = pool()
    sim.one()
    saved = [(key, text) for key, text in {**sim.store, **damage}.items() if text]
    with pytest.raises(ValueError, match="record"):
        Scheduler(sim.scheduler.config, HOST, sim.now, saved)
