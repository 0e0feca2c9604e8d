import pytest

from scheduler_core.classad import parse
from scheduler_core.model import Hold, JobStatus, Remove
from scheduler_core.scheduler import events
from scheduler_core.scheduler.state.state import WORK_PER_TICK
from tests.support.scheduler_lab import machine


def host_of(lab, job):
    return lab.ad(job).string("RemoteHost")


def test_both_sides_requirements_count(pool):
    lab = pool(machine("a", more="start = 'TARGET.Owner != \"bob\"'") + machine("b"))
    assert host_of(lab, lab.one("bob")).endswith("@b")
    only_a = parse('TARGET.Machine == "a"')
    assert host_of(lab, lab.one("alice", Requirements=only_a)).endswith("@a")
    assert lab.status(lab.one("bob", Requirements=only_a)) is JobStatus.IDLE


def test_a_job_takes_the_slot_that_it_ranks_highest(pool):
    lab = pool(machine("a", 2) + machine("b", 8) + machine("c", 4))
    assert host_of(lab, lab.one(Rank=parse("TARGET.TotalMemory"))).endswith("@b")


def test_a_machine_takes_the_job_that_it_ranks_highest(pool):
    lab = pool(machine(cpus=1, more="rank = 'TARGET.Project =?= \"ours\"'"))
    lab.submit("bob", 2, Seconds=5)
    liked = lab.one("bob", Project="ours")
    lab.advance(5)
    assert lab.status(liked) is JobStatus.RUNNING


def test_jobs_that_differ_only_in_what_a_slot_reads_are_told_apart(pool):
    lab = pool(machine(more="start = 'Liked'\nattributes = { Liked = { expr = 'TARGET.Deep' } }"))
    jobs = [lab.one(Deep=parse("Deeper"), Deeper=value) for value in (False, True, False)]
    assert [lab.status(job).value for job in jobs] == [1, 2, 1]
    picky = [lab.one(Requirements=parse('eval("Wish")'), Deep=True, Wish=w) for w in (False, True)]
    assert [lab.status(job).value for job in picky] == [1, 2]


def test_a_new_start_regroups_the_waiting_jobs(pool):
    lab = pool(machine(more="start = false"))
    no, yes = lab.one(Colour="red"), lab.one(Colour="blue")
    lab.reload(machine(more="start = 'Colour == \"blue\"'"))
    assert (lab.status(no), lab.status(yes)) == (JobStatus.IDLE, JobStatus.RUNNING)


@pytest.mark.parametrize(
    ("asked", "granted"),
    [
        ({"RequestCpus": 0.5, "RequestMemory": 129}, (1, 256)),
        ({"RequestCpus": 0, "RequestMemory": -5}, (1, 128)),
        ({"RequestCpus": parse("TARGET.Cpus"), "RequestMemory": 8192}, (4, 8192)),
    ],
)
def test_a_dynamic_slot_is_the_request_rounded_up(pool, asked, granted):
    lab = pool(machine())
    lab.one(**asked)
    slot = lab.slots()["slot1_1@node1"]
    assert (slot.value("Cpus"), slot.value("Memory")) == granted


def test_the_last_of_the_memory_is_not_lost_to_rounding(pool):
    lab = pool('[[machine]]\nname = "n"\ncpus = 2\nmemory = 204')
    lab.submit(count=2, RequestMemory=64)
    assert [ad.value("Memory") for ad in lab.slots().values()] == [12, 128, 64]


def test_dynamic_slots_return_whatever_start_says(pool):
    lab = pool(
        machine(more="start = 'TARGET.Owner =?= \"testuser\"'\nis_owner = 'START =?= false'")
    )
    lab.submit("testuser", 20, Seconds=5)
    stranger = lab.one("bob")
    lab.advance(25)
    (slot,) = lab.slots().values()
    assert (slot.value("State"), slot.value("Cpus"), len(lab.history)) == ("Owner", 4, 20)
    assert lab.status(stranger) is JobStatus.IDLE


def test_a_static_slot_is_taken_whole(pool):
    lab = pool(machine(more="static_slots = 2\ngpus = 1"))
    too_large = lab.one(RequestCpus=3)
    lab.one(RequestGPUs=1)
    lab.submit(count=2)
    assert [(r.slot, r.gpus) for r, _ in lab.starts] == [
        ("slot1@node1", ("0",)),
        ("slot2@node1", ()),
    ]
    assert [ad.value("Cpus") for ad in lab.slots().values()] == [2, 2]
    assert lab.status(too_large) is JobStatus.IDLE


def test_gpus_and_custom_resources_are_handed_out_once(pool):
    lab = pool(machine(cpus=8, more='gpus = ["a", "b", "c"]\nresources = { Fpgas = 1 }'))
    two, one, waiting = lab.one(RequestGPUs=2), lab.one(RequestGPUs=1), lab.one(RequestGPUs=1)
    assert [lab.ad(job).string("AssignedGPUs") for job in (two, one, waiting)] == ["a,b", "c", ""]
    lab.act(Remove(), one)
    assert lab.ad(waiting).string("AssignedGPUs") == "c"
    assert [lab.status(job).value for job in lab.submit(count=2, RequestFpgas=1)] == [2, 1]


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
    lab = pool(machine(cpus=16) + "[limits]\nDB = 4")
    jobs = lab.submit(count=12, ConcurrencyLimits=wanted)
    assert len(lab.alive()) == running
    assert lab.wait(jobs[-1]) == ("concurrency" if running < 12 else "")


