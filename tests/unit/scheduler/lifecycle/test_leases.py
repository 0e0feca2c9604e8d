import pytest

from scheduler_core.model import Hold, JobStatus
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import RestartWorker
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.step import RecordKey
from tests.support.scheduler_lab import HOST, MONDAY_NOON, machine

TWO = machine("a") + machine("b")


def lease(lab, job):
    return lab.ad(job).string("LeaseState")


@pytest.mark.parametrize("seconds", [3, 180])
def test_a_frozen_workers_job_moves_when_its_lease_ends(pool, seconds):
    lab = pool(TWO)
    job = lab.one(JobLeaseDuration=seconds)
    lab.freeze("a")
    lab.advance(seconds - 0.5)
    assert (lease(lab, job), lab.ad(job).value("LeaseExpires")) == ("silent", MONDAY_NOON + seconds)
    assert lab.ad(lab.one()).string("RemoteHost").endswith("@b")
    assert RestartWorker("a") not in lab.sent
    lab.advance(0.5)
    assert [(run.machine, at - MONDAY_NOON) for run, at in lab.starts if run.job == job] == [
        ("a", 0),
        ("b", seconds),
    ]
    assert RestartWorker("a") in lab.sent


def test_a_worker_that_returns_in_time_keeps_its_jobs(pool):
    lab = pool(TWO)
    job = lab.one(JobLeaseDuration=10)
    lab.freeze("a")
    lab.advance(9)
    lab.thaw("a")
    lab.advance(100)
    assert (len(lab.starts), lease(lab, job)) == (1, "healthy")


def test_late_reports_from_an_old_run_change_nothing(pool):
    lab = pool(TWO)
    job = lab.one(JobLeaseDuration=3)
    old = lab.starts[0][0].id
    lab.freeze("a")
    lab.advance(4)
    before = lab.ad(job)
    lab.request(events.RunMeasured(old, events.Usage(memory_kb=10**9)))
    lab.request(events.RunEnded(old, events.Exited(1)))
    assert lab.ad(job) == before


def test_a_run_that_finished_under_a_frozen_worker_is_completed(pool):
    lab = pool(TWO)
    job = lab.one(JobLeaseDuration=5, Seconds=2)
    lab.freeze("a")
    lab.advance(5)
    assert (lab.status(job), len(lab.starts)) == (JobStatus.COMPLETED, 1)


def test_a_job_waits_while_its_old_run_may_be_alive(pool):
    lab = pool(TWO)
    job = lab.one(JobLeaseDuration=3)
    lab.freeze("a")
    lab.can_kill = False
    lab.advance(60)
    lab.restart()
    assert (lab.wait(job), lease(lab, job), len(lab.starts)) == ("unconfirmed", "expired", 1)
    lab.can_kill = True
    lab.advance(5)
    assert len(lab.starts) == 2


def test_a_hold_works_without_the_worker(pool):
    lab = pool(TWO)
    job = lab.one()
    lab.freeze("a")
    lab.act(Hold(), job)
    lab.advance(10)
    assert not lab.alive()


def test_an_idle_frozen_worker_is_replaced_too(pool):
    lab = pool(TWO)
    lab.freeze("b")
    lab.advance(61)
    assert lab.sent == [RestartWorker("b")]


@pytest.mark.parametrize("absence", ["stall", "suspend", "restart"])
def test_the_schedulers_own_absence_expires_nothing(pool, absence):
    lab = pool(TWO)
    lab.one(JobLeaseDuration=3)
    lab.freeze("a")
    lab.advance(1)
    if absence == "stall":
        lab.elapsed += 2.1
    elif absence == "suspend":
        lab.set_clock(1000)
    else:
        lab.restart(1000)
    lab.advance(2.5)
    lab.thaw("a")
    lab.advance(10)
    assert len(lab.starts) == 1


def test_a_silent_remote_run_is_never_replaced(pool):
    lab = pool()
    job = lab.one(JobUniverse=9, GridResource="ec2 http://127.0.0.1", JobLeaseDuration=3)
    lab.freeze("")
    lab.request(events.RunSilent(lab.starts[0][0].id, "the endpoint is down"))
    lab.advance(1000)
    assert (lease(lab, job), lab.status(job), len(lab.starts)) == ("silent", JobStatus.RUNNING, 1)


def test_a_backend_can_ask_for_a_pause(pool):
    lab = pool()
    job = lab.one()
    lab.end(lab.alive()[0], events.Stopped("no capacity", retry_after=30))
    lab.advance(29)
    assert lab.wait(job) == "backoff"
    lab.advance(1)
    assert len(lab.starts) == 2


def test_a_restart_adopts_runs_and_collects_exits(pool):
    lab = pool()
    long, short = lab.one(), lab.one(Seconds=50)
    lab.restart(86400)
    lab.advance(100)
    assert (lab.status(long), lab.status(short), len(lab.starts)) == (2, 4, 2)


def test_a_reboot_queues_the_dead_runs_again(pool):
    lab = pool()
    job = lab.one()
    lab.restart(60, reboot=True)
    assert lab.ad(job).value("NumJobStarts") == 2
    assert lab.ad(job).string("VacateReason") == "the host rebooted"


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
    lab = pool()
    lab.one()
    saved = [(key, text) for key, text in {**lab.store, **damage}.items() if text]
    with pytest.raises(ValueError, match="record"):
        Scheduler(lab.scheduler.config, HOST, lab.now, saved)
