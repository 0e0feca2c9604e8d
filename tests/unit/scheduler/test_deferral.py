from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.classad import parse
from scheduler_core.model import Edit, Hold, JobStatus, Outcome, Release, Vacate
from tests.support.scheduler_lab import MONDAY_NOON, machine

NOON = int(MONDAY_NOON)
HOUR = 3600
BERLIN = ZoneInfo("Europe/Berlin")
EC2 = {"JobUniverse": 9, "GridResource": "ec2 http://127.0.0.1"}


def cron(lab, minute="*", **attributes):
    return lab.one(**{"CronMinute": minute, "OnExitRemove": False, "Seconds": 5, **attributes})


def starts(lab, job):
    return [at - NOON for at in lab.start_times(job)]


@pytest.mark.parametrize("backend", [{}, EC2], ids=["local", "ec2"])
@pytest.mark.parametrize("prep", [0, 30, 300])
def test_cron_repeats_on_the_second_above_every_backend(pool, backend, prep):
    lab = pool()
    job = cron(lab, DeferralPrepTime=prep, **backend)
    lab.advance(610)
    assert starts(lab, job) == list(range(60, 601, 60))
    assert (lab.wait(job), lab.ad(job).value("WaitUntil")) == ("deferral", NOON + 660)
    assert "NumMissedRuns" not in lab.ad(job)


def test_a_job_holds_no_slot_before_its_prep_time(pool):
    lab = pool(machine())
    job = lab.one(DeferralTime=parse("time() + 100"), DeferralPrepTime=20)
    lab.advance(79)
    assert len(lab.slots()) == 1
    lab.advance(1)
    assert lab.slots()["slot1_1@node1"].string("Activity") == "Idle"
    lab.advance(30)
    assert starts(lab, job) == [100]


@pytest.mark.parametrize(("window", "expected"), [(30, [50]), (10, [])])
def test_a_late_start_needs_its_window(pool, window, expected):
    lab = pool(machine(cpus=1))
    lab.one(Seconds=50)
    job = lab.one(DeferralTime=NOON + 30, DeferralWindow=window)
    lab.advance(70)
    assert starts(lab, job) == expected
    assert lab.ad(job).integer("HoldReasonCode") == (0 if expected else 20)


def test_a_missed_job_runs_when_released_unless_it_was_given_a_new_time(pool):
    lab = pool()
    late, moved = lab.submit(count=2, DeferralTime=NOON - 5)
    lab.act(Edit("DeferralTime", parse("time() + 40")), moved)
    lab.act(Release(), late, moved)
    lab.advance(60)
    assert (starts(lab, late), starts(lab, moved)) == ([0], [40])


@pytest.mark.parametrize("prep", [0, 300])
def test_our_own_stall_is_never_a_miss(pool, prep):
    lab = pool()
    job = lab.one(DeferralTime=NOON + 10, DeferralPrepTime=prep)
    lab.elapsed += 40
    lab.settle()
    assert starts(lab, job) == [40]


def test_more_jobs_than_one_tick_can_start_are_all_on_time(pool):
    lab = pool("[limits]\nec2 = 450")
    lab.submit(count=450, DeferralTime=NOON + 10, DeferralPrepTime=0, **EC2)
    lab.elapsed += 15
    lab.settle()
    assert len(lab.starts) == 450


def test_downtime_is_a_miss(pool):
    lab = pool()
    once, repeating = lab.one(DeferralTime=NOON + 100), cron(lab)
    lab.restart(200)
    assert lab.ad(once).value("HoldReasonCode") == 20
    names = ("NumMissedRuns", "LastMissedRunTime", "DeferralTime")
    assert [lab.ad(repeating).value(name) for name in names] == [3, NOON + 180, NOON + 240]


