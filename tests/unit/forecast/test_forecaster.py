import pickle
from dataclasses import replace

import pytest
from pytest import approx

from scheduler_core import operations
from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.model import Factory, JobId
from tests.support import ads
from tests.support.finished_jobs import HOUR, NOW, finished
from tests.support.timed_pool import (
    MINUTE,
    TimedPool,
    basis,
    forecast,
    idle,
    machine,
    minutes_to_start,
    of,
    past,
)

HALF_DONE = machine(running=[("amy", HOUR // 2)])


def about(*minutes, within=3):
    return approx(list(minutes), abs=within)


def account(user, extra):
    return ads.ad(f'Name = "{user}@x"; PriorityFactor = 1000; LastUpdate = {NOW}; {extra}')


def test_jobs_start_in_turn_and_finish_a_run_time_later():
    found = forecast(past(), idle(count=3), HALF_DONE)
    assert minutes_to_start(found) == about(31, 92, 153)
    for ahead, job in enumerate(map(found.of, found.idle)):
        assert job.ahead == ahead
        assert job.start.p10 <= job.start.p50 <= job.start.p90
        assert job.finish.p50 - job.start.p50 == approx(HOUR, abs=MINUTE)
    assert "8 finished jobs of its user's fit (median 1 h)" in basis(found)


def test_the_same_pool_gives_the_same_answer_in_any_process():
    def from_a_copy(work):
        return pickle.loads(pickle.dumps(work))(lambda *_: None)

    history = [job for n in range(6) for job in past(seconds=600 * (n + 1), count=1, cluster=n)]
    pool = TimedPool(history, [*HALF_DONE[1], *idle(count=5)], HALF_DONE[0])
    first, second = Forecaster(pool).forecast(), Forecaster(pool).forecast(from_a_copy)
    assert list(map(first.of, first.idle)) == list(map(second.of, first.idle))


def test_ahead_is_what_why_says_of_each_job():
    jobs = [
        *idle(count=2, cluster=10),
        *idle(count=2, cluster=11, extra="RequestMemory = 100"),
        *idle(count=2, cluster=12),
        *idle(count=2, cluster=13, extra="JobPrio = 5"),
    ]
    pool = TimedPool(past(), [*HALF_DONE[1], *jobs], HALF_DONE[0])
    found = Forecaster(pool).forecast()
    said = [operations.why(pool, job).diagnoses[0].causes[0].ahead for job in found.idle]
    assert [found.of(job).ahead for job in found.idle] == said == [2, 3, 4, 5, 6, 7, 0, 1]
    assert minutes_to_start(found, 13) == about(31, 92)


def test_a_job_that_can_never_start_has_no_forecast_and_delays_nobody():
    jobs = [*idle(cluster=9, wants='TARGET.Arch == "VAX"'), *idle()]
    found = forecast(past(), jobs, HALF_DONE)
    never = found.of(JobId(9, 0))
    assert (never.start, never.finish) == (None, None)
    assert "never" in never.basis and "VAX" in never.basis
    assert minutes_to_start(found) == about(31)


def test_four_finished_jobs_are_no_basis():
    found = forecast(past(count=4), idle(), HALF_DONE)
    assert minutes_to_start(found) == [None]
    assert "turns on the run times of 2 jobs of amy" in basis(found)


def test_a_start_is_known_if_only_the_jobs_ahead_have_a_history():
    found = forecast(past(), idle("bob", 2), HALF_DONE)
    first, second = map(found.of, found.idle)
    assert minutes_to_start(found)[0] == approx(31, abs=3)
    assert first.finish is None and "fewer than 5" in first.basis
    assert second.start is None


def test_a_job_with_a_free_slot_needs_no_history():
    assert minutes_to_start(forecast([], idle(), machine())) == about(0.5, within=0.6)


@pytest.mark.parametrize(("release", "wait"), [("25.14.0", 5), ("24.0.9", 0.5)])
def test_a_busy_schedd_tells_of_a_new_submitter_only_with_its_next_update(release, wait):
    schedd = f'Name = "ap"; MyCurrentTime = {NOW - 30}; CondorVersion = "$CondorVersion: {release}"'
    jobs = idle(cluster=9, wants="false") + idle("bob", extra=f"QDate = {NOW - 10}")
    found = forecast([], jobs, machine(), schedds=(ads.ad(schedd),))
    assert minutes_to_start(found) == about(wait, within=0.6)


def test_a_few_jobs_with_no_history_only_widen_the_others_forecast():
    pool = machine(cores=10, running=[("amy", HOUR // 2)] * 9 + [("bob", HOUR)])
    found = forecast(past(), idle(count=30), pool)
    assert minutes_to_start(found)[25] == approx(153, abs=5)
    assert "allows for 1 job of bob" in basis(found, proc=25)


def test_a_slot_whose_job_was_not_read_is_not_taken_for_free():
    found = forecast(past(), idle(), (HALF_DONE[0], []))
    assert minutes_to_start(found) == [None]
    found = forecast(past(), idle(), (HALF_DONE[0][:1], []))
    assert minutes_to_start(found) == [None]


@pytest.mark.parametrize(
    ("claim", "wait"),
    [
        ('Activity = "Idle"', None),
        (f'Activity = "Idle"; EnteredCurrentActivity = {NOW - 2}', 0.5),
        ('GlobalJobId = "other#7.0#1"', None),
        ('GlobalJobId = "ap#7.0#1"', 31),
    ],
)
def test_a_claimed_slot_that_no_job_names_is_free_only_if_its_job_has_gone(claim, wait):
    slots, _ = machine(running=[("amy", HOUR // 2, claim)])
    unplaced = idle(cluster=7, extra=f"JobStatus = 2; JobStartDate = {NOW - HOUR // 2}")
    found = forecast(past(), unplaced + idle(), (slots, []), schedds=(ads.ad('Name = "ap"'),))
    assert minutes_to_start(found) == [wait and approx(wait, abs=1.5)]


def test_a_job_that_runs_in_another_pool_counts_against_its_schedds_cap():
    flocked = f'JobStatus = 2; RemoteHost = "slot1@far"; JobCurrentStartDate = {NOW - HOUR // 2}'
    jobs = idle(cluster=7, extra=flocked) + idle()
    found = forecast(past(), jobs, machine(), settings={"MAX_JOBS_RUNNING": "1"})
    assert minutes_to_start(found) == about(31)


def test_a_match_may_want_more_room_than_the_job_takes():
    found = forecast(past(), idle(count=3), machine(cores=4, extra="Start = Cpus > 2"))
    assert minutes_to_start(found) == about(0, 0, 61)
    one_left = machine(cores=2, running=[("amy", HOUR // 2)])
    found = forecast(past(), idle(wants="TARGET.Memory > 32000"), one_left)
    assert minutes_to_start(found) == about(31)


@pytest.mark.parametrize(
    ("extra", "wait"), [("AllowedJobDuration = 2400", 11), ("JobStatus = 7", None)]
)
def test_a_run_ends_at_its_limit_and_nobody_knows_when_a_suspended_one_does(extra, wait):
    slots, [job] = HALF_DONE
    found = forecast(past(), idle(), (slots, [replace(job, ad=job.ad.updated(ads.ad(extra)))]))
    assert minutes_to_start(found) == [wait and approx(wait, abs=2)]


def test_leftovers_start_in_one_cycle_but_jobs_with_a_limit_one_in_each():
    assert max(minutes_to_start(forecast(past(), idle(count=4), machine(cores=4)))) < 1.1
    limited = idle(count=4, extra='ConcurrencyLimits = "db"')
    found = forecast(past(), limited, machine(cores=4), settings={"DB_LIMIT": "3"})
    assert minutes_to_start(found) == about(0.5, 1.5, 2.5, 61.5, within=1)


@pytest.mark.parametrize(("worklife", "wait"), [("0", 31), ("-1", 213)])
def test_a_claim_is_reused_for_its_worklife_whoever_has_the_better_priority(worklife, wait):
    found = forecast(
        past() + past("bob", cluster=2),
        idle(count=3) + idle("bob", cluster=11),
        HALF_DONE,
        settings={"CLAIM_WORKLIFE": worklife},
        users=(account("amy", "Priority = 900000"), account("bob", "Priority = 500")),
    )
    assert minutes_to_start(found, 11) == about(wait, within=4)


@pytest.mark.parametrize(("half_life", "wait"), [(HOUR, 213), (1000 * HOUR, 518)])
def test_a_priority_recovers_while_its_user_runs_nothing(half_life, wait):
    found = forecast(
        past() + past("bob", cluster=2),
        idle(count=8) + idle("bob", cluster=11),
        HALF_DONE,
        settings={"PRIORITY_HALFLIFE": str(half_life)},
        users=(account("amy", "Priority = 1000"), account("bob", "Priority = 8500")),
    )
    assert minutes_to_start(found, 11) == about(wait, within=8)


@pytest.mark.parametrize(("surplus", "waits"), [("false", [0, 61, 123]), ("true", [0, 0, 0])])
def test_a_quota_holds_unless_its_group_accepts_surplus(surplus, waits):
    settings = {"GROUP_NAMES": "g", "GROUP_QUOTA_G": "1", "GROUP_ACCEPT_SURPLUS": surplus}
    jobs = idle(count=3, extra='AccountingGroup = "g.amy"')
    found = forecast(past(), jobs, *(machine(f"n{n}") for n in range(3)), settings=settings)
    assert minutes_to_start(found) == about(*waits)


def test_a_large_job_waits_while_small_ones_take_each_core_that_comes_free():
    pool = machine(cores=2, running=[("amy", 45 * MINUTE), ("amy", 15 * MINUTE)])
    jobs = idle(extra="RequestCpus = 2") + idle(count=2, cluster=11)
    found = forecast(past(), jobs, pool)
    assert minutes_to_start(found, 11) == about(16, 46)
    assert minutes_to_start(found) == about(107)


@pytest.mark.parametrize(("reason", "waits"), [("by root", [61, 122]), ("Defrag", [31, 61])])
def test_a_drained_machine_returns_only_after_a_defrag(reason, waits):
    drain = f'Draining = true; DrainReason = "{reason}"'
    draining = machine("n2", running=[("amy", HOUR // 2)], extra=drain)
    found = forecast(past(), idle(count=2), machine(running=[("amy", 1)]), draining)
    assert minutes_to_start(found) == about(*waits)


def test_jobs_start_only_in_a_machines_opening_hours():
    # It is 22:13, and the machine is open from 23:00 to 00:30.
    nightly = machine(extra="Start = ClockMin >= 1380 || ClockMin < 30")
    found = forecast(past(), idle(count=3), nightly)
    assert minutes_to_start(found) == about(47, 108, 47 + 24 * 60)


def test_pilots_are_taken_to_be_replaced():
    extra = f"GLIDEIN_ToRetire = {NOW + 600}; Start = time() < GLIDEIN_ToRetire"
    found = forecast(past(), idle(count=2), machine(extra=extra))
    assert minutes_to_start(found) == about(0, 61)
    assert "pilots" in basis(found)
    closing = forecast(past(), idle(count=2), machine(extra=f"Start = time() < {NOW + 600}"))
    assert minutes_to_start(closing)[1] is None


def deferred(seconds, window):
    gate = "time() + 300 >= DeferralTime - 300 && time() < DeferralTime + DeferralWindow"
    times = f"DeferralTime = {NOW + seconds}; DeferralWindow = {window}"
    return idle(wants=gate, extra=f"{times}; DeferralPrepTime = 300; ScheddInterval = 300")


def test_a_deferred_job_starts_when_it_is_due_or_within_its_window_or_not_at_all():
    found = forecast(past(), deferred(2 * HOUR, 0), HALF_DONE)
    assert found.of(JobId(10, 0)).start == (NOW + 2 * HOUR,) * 3
    assert minutes_to_start(forecast(past(), deferred(600, HOUR), HALF_DONE)) == about(31)
    assert minutes_to_start(forecast(past(), deferred(600, 60), HALF_DONE)) == [None]


def bobs_submits(ages):
    own = f"{of('bob')}; CpusProvisioned = 1"
    return [
        finished(100 + at, start=NOW - age, seconds=10 * MINUTE, extra=own)
        for at, age in enumerate(ages)
    ]


def test_steady_submits_of_a_better_user_delay_a_job_and_one_burst_does_not():
    def last_start(history):
        users = (account("amy", "Priority = 900000"), account("bob", "Priority = 500"))
        found = forecast(past() + history, idle(count=4), HALF_DONE, users=users)
        return minutes_to_start(found)[-1], "steady submits by bob" in basis(found, proc=3)

    steady = last_start(bobs_submits(range(700, 10 * HOUR, 20 * MINUTE)))
    assert steady[0] > 330 and steady[1]
    assert last_start(bobs_submits(range(700, 760, 2))) == (approx(214, abs=5), False)
    ceased = bobs_submits(range(5 * HOUR, 15 * HOUR, 20 * MINUTE))
    assert last_start(ceased) == (approx(214, abs=5), False)


def test_a_batch_ends_with_its_last_job_even_if_that_is_not_yet_made():
    jobs = idle(count=2, extra='JobBatchName = "fits"')
    [batch] = forecast(past(), jobs, HALF_DONE).batches()
    assert (batch.batch, batch.jobs, batch.last.job) == ("fits", 2, JobId(10, 1))
    assert batch.last.finish.p50 == approx(NOW + 152 * MINUTE, abs=200)
    factory = Factory.of(jobs[0].ad.updated({"TotalSubmitProcs": 4, "JobMaterializeNextProcId": 2}))
    [batch] = forecast(past(), jobs, HALF_DONE, factories=(factory,)).batches()
    assert batch.jobs == 4
    assert batch.last.finish.p50 == approx(NOW + 274 * MINUTE, abs=300)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"settings": {"ALLOW_PSLOT_PREEMPTION": "true"}}, "ALLOW_PSLOT_PREEMPTION"),
        ({"other_schedds": (ads.ad('Name = "ap2"; TotalIdleJobs = 50'),)}, "50 idle jobs at ap2"),
        ({"negotiators": ()}, "no negotiator"),
        ({"settings": {"PREEMPTION_REQUIREMENTS": "true"}}, "preempt"),
    ],
)
def test_what_is_not_modelled_or_not_read_withholds_the_forecast(more, reason):
    pool = machine(running=[("amy", HOUR // 2, "Rank = 0; CurrentRank = 0")])
    users = (account("amy", "Priority = 900000"), account("bob", "Priority = 500"))
    found = forecast(past() + past("bob", cluster=2), idle("bob", 2), pool, users=users, **more)
    assert minutes_to_start(found) == [None, None]
    assert reason in basis(found, proc=1)


def test_a_wait_beyond_the_horizon_is_said_to_be_so():
    found = forecast(past(seconds=48 * HOUR), idle(count=6), machine())
    assert minutes_to_start(found)[3:] == [approx(6 * 24 * 60, rel=0.02), None, None]
    assert "longer than the 7 d" in basis(found, proc=5)


def test_a_running_job_has_a_finish_and_a_held_one_nothing():
    found = forecast(past(), idle(extra="JobStatus = 5"), HALF_DONE)
    running, held = found.of(HALF_DONE[1][0].id), found.of(JobId(10, 0))
    assert running.start.p50 == NOW - HOUR // 2
    assert running.finish.p50 == approx(NOW + HOUR // 2, abs=MINUTE)
    assert (held.start, held.basis) == (None, "it is held")


def test_a_machine_is_empty_when_its_last_job_ends():
    known = machine(cores=2, running=[("amy", 50 * MINUTE), ("amy", 10 * MINUTE)])
    unknown = machine("n2", 2, running=[("amy", MINUTE), ("bob", MINUTE)])
    pool = TimedPool(past(), known[1] + unknown[1], known[0] + unknown[0] + machine("n3")[0])
    times = Forecaster(pool).empty_times(pool.snapshot(), pool.snapshot().machines)
    assert times.pop("n1").p50 == approx(NOW + 50 * MINUTE, abs=MINUTE)
    assert times == {"n2": None}


def test_a_slot_whose_job_has_just_left_its_queue_is_free():
    slots, _ = machine(running=[("amy", MINUTE, 'GlobalJobId = "ap#7.0#1"')])
    pool = TimedPool(past(), idle(), slots, schedds=(ads.ad('Name = "ap"'),))
    assert minutes_to_start(Forecaster(pool).forecast()) == about(0.5, within=0.6)
    times = Forecaster(pool).empty_times(pool.snapshot(), pool.snapshot().machines)
    assert times == {"n1": (NOW,) * 3}
