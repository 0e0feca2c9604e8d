"""Which GPU a job gets, and what follows when a job outgrows its slot."""

import pytest

from scheduler_core.classad import Expr
from scheduler_core.model import Edit, JobStatus, Outcome
from scheduler_core.scheduler import events
from tests.support.simulated_pool import machine

GPUS = "gpus = [{ Capability = 7 }, { Capability = 9 }, { Capability = 7 }, { Capability = 9 }]\n"
NEW_GPU = {"RequestGPUs": 1, "RequireGPUs": Expr("Capability >= Least"), "Least": 8}


def gpus(sim):
    return sorted(process.run.gpus for process in sim.alive())


def test_jobs_wait_for_the_gpus_that_suit_them(pool):
    sim = pool(machine(cpus=8, more=GPUS))
    jobs = sim.submit(count=3, Seconds=10, **NEW_GPU)
    sim.one(**NEW_GPU | {"Least": 7})
    assert gpus(sim) == [("0",), ("1",), ("3",)]
    sim.restart()
    sim.advance(10)
    assert sim.ad(jobs[2]).string("AssignedGPUs") == "1"


def test_like_gpu_jobs_are_matched_as_one_kind(pool):
    sim = pool(machine(more=GPUS))
    sim.submit(count=50, **NEW_GPU)
    assert len(sim.scheduler._state.autoclusters) == 1


def test_a_static_slot_puts_the_gpu_that_suits_first(pool):
    sim = pool(machine(more=GPUS + "static_slots = 1"))
    sim.one(**NEW_GPU)
    assert gpus(sim) == [("1", "3", "0", "2")]


def test_preemption_evicts_only_a_job_whose_gpu_is_of_use(pool):
    config = "[pool]\npreemption = true\npreempt_after = 1\n"
    sim = pool(config + machine(more="gpus = [{ Capability = 9 }, { Capability = 7 }]"))
    on_new = sim.one("bob", RequestGPUs=1)
    sim.advance(5)
    on_old = sim.one("bob", RequestGPUs=1)
    sim.advance(5)
    job = sim.one("alice", **NEW_GPU)
    sim.advance(30)
    assert [sim.status(each) for each in (job, on_old)] == [JobStatus.RUNNING] * 2
    assert (sim.status(on_new), len(sim.start_times(on_old))) == (JobStatus.IDLE, 1)


@pytest.mark.parametrize(
    ("retries", "uses", "requests", "status"),
    [
        ("{200, 400, 800}", 300, [128, 200, 400], JobStatus.COMPLETED),
        ("{200}", 300, [128, 200], JobStatus.HELD),
        ("{min({RequestMemory * 2, 400})}", 900, [128, 256, 400], JobStatus.HELD),
        ('"much"', 300, [128], JobStatus.HELD),
    ],
)
def test_a_job_over_its_memory_tries_each_larger_request(pool, retries, uses, requests, status):
    sim = pool(machine())
    job = sim.one(Seconds=20, Uses=uses, RetryRequestMemory=Expr(retries))
    sim.advance(100)
    assert [run.ad.integer("RequestMemory") for run, _ in sim.starts] == requests
    assert sim.status(job) is status


@pytest.mark.parametrize(
    ("request_disk", "fills_disk", "is_held"),
    [("2048", False, True), ("9000", True, False), ("DiskUsage", False, False),
     ("DiskUsage", True, True), ("0", False, False)],
)  # fmt: skip
def test_only_a_stated_disk_request_is_a_limit(pool, request_disk, fills_disk, is_held):
    sim = pool(machine())
    job = sim.one(DiskUsage=10, RequestDisk=Expr(request_disk))
    sim.request(events.ScratchMeasured(sim.starts[0][0].id, 5000, fills_disk))
    assert (sim.status(job) is JobStatus.HELD) == is_held


@pytest.mark.parametrize("attributes", [{"WantContainer": True}, {"Cmd": "/opt/$$(X:../tmp/a)"}])
def test_what_runs_elsewhere_than_its_path_says_gets_no_applications_priority(pool, attributes):
    sim = pool(machine() + '[[application]]\nname = "a"\npaths = ["/opt"]\npriority = 9')
    plain, odd = (sim.one(**{"Cmd": "/opt/a"} | each) for each in ({}, attributes))
    assert [sim.ad(job).string("AcctApplication") for job in (plain, odd)] == ["a", ""]
    assert sim.act(Edit("SingularityImage", Expr('"mine.sif"')), plain) == [Outcome.DENIED]
