from dataclasses import replace

import pytest

from scheduler_core.classad import ClassAd, Expr, parse
from scheduler_core.model import (
    CancelDrain,
    Drain,
    Edit,
    Hold,
    JobId,
    JobRef,
    JobStatus,
    Outcome,
    Release,
    Remove,
    SetPriority,
    Slot,
    Vacate,
)
from scheduler_core.model.slot import machines_of
from scheduler_core.scheduler import events
from scheduler_core.scheduler.step import JobEventKind, Refusal
from tests.support.simulated_pool import ADMIN, machine, submission, user


def test_a_job_runs_at_once_and_ends_in_the_history(pool):
    sim = pool(machine())
    job = sim.one(Seconds=10, Code=3)
    assert sim.ad(job).string("RemoteHost") == "slot1_1@node1"
    sim.advance(10)
    ad = sim.ad(job)
    assert not sim.queue()
    assert [ad.value(name) for name in ("JobStatus", "ExitCode", "NumJobStarts")] == [4, 3, 1]
    assert ad.value("RemoteWallClockTime") == ad.value("RemoteUserCpu") == 10
    assert [event.kind.value for event in sim.log] == [0, 1, 5]
    assert {key.kind for key in sim.store} == {"pool", "usage"}


def test_with_no_machines_the_pool_is_the_host(pool):
    (slot,) = pool().slots().values()
    assert (slot.value("Cpus"), slot.value("Memory"), slot.flag("PartitionableSlot")) == (
        4,
        8192,
        1,
    )


def test_hold_stops_a_job_and_release_runs_it_again(pool):
    sim = pool()
    job = sim.one()
    assert sim.act(Hold("too slow"), job) == [Outcome.DONE]
    assert not sim.alive()
    assert sim.ad(job).string("HoldReason") == "too slow (by user admin)"
    assert sim.act(Hold(), job, JobId(9, 9)) == [Outcome.UNCHANGED, Outcome.NOT_FOUND]
    sim.act(Release(), job)
    assert sim.ad(job).value("LastHoldReasonCode") == 1
    assert sim.ad(job).value("NumJobStarts") == 2
    assert sim.act(Release(), job) == [Outcome.WRONG_STATE]


def test_a_job_that_ignores_its_signal_keeps_its_slot_until_it_is_killed(pool):
    sim = pool(machine(cpus=1, more="vacate_time = 30"))
    stubborn, following = sim.submit(count=2, Stubborn=True, JobMaxVacateTime=9999)
    sim.act(Remove(), stubborn)
    sim.advance(29)
    assert stubborn in sim.queue()
    assert sim.status(following) is JobStatus.IDLE
    sim.advance(1)
    assert sim.history[0].status is JobStatus.REMOVED
    assert sim.status(following) is JobStatus.RUNNING


def test_a_release_waits_for_the_old_run_to_be_gone(pool):
    sim = pool()
    job = sim.one(Stubborn=True)
    sim.act(Hold(), job)
    sim.act(Release(), job)
    assert sim.wait(job) == "stopping"
    sim.advance(10)
    assert len(sim.starts) == 2


def test_an_exit_that_beats_a_hold_is_not_run_again(pool):
    sim = pool()
    job = sim.one(Seconds=3, Stubborn=True)
    sim.act(Hold(), job)
    sim.advance(5)
    assert sim.status(job) is JobStatus.HELD
    sim.restart()
    sim.act(Release(), job)
    assert (sim.status(job), len(sim.starts)) == (JobStatus.COMPLETED, 1)


@pytest.mark.parametrize(("fast", "starts"), [(True, 2), (False, 1)])
def test_a_fast_vacate_does_not_wait(pool, fast, starts):
    sim = pool()
    sim.act(Vacate(fast), sim.one(Stubborn=True))
    assert len(sim.starts) == starts
    assert (JobEventKind.EVICTED in [event.kind for event in sim.log]) == fast


def test_a_job_that_cannot_start_is_held_with_the_backends_code(pool):
    sim = pool()
    job = sim.one()
    sim.end(sim.alive()[0], events.RunFailed("no such file", 6, 2))
    sim.settle()
    assert [sim.ad(job).value(f"HoldReason{x}") for x in ("", "Code", "SubCode")] == [
        "no such file",
        6,
        2,
    ]


def test_an_edit_makes_a_stuck_job_run(pool):
    sim = pool()
    stuck, other = sim.submit(count=2, RequestMemory=100_000)
    sim.act(Edit("requestmemory", parse("1000")), other)
    assert (sim.status(stuck), sim.status(other)) == (JobStatus.IDLE, JobStatus.RUNNING)