def stream_of_small_jobs(lab, owner, **attributes):
    for seconds in (7, 11, 13, 17):
        lab.one(owner, Seconds=seconds, **attributes)


@pytest.mark.parametrize("small_owner", ["alice", "bob"])
def test_a_large_job_does_not_starve(pool, small_owner):
    lab = pool(machine())
    stream_of_small_jobs(lab, small_owner)
    large = lab.one("alice", RequestCpus=4, Seconds=5)
    small = lab.submit(small_owner, 200, Seconds=19)
    lab.advance(20)
    assert lab.wait(small[-1]) == "reserved"
    lab.advance(20)
    assert lab.status(large) is JobStatus.COMPLETED
    assert len(lab.alive()) == 4


@pytest.mark.parametrize(
    ("config", "small", "large"),
    [
        ('[[group]]\nname = "g"\nusers = ["alice"]\nquota = 4', {}, {"RequestCpus": 4}),
        ("[limits]\ndb = 4", {"ConcurrencyLimits": "db"}, {"ConcurrencyLimits": "db:4"}),
    ],
)
def test_nor_does_it_starve_for_a_quota_or_a_limit(pool, config, small, large):
    lab = pool(machine(cpus=16) + config)
    stream_of_small_jobs(lab, "alice", **small)
    job = lab.one(Seconds=5, **large)
    lab.submit(count=200, Seconds=19, **small)
    lab.advance(60)
    assert lab.status(job) is JobStatus.COMPLETED


def test_room_is_not_kept_for_a_job_that_cannot_use_it(pool):
    lab = pool(machine(more="gpus = 1"))
    lab.submit(count=2, RequestGPUs=1)
    lab.one(RequestCpus=5)
    lab.submit(count=100, Seconds=7)
    lab.advance(100)
    assert len(lab.alive()) == 4


def test_one_long_and_one_large_job_do_not_idle_the_pool_for_others(pool):
    lab = pool(machine(cpus=8) + "[pool]\nreserve_after = 0")
    lab.one("mallory")
    lab.submit("bob", 3, Seconds=10)
    lab.one("mallory", RequestCpus=8)
    lab.submit("bob", 200, Seconds=10)
    lab.advance(65)
    assert lab.running() == {"mallory": 1, "bob": 7}
    large = lab.one("alice", RequestCpus=6)
    lab.advance(25)
    assert lab.status(large) is JobStatus.RUNNING


def test_a_large_job_outlasts_its_owners_small_ones_and_then_other_users(pool):
    lab = pool(machine())
    stream_of_small_jobs(lab, "alice")
    large = lab.one("alice", RequestCpus=4, Seconds=5)
    for owner in ("alice", "bob"):
        lab.submit(owner, 200, Seconds=19)
    lab.advance(90)
    assert lab.status(large) is JobStatus.COMPLETED


@pytest.mark.parametrize("in_the_way", ["alice", "bob"])
def test_a_reservation_ends_with_its_jobs_wait(pool, in_the_way):
    lab = pool(machine() + "[pool]\nreserve_after = 0")
    lab.one(in_the_way)
    large, small = lab.one(RequestCpus=4), lab.one()
    assert lab.wait(small) == "reserved"
    lab.act(Hold(), large)
    assert lab.status(small) is JobStatus.RUNNING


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
    lab = pool(machine(more=f"start = '{start}'"))
    job = lab.one(Requirements=parse(requirements))
    lab.advance(419)
    assert lab.status(job) is JobStatus.IDLE
    lab.advance(6)
    assert lab.status(job) is JobStatus.RUNNING


def test_a_reload_leaves_runs_alone_and_never_overcommits(pool):
    lab = pool(machine("old") + machine("kept"))
    lab.submit(count=8, Seconds=10)
    lab.submit(count=8)
    lab.reload(machine("kept", 2, "static_slots = 2"))
    assert lab.scheduler.machine_names() == ["kept", "old"]
    lab.restart()
    assert len(lab.starts) == len(lab.alive()) == 8
    lab.advance(10)
    assert list(lab.slots()) == ["slot1@kept", "slot2@kept"]
    assert len(lab.alive()) == 2


def test_shared_mode_cannot_be_reloaded(pool):
    assert "pool.shared" in pool().reload("[pool]\nshared = true").message


def test_work_for_a_long_queue_is_bounded(pool):
    lab = pool(machine())
    lab.submit(count=3000, RequestMemory=10**6, PeriodicHold=parse("JobStatus == 1"))
    lab.elapsed += 3
    lab.observe()
    lab.feed(events.Tick())
    assert 0 < sum(ad.value("JobStatus") == 5 for ad in lab.queue().values()) <= WORK_PER_TICK
    assert len(lab.scheduler._state.autoclusters) == 1
