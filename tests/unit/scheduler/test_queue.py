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
from tests.support.scheduler_lab import ADMIN, machine, submission, user


def test_a_job_runs_at_once_and_ends_in_the_history(pool):
    lab = pool(machine())
    job = lab.one(Seconds=10, Code=3)
    assert lab.ad(job).string("RemoteHost") == "slot1_1@node1"
    lab.advance(10)
    ad = lab.ad(job)
    assert not lab.queue()
    assert [ad.value(name) for name in ("JobStatus", "ExitCode", "NumJobStarts")] == [4, 3, 1]
    assert ad.value("RemoteWallClockTime") == ad.value("RemoteUserCpu") == 10
    assert [event.kind.value for event in lab.log] == [0, 1, 5]
    assert {key.kind for key in lab.store} == {"pool", "usage"}


def test_with_no_machines_the_pool_is_the_host(pool):
    (slot,) = pool().slots().values()
    assert (slot.value("Cpus"), slot.value("Memory"), slot.flag("PartitionableSlot")) == (
        4,
        8192,
        1,
    )


def test_hold_stops_a_job_and_release_runs_it_again(pool):
    lab = pool()
    job = lab.one()
    assert lab.act(Hold("too slow"), job) == [Outcome.DONE]
    assert not lab.alive()
    assert lab.ad(job).string("HoldReason") == "too slow (by user admin)"
    assert lab.act(Hold(), job, JobId(9, 9)) == [Outcome.UNCHANGED, Outcome.NOT_FOUND]
    lab.act(Release(), job)
    assert lab.ad(job).value("LastHoldReasonCode") == 1
    assert lab.ad(job).value("NumJobStarts") == 2
    assert lab.act(Release(), job) == [Outcome.WRONG_STATE]


def test_a_job_that_ignores_its_signal_keeps_its_slot_until_it_is_killed(pool):
    lab = pool(machine(cpus=1, more="vacate_time = 30"))
    stubborn, following = lab.submit(count=2, Stubborn=True, JobMaxVacateTime=9999)
    lab.act(Remove(), stubborn)
    lab.advance(29)
    assert stubborn in lab.queue()
    assert lab.status(following) is JobStatus.IDLE
    lab.advance(1)
    assert lab.history[0].status is JobStatus.REMOVED
    assert lab.status(following) is JobStatus.RUNNING


def test_a_release_waits_for_the_old_run_to_be_gone(pool):
    lab = pool()
    job = lab.one(Stubborn=True)
    lab.act(Hold(), job)
    lab.act(Release(), job)
    assert lab.wait(job) == "stopping"
    lab.advance(10)
    assert len(lab.starts) == 2


def test_an_exit_that_beats_a_hold_is_not_run_again(pool):
    lab = pool()
    job = lab.one(Seconds=3, Stubborn=True)
    lab.act(Hold(), job)
    lab.advance(5)
    assert lab.status(job) is JobStatus.HELD
    lab.restart()
    lab.act(Release(), job)
    assert (lab.status(job), len(lab.starts)) == (JobStatus.COMPLETED, 1)


@pytest.mark.parametrize(("fast", "starts"), [(True, 2), (False, 1)])
def test_a_fast_vacate_does_not_wait(pool, fast, starts):
    lab = pool()
    lab.act(Vacate(fast), lab.one(Stubborn=True))
    assert len(lab.starts) == starts
    assert (JobEventKind.EVICTED in [event.kind for event in lab.log]) == fast


def test_a_job_that_cannot_start_is_held_with_the_backends_code(pool):
    lab = pool()
    job = lab.one()
    lab.end(lab.alive()[0], events.RunFailed("no such file", 6, 2))
    lab.settle()
    assert [lab.ad(job).value(f"HoldReason{x}") for x in ("", "Code", "SubCode")] == [
        "no such file",
        6,
        2,
    ]


def test_an_edit_makes_a_stuck_job_run(pool):
    lab = pool()
    stuck, other = lab.submit(count=2, RequestMemory=100_000)
    lab.act(Edit("requestmemory", parse("1000")), other)
    assert (lab.status(stuck), lab.status(other)) == (JobStatus.IDLE, JobStatus.RUNNING)


def test_priority_orders_an_owners_jobs(pool):
    lab = pool(machine(cpus=1))
    first, second, third = lab.submit(count=3, Seconds=5)
    large = lab.one(Seconds=5, RequestMemory=500, JobPrio=1)
    lab.act(SetPriority(2), third)
    lab.advance(20)
    assert [run.job for run, _ in lab.starts] == [first, third, large, second]


def test_a_drain_lets_jobs_finish_and_survives_a_restart(pool):
    lab = pool(machine(cpus=1))
    first, second = lab.submit(count=2, Seconds=5)

    def is_safe():
        return machines_of(map(Slot.of, lab.scheduler.slots()))[0].is_safe_to_reboot

    assert [lab.drain(), lab.drain(), lab.drain("nope")] == ["done", "unchanged", "not-found"]
    assert not is_safe()
    lab.restart(6)
    assert is_safe()
    assert (lab.status(first), lab.status(second)) == (JobStatus.COMPLETED, JobStatus.IDLE)
    lab.drain(action=CancelDrain())
    assert lab.status(second) is JobStatus.RUNNING
    lab.drain(action=Drain(evict=True))
    assert is_safe()


def test_a_repeated_request_does_nothing_twice(pool):
    lab = pool()
    submit = replace(submission(count=2), request_id="a")
    ids = lab.request(submit).ids
    vacate = events.ActOnJobs(ADMIN, Vacate(), [JobId(7, 0), ids[0]], "b")
    results = lab.request(vacate)
    lab.restart()
    assert (lab.request(submit).ids, lab.request(vacate)) == (ids, results)
    assert (len(lab.queue()), len(lab.starts)) == (2, 3)
    assert lab.request(replace(submit, caller=user("bob"))).ids != ids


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
    lab = pool()
    cluster = events.NewCluster(ClassAd({"Cmd": "/bin/job"}), [ClassAd(), ClassAd(bad)])
    reply = lab.request(events.Submit(user("alice"), [cluster]))
    assert words in reply.message
    assert not lab.queue()
    assert not lab.store


def test_a_reserved_number_serves_only_its_holder_and_only_once(pool):
    lab = pool()
    number = lab.request(events.ReserveCluster(user("alice")))
    lab.restart()
    request = replace(submission(), clusters=[replace(submission().clusters[0], number=number)])
    assert isinstance(lab.request(replace(request, caller=user("bob"))), Refusal)
    assert lab.one().cluster == number + 1
    assert lab.request(request).ids == [JobId(number, 0)]
    assert isinstance(lab.request(request), Refusal)


def test_a_client_can_fetch_only_what_changed(pool):
    lab = pool(machine(cpus=1) + "[limits]\ndb = 1")
    running, idle, edited = lab.submit(count=3, ConcurrencyLimits="db")
    assert [view.id for view in lab.scheduler.jobs(ADMIN, [JobRef(1, 1), JobRef(5)])] == [idle]

    def changed(since):
        return [view.id for view in lab.scheduler.jobs(ADMIN, since=since)]

    revision = lab.scheduler.revision
    lab.advance(60)
    lab.act(SetPriority(1), edited)
    assert changed(revision) == [running, edited]
    revision = lab.scheduler.revision
    lab.reload(machine(cpus=1))
    assert idle in changed(revision)
