import pytest

from scheduler_core.classad import parse
from scheduler_core.model import Hold, JobStatus, Remove
from scheduler_core.scheduler import events
from scheduler_core.scheduler.state.state import WORK_PER_TICK
from tests.support.simulated_pool import machine


def host_of(sim, job):
    return sim.ad(job).string("RemoteHost")


def test_both_sides_requirements_count(pool):
    sim = pool(machine("a", more="start = 'TARGET.Owner != \"bob\"'") + machine("b"))
    assert host_of(sim, sim.one("bob")).endswith("@b")
    only_a = parse('TARGET.Machine == "a"')
    assert host_of(sim, sim.one("alice", Requirements=only_a)).endswith("@a")
    assert sim.status(sim.one("bob", Requirements=only_a)) is JobStatus.IDLE


def test_a_job_takes_the_slot_that_it_ranks_highest(pool):
    sim = pool(machine("a", 2) + machine("b", 8) + machine("c", 4))
    assert host_of(sim, sim.one(Rank=parse("TARGET.TotalMemory"))).endswith("@b")


def test_a_machine_takes_the_job_that_it_ranks_highest(pool):
    sim = pool(machine(cpus=1, more="rank = 'TARGET.Project =?= \"ours\"'"))
    sim.submit("bob", 2, Seconds=5)
    liked = sim.one("bob", Project="ours")
    sim.advance(5)
    assert sim.status(liked) is JobStatus.RUNNING


def test_jobs_that_differ_only_in_what_a_slot_reads_are_told_apart(pool):
    sim = pool(machine(more="start = 'Liked'\nattributes = { Liked = { expr = 'TARGET.Deep' } }"))
    jobs = [sim.one(Deep=parse("Deeper"), Deeper=value) for value in (False, True, False)]
    assert [sim.status(job).value for job in jobs] == [1, 2, 1]
    picky = [sim.one(Requirements=parse('eval("Wish")'), Deep=True, Wish=w) for w in (False, True)]
    assert [sim.status(job).value for job in picky] == [1, 2]


def test_a_new_start_regroups_the_waiting_jobs(pool):
    sim = pool(machine(more="start = false"))
    no, yes = sim.one(Colour="red"), sim.one(Colour="blue")
    sim.reload(machine(more="start = 'Colour == \"blue\"'"))
    assert (sim.status(no), sim.status(yes)) == (JobStatus.IDLE, JobStatus.RUNNING)


@pytest.mark.parametrize(
    ("asked", "granted"),
    [
        ({"RequestCpus": 0.5, "RequestMemory": 129}, (1, 256)),
        ({"RequestCpus": 0, "RequestMemory": -5}, (1, 128)),
        ({"RequestCpus": parse("TARGET.Cpus"), "RequestMemory": 8192}, (4, 8192)),
    ],
)
def test_a_dynamic_slot_is_the_request_rounded_up(pool, asked, granted):
    sim = pool(machine())
    sim.one(**asked)
    slot = sim.slots()["slot1_1@node1"]
    assert (slot.value("Cpus"), slot.value("Memory")) == granted


def test_the_last_of_the_memory_is_not_lost_to_rounding(pool):
    sim = pool('[[machine]]\nname = "n"\ncpus = 2\nmemory = 204')
    sim.submit(count=2, RequestMemory=64)
    assert [ad.value("Memory") for ad in sim.slots().values()] == [12, 128, 64]


def test_dynamic_slots_return_whatever_start_says(pool):
    sim = pool(
        machine(more="start = 'TARGET.Owner =?= \"testuser\"'\nis_owner = 'START =?= false'")
    )
    sim.submit("testuser", 20, Seconds=5)
    stranger = sim.one("bob")
    sim.advance(25)
    (slot,) = sim.slots().values()
    assert (slot.value("State"), slot.value("Cpus"), len(sim.history)) == ("Owner", 4, 20)
    assert sim.status(stranger) is JobStatus.IDLE


def test_a_static_slot_is_taken_whole(pool):
    sim = pool(machine(more="static_slots = 2\ngpus = 1"))
    too_large = sim.one(RequestCpus=3)
    sim.one(RequestGPUs=1)
    sim.submit(count=2)
    assert [(r.slot, r.gpus) for r, _ in sim.starts] == [
        ("slot1@node1", ("0",)),
        ("slot2@node1", ()),
    ]
    assert [ad.value("Cpus") for ad in sim.slots().values()] == [2, 2]
    assert sim.status(too_large) is JobStatus.IDLE


def test_gpus_and_custom_resources_are_handed_out_once(pool):
    sim = pool(machine(cpus=8, more='gpus = ["a", "b", "c"]\nresources = { Fpgas = 1 }'))
    two, one, waiting = sim.one(RequestGPUs=2), sim.one(RequestGPUs=1), sim.one(RequestGPUs=1)
    assert [sim.ad(job).string("AssignedGPUs") for job in (two, one, waiting)] == ["a,b", "c", ""]
    sim.act(Remove(), one)
    assert sim.ad(waiting).string("AssignedGPUs") == "c"
    assert [sim.status(job).value for job in sim.submit(count=2, RequestFpgas=1)] == [2, 1]


@pytest.mark.parametrize(
    ("wanted", "running"),
    [
        ("DB", 4),
        ("db:2", 2),
        ("db:-1", 4),
        ("db:0.4", 10),
        ("db.x", 4),
        ("db, db", 2),
        ("other", 12),
    ],
)
def test_concurrency_limits(pool, wanted, running):
    sim = pool(machine(cpus=16) + "[limits]\nDB = 4")
    jobs = sim.submit(count=12, ConcurrencyLimits=wanted)
    assert len(sim.alive()) == running
    assert sim.wait(jobs[-1]) == ("concurrency" if running < 12 else "")


