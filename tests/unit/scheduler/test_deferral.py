from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.classad import parse
from scheduler_core.model import Edit, Hold, JobStatus, Outcome, Release, Vacate
from tests.support.simulated_pool import MONDAY_NOON, machine

NOON = int(MONDAY_NOON)
HOUR = 3600
BERLIN = ZoneInfo("Europe/Berlin")
EC2 = {"JobUniverse": 9, "GridResource": "ec2 http://127.0.0.1"}


def cron(sim, minute="*", **attributes):
    return sim.one(**{"CronMinute": minute, "OnExitRemove": False, "Seconds": 5, **attributes})


def starts(sim, job):
    return [at - NOON for at in sim.start_times(job)]


@pytest.mark.parametrize("backend", [{}, EC2], ids=["local", "ec2"])
@pytest.mark.parametrize("prep", [0, 30, 300])
def test_cron_repeats_on_the_second_above_every_backend(pool, backend, prep):
    sim = pool()
    job = cron(sim, DeferralPrepTime=prep, **backend)
    sim.advance(610)
    assert starts(sim, job) == list(range(60, 601, 60))
    assert (sim.wait(job), sim.ad(job).value("WaitUntil")) == ("deferral", NOON + 660)
    assert "NumMissedRuns" not in sim.ad(job)


def test_a_job_holds_no_slot_before_its_prep_time(pool):
    sim = pool(machine())
    job = sim.one(DeferralTime=parse("time() + 100"), DeferralPrepTime=20)
    sim.advance(79)
    assert len(sim.slots()) == 1
    sim.advance(1)
    assert sim.slots()["slot1_1@node1"].string("Activity") == "Idle"
    sim.advance(30)
    assert starts(sim, job) == [100]


@pytest.mark.parametrize(("window", "expected"), [(30, [50]), (10, [])])
def test_a_late_start_needs_its_window(pool, window, expected):
    sim = pool(machine(cpus=1))
    sim.one(Seconds=50)
    job = sim.one(DeferralTime=NOON + 30, DeferralWindow=window)
    sim.advance(70)
    assert starts(sim, job) == expected
    assert sim.ad(job).integer("HoldReasonCode") == (0 if expected else 20)


def test_a_missed_job_runs_when_released_unless_it_was_given_a_new_time(pool):
    sim = pool()
    late, moved = sim.submit(count=2, DeferralTime=NOON - 5)
    sim.act(Edit("DeferralTime", parse("time() + 40")), moved)
    sim.act(Release(), late, moved)
    sim.advance(60)
    assert (starts(sim, late), starts(sim, moved)) == ([0], [40])


@pytest.mark.parametrize("prep", [0, 300])
def test_our_own_stall_is_never_a_miss(pool, prep):
    sim = pool()
    job = sim.one(DeferralTime=NOON + 10, DeferralPrepTime=prep)
    sim.elapsed += 40
    sim.settle()
    assert starts(sim, job) == [40]


def test_more_jobs_than_one_tick_can_start_are_all_on_time(pool):
    sim = pool("[limits]\nec2 = 450")
    sim.submit(count=450, DeferralTime=NOON + 10, DeferralPrepTime=0, **EC2)
    sim.elapsed += 15
    sim.settle()
    assert len(sim.starts) == 450


def test_downtime_is_a_miss(pool):
    sim = pool()
    once, repeating = sim.one(DeferralTime=NOON + 100), cron(sim)
    sim.restart(200)
    assert sim.ad(once).value("HoldReasonCode") == 20
    names = ("NumMissedRuns", "LastMissedRunTime", "DeferralTime")
    assert [sim.ad(repeating).value(name) for name in names] == [3, NOON + 180, NOON + 240]