def test_priority_orders_an_owners_jobs(pool):
    sim = pool(machine(cpus=1))
    first, second, third = sim.submit(count=3, Seconds=5)
    large = sim.one(Seconds=5, RequestMemory=500, JobPrio=1)
    sim.act(SetPriority(2), third)
    sim.advance(20)
    assert [run.job for run, _ in sim.starts] == [first, third, large, second]


def test_a_drain_lets_jobs_finish_and_survives_a_restart(pool):
    sim = pool(machine(cpus=1))
    first, second = sim.submit(count=2, Seconds=5)

    def is_safe():
        return machines_of(map(Slot.of, sim.scheduler.slots()))[0].is_safe_to_reboot

    assert [sim.drain(), sim.drain(), sim.drain("nope")] == ["done", "unchanged", "not-found"]
    assert not is_safe()
    sim.restart(6)
    assert is_safe()
    assert (sim.status(first), sim.status(second)) == (JobStatus.COMPLETED, JobStatus.IDLE)
    sim.drain(action=CancelDrain())
    assert sim.status(second) is JobStatus.RUNNING
    sim.drain(action=Drain(evict=True))
    assert is_safe()


def test_a_drains_reason_survives_a_restart_and_an_eviction(pool):
    sim = pool(machine())
    sim.one(Seconds=500)

    def note():
        return machines_of(map(Slot.of, sim.scheduler.slots()))[0].drain_note

    sim.drain(action=Drain(reason="new kernel"))
    first = note()
    sim.restart(6)
    assert (note(), first.reason, first.who) == (first, "new kernel", ADMIN.user)
    sim.drain(action=Drain(evict=True))
    assert (note().reason, note().since > first.since) == ("new kernel", True)
    sim.drain(action=CancelDrain())
    assert note() is None


def test_a_repeated_request_does_nothing_twice(pool):
    sim = pool()
    submit = replace(submission(count=2), request_id="a")
    ids = sim.request(submit).ids
    vacate = events.ActOnJobs(ADMIN, Vacate(), [JobId(7, 0), ids[0]], "b")
    results = sim.request(vacate)
    sim.restart()
    assert (sim.request(submit).ids, sim.request(vacate)) == (ids, results)
    assert (len(sim.queue()), len(sim.starts)) == (2, 3)
    assert sim.request(replace(submit, caller=user("bob"))).ids != ids


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"Foo": Expr("1 +")}, "Foo is not an expression"),
        ({"a b": 1}, "not an attribute name"),
        ({"JobPrio": "high"}, "JobPrio must be a number"),
        ({"DeferralTime": -5}, "DeferralTime must lie between"),
        ({"Cmd": parse("Other")}, "Cmd must be a plain value"),
        ({"Cmd": ""}, "no executable"),
        ({"JobUniverse": 13}, "JobUniverse 13"),
        ({"JobUniverse": 9, "GridResource": "deltacloud x"}, "this pool has ec2"),
        ({"JobUniverse": 9, "GridResource": "local"}, "not supported"),
        ({"CronDayOfMonth": "30", "CronMonth": "2"}, "cron_day_of_month"),
    ],
)
def test_one_bad_job_refuses_the_whole_submit(pool, bad, words):
    sim = pool()
    cluster = events.NewCluster(ClassAd({"Cmd": "/bin/job"}), [ClassAd(), ClassAd(bad)])
    reply = sim.request(events.Submit(user("alice"), [cluster]))
    assert words in reply.message
    assert not sim.queue()
    assert not sim.store


def test_a_reserved_number_serves_only_its_holder_and_only_once(pool):
    sim = pool()
    number = sim.request(events.ReserveCluster(user("alice")))
    sim.restart()
    request = replace(submission(), clusters=[replace(submission().clusters[0], number=number)])
    assert isinstance(sim.request(replace(request, caller=user("bob"))), Refusal)
    assert sim.one().cluster == number + 1
    assert sim.request(request).ids == [JobId(number, 0)]
    assert isinstance(sim.request(request), Refusal)


def test_a_client_can_fetch_only_what_changed(pool):
    sim = pool(machine(cpus=1) + "[limits]\ndb = 1")
    running, idle, edited = sim.submit(count=3, ConcurrencyLimits="db")
    assert [view.id for view in sim.scheduler.jobs(ADMIN, [JobRef(1, 1), JobRef(5)])] == [idle]

    def changed(since):
        return [view.id for view in sim.scheduler.jobs(ADMIN, since=since)]

    revision = sim.scheduler.revision
    sim.advance(60)
    sim.act(SetPriority(1), edited)
    assert changed(revision) == [running, edited]
    revision = sim.scheduler.revision
    sim.reload(machine(cpus=1))
    assert idle in changed(revision)