def stream_of_small_jobs(sim, owner, **attributes):
    for seconds in (7, 11, 13, 17):
        sim.one(owner, Seconds=seconds, **attributes)


@pytest.mark.parametrize("small_owner", ["alice", "bob"])
def test_a_large_job_does_not_starve(pool, small_owner):
    sim = pool(machine())
    stream_of_small_jobs(sim, small_owner)
    large = sim.one("alice", RequestCpus=4, Seconds=5)
    small = sim.submit(small_owner, 200, Seconds=19)
    sim.advance(20)
    assert sim.wait(small[-1]) == "reserved"
    sim.advance(20)
    assert sim.status(large) is JobStatus.COMPLETED
    assert len(sim.alive()) == 4


@pytest.mark.parametrize(
    ("config", "small", "large"),
    [
        ('[[group]]\nname = "g"\nusers = ["alice"]\nquota = 4', {}, {"RequestCpus": 4}),
        ("[limits]\ndb = 4", {"ConcurrencyLimits": "db"}, {"ConcurrencyLimits": "db:4"}),
    ],
)
def test_nor_does_it_starve_for_a_quota_or_a_limit(pool, config, small, large):
    sim = pool(machine(cpus=16) + config)
    stream_of_small_jobs(sim, "alice", **small)
    job = sim.one(Seconds=5, **large)
    sim.submit(count=200, Seconds=19, **small)
    sim.advance(60)
    assert sim.status(job) is JobStatus.COMPLETED


def test_room_is_not_kept_for_a_job_that_cannot_use_it(pool):
    sim = pool(machine(more="gpus = 1"))
    sim.submit(count=2, RequestGPUs=1)
    sim.one(RequestCpus=5)
    sim.submit(count=100, Seconds=7)
    sim.advance(100)
    assert len(sim.alive()) == 4


def test_one_long_and_one_large_job_do_not_idle_the_pool_for_others(pool):
    sim = pool(machine(cpus=8) + "[pool]\nreserve_after = 0")
    sim.one("mallory")
    sim.submit("bob", 3, Seconds=10)
    sim.one("mallory", RequestCpus=8)
    sim.submit("bob", 200, Seconds=10)
    sim.advance(65)
    assert sim.running() == {"mallory": 1, "bob": 7}
    large = sim.one("alice", RequestCpus=6)
    sim.advance(25)
    assert sim.status(large) is JobStatus.RUNNING


def test_a_large_job_outlasts_its_owners_small_ones_and_then_other_users(pool):
    sim = pool(machine())
    stream_of_small_jobs(sim, "alice")
    large = sim.one("alice", RequestCpus=4, Seconds=5)
    for owner in ("alice", "bob"):
        sim.submit(owner, 200, Seconds=19)
    sim.advance(90)
    assert sim.status(large) is JobStatus.COMPLETED


@pytest.mark.parametrize("in_the_way", ["alice", "bob"])
def test_a_reservation_ends_with_its_jobs_wait(pool, in_the_way):
    sim = pool(machine() + "[pool]\nreserve_after = 0")
    sim.one(in_the_way)
    large, small = sim.one(RequestCpus=4), sim.one()
    assert sim.wait(small) == "reserved"
    sim.act(Hold(), large)
    assert sim.status(small) is JobStatus.RUNNING


@pytest.mark.parametrize(
    ("start", "requirements"),
    [
        ("ClockMin >= 12 * 60 + 7", "true"),
        ("time() - QDate >= 420", "true"),
        ("true", "CurrentTime - QDate >= 420"),
        ("true", 'formatTime() != "" && TARGET.MyCurrentTime - QDate >= 420'),
    ],
)
def test_the_backstop_notices_what_time_alone_changes(pool, start, requirements):
    sim = pool(machine(more=f"start = '{start}'"))
    job = sim.one(Requirements=parse(requirements))
    sim.advance(419)
    assert sim.status(job) is JobStatus.IDLE
    sim.advance(6)
    assert sim.status(job) is JobStatus.RUNNING


def test_a_reload_leaves_runs_alone_and_never_overcommits(pool):
    sim = pool(machine("old") + machine("kept"))
    sim.submit(count=8, Seconds=10)
    sim.submit(count=8)
    sim.reload(machine("kept", 2, "static_slots = 2"))
    assert sim.scheduler.machine_names() == ["kept", "old"]
    sim.restart()
    assert len(sim.starts) == len(sim.alive()) == 8
    sim.advance(10)
    assert list(sim.slots()) == ["slot1@kept", "slot2@kept"]
    assert len(sim.alive()) == 2


def test_shared_mode_cannot_be_reloaded(pool):
    assert "pool.shared" in pool().reload("[pool]\nshared = true").message


def test_work_for_a_long_queue_is_bounded(pool):
    sim = pool(machine())
    sim.submit(count=3000, RequestMemory=10**6, PeriodicHold=parse("JobStatus == 1"))
    sim.elapsed += 3
    sim.observe()
    sim.feed(events.Tick())
    assert 0 < sum(ad.value("JobStatus") == 5 for ad in sim.queue().values()) <= WORK_PER_TICK
    assert len(sim.scheduler._state.autoclusters) == 1