def test_a_cron_job_that_was_held_moves_to_the_next_tick(pool):
    lab = pool()
    job = cron(lab)
    lab.advance(62)
    lab.act(Hold(), job)
    lab.advance(120)
    lab.act(Release(), job)
    lab.advance(60)
    assert (starts(lab, job), lab.ad(job).value("NumMissedRuns")) == ([60, 240], 2)


def test_runs_of_a_cron_job_never_overlap(pool):
    lab = pool()
    job = cron(lab, Seconds=90)
    lab.advance(310)
    assert (starts(lab, job), lab.ad(job).value("NumMissedRuns")) == ([60, 180, 300], 2)


def test_an_evicted_run_is_not_late(pool):
    lab = pool()
    job = lab.one(DeferralTime=NOON + 10)
    lab.advance(50)
    lab.act(Vacate(), job)
    assert starts(lab, job) == [10, 50]


def test_a_cron_job_runs_once_unless_told_to_stay(pool):
    lab = pool()
    job = cron(lab, OnExitRemove=True)
    lab.advance(200)
    assert (starts(lab, job), lab.status(job)) == ([60], JobStatus.COMPLETED)


def test_an_edit_moves_the_schedule_and_a_bad_one_is_refused(pool):
    lab = pool()
    job = cron(lab, "30", CronDayOfMonth="5,30")
    for name, text in [("CronHour", '"24"'), ("CronMinute", "Other"), ("DeferralTime", "5")]:
        assert lab.act(Edit(name, parse(text)), job) == [Outcome.DENIED]
    lab.act(Edit("cronminute", parse('"2"')), job)
    lab.advance(200)
    assert starts(lab, job) == [120]


@pytest.mark.parametrize(
    ("eve", "expected"),
    [
        ("2026-03-28", ["29 03:00 CEST", "30 02:30 CEST"]),
        ("2026-10-24", ["25 02:30 CEST", "26 02:30 CET"]),
    ],
)
def test_a_nightly_job_runs_once_on_both_daylight_saving_nights(pool, eve, expected):
    start = datetime.fromisoformat(f"{eve} 12:00").replace(tzinfo=BERLIN).timestamp()
    lab = pool('[pool]\ntime_zone = "Europe/Berlin"', start)
    job = cron(lab, "30", CronHour="2")
    lab.advance(48 * HOUR)
    local = [datetime.fromtimestamp(at, BERLIN) for at in lab.start_times(job)]
    assert [each.strftime("%d %H:%M %Z") for each in local] == expected


def test_a_clock_that_jumps_forward_misses_what_it_skips(pool):
    lab = pool()
    once, repeating = lab.one(DeferralTime=NOON + 100), cron(lab, "*/10")
    lab.set_clock(HOUR + 30)
    assert not lab.starts
    assert lab.ad(once).value("HoldReasonCode") == 20
    assert lab.ad(repeating).value("NumMissedRuns") == 6


def test_a_clock_that_goes_back_repeats_no_tick(pool):
    lab = pool()
    job = cron(lab)
    lab.advance(130)
    lab.set_clock(-100)
    lab.advance(160)
    assert starts(lab, job) == [60, 120, 180]


def test_a_clock_that_was_days_ahead_does_not_stall_cron(pool):
    lab = pool()
    job = cron(lab)
    lab.set_clock(-48 * HOUR)
    lab.advance(60)
    assert starts(lab, job) == [60 - 48 * HOUR]


def test_a_new_time_zone_moves_the_next_tick(pool):
    lab = pool()
    job = cron(lab, "0", CronHour="15")
    lab.reload('[pool]\ntime_zone = "Europe/Berlin"')
    assert lab.ad(job).value("DeferralTime") == NOON + 2 * HOUR


def test_a_cron_field_that_was_added_can_be_taken_away_again(pool):
    lab = pool()
    job = lab.one(CronHour=3)
    for attribute in ("CronHour", "DeferralTime"):
        assert lab.act(Edit(attribute, parse("undefined")), job) == [Outcome.DONE]
    assert lab.status(job) is JobStatus.RUNNING