def test_a_cron_job_that_was_held_moves_to_the_next_tick(pool):
    sim = pool()
    job = cron(sim)
    sim.advance(62)
    sim.act(Hold(), job)
    sim.advance(120)
    sim.act(Release(), job)
    sim.advance(60)
    assert (starts(sim, job), sim.ad(job).value("NumMissedRuns")) == ([60, 240], 2)


def test_runs_of_a_cron_job_never_overlap(pool):
    sim = pool()
    job = cron(sim, Seconds=90)
    sim.advance(310)
    assert (starts(sim, job), sim.ad(job).value("NumMissedRuns")) == ([60, 180, 300], 2)


def test_an_evicted_run_is_not_late(pool):
    sim = pool()
    job = sim.one(DeferralTime=NOON + 10)
    sim.advance(50)
    sim.act(Vacate(), job)
    assert starts(sim, job) == [10, 50]


def test_a_cron_job_runs_once_unless_told_to_stay(pool):
    sim = pool()
    job = cron(sim, OnExitRemove=True)
    sim.advance(200)
    assert (starts(sim, job), sim.status(job)) == ([60], JobStatus.COMPLETED)


def test_an_edit_moves_the_schedule_and_a_bad_one_is_refused(pool):
    sim = pool()
    job = cron(sim, "30", CronDayOfMonth="5,30")
    for name, text in [("CronHour", '"24"'), ("CronMinute", "Other"), ("DeferralTime", "5")]:
        assert sim.act(Edit(name, parse(text)), job) == [Outcome.DENIED]
    sim.act(Edit("cronminute", parse('"2"')), job)
    sim.advance(200)
    assert starts(sim, job) == [120]


@pytest.mark.parametrize(
    ("eve", "expected"),
    [
        ("2026-03-28", ["29 03:00 CEST", "30 02:30 CEST"]),
        ("2026-10-24", ["25 02:30 CEST", "26 02:30 CET"]),
    ],
)
def test_a_nightly_job_runs_once_on_both_daylight_saving_nights(pool, eve, expected):
    start = datetime.fromisoformat(f"{eve} 12:00").replace(tzinfo=BERLIN).timestamp()
    sim = pool('[pool]\ntime_zone = "Europe/Berlin"', start)
    job = cron(sim, "30", CronHour="2")
    sim.advance(48 * HOUR)
    local = [datetime.fromtimestamp(at, BERLIN) for at in sim.start_times(job)]
    assert [each.strftime("%d %H:%M %Z") for each in local] == expected


def test_a_clock_that_jumps_forward_misses_what_it_skips(pool):
    sim = pool()
    once, repeating = sim.one(DeferralTime=NOON + 100), cron(sim, "*/10")
    sim.set_clock(HOUR + 30)
    assert not sim.starts
    assert sim.ad(once).value("HoldReasonCode") == 20
    assert sim.ad(repeating).value("NumMissedRuns") == 6


def test_a_clock_that_goes_back_repeats_no_tick(pool):
    sim = pool()
    job = cron(sim)
    sim.advance(130)
    sim.set_clock(-100)
    sim.advance(160)
    assert starts(sim, job) == [60, 120, 180]


def test_a_clock_that_was_days_ahead_does_not_stall_cron(pool):
    sim = pool()
    job = cron(sim)
    sim.set_clock(-48 * HOUR)
    sim.advance(60)
    assert starts(sim, job) == [60 - 48 * HOUR]


def test_a_new_time_zone_moves_the_next_tick(pool):
    sim = pool()
    job = cron(sim, "0", CronHour="15")
    sim.reload('[pool]\ntime_zone = "Europe/Berlin"')
    assert sim.ad(job).value("DeferralTime") == NOON + 2 * HOUR


def test_a_cron_field_that_was_added_can_be_taken_away_again(pool):
    sim = pool()
    job = sim.one(CronHour=3)
    for attribute in ("CronHour", "DeferralTime"):
        assert sim.act(Edit(attribute, parse("undefined")), job) == [Outcome.DONE]
    assert sim.status(job) is JobStatus.RUNNING
