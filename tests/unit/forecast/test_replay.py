import math
import re

import pytest
from pytest import approx

from scheduler_core.forecast.replay.run import replay
from scheduler_core.pools import BadRequest
from tests.support import ads
from tests.support.finished_jobs import HOUR, NOW, finished
from tests.support.timed_pool import MINUTE, TimedPool, idle, machine, of

BEGAN = NOW - 20 * HOUR
GROUPS = {"GROUP_NAMES": "a, b", "GROUP_QUOTA_A": "1", "GROUP_QUOTA_B": "1"}


def ran(user, cluster, hours, *, submitted=BEGAN, extra=""):
    """Jobs of an hour, which started so many hours after their submit."""
    own = f"{of(user)}; CpusProvisioned = 1; QDate = {submitted}; {extra}"
    return [
        finished(cluster, proc, start=submitted + round(hour * (HOUR + MINUTE)), extra=own)
        for proc, hour in enumerate(hours)
    ]


def replayed(history, change=(), *, machines=2, since=BEGAN - 1, until=math.inf, jobs=(), **more):
    slots = [slot for n in range(machines) for slot in machine(f"n{n + 1}")[0]]
    return replay(TimedPool(history, jobs, slots, **more), since, until, dict(change))


def hours(results):
    return {each.name: each.median_wait and round(each.median_wait / HOUR, 1) for each in results}


def two_users(extra=("", "")):
    return ran("amy", 1, range(5), extra=extra[0]) + ran("bob", 2, range(5), extra=extra[1])


def test_with_no_change_the_model_gives_what_happened():
    report = replayed(two_users())
    assert hours(report.actual) == {"amy": 2.0, "bob": 2.0}
    assert hours(report.unchanged) == hours(report.changed) == approx(hours(report.actual), abs=0.1)
    assert [(each.jobs, each.core_hours) for each in report.actual] == [(5, 5), (5, 5)]
    assert "near to what happened" in report.headline


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"BOB.ceiling": "1", "n1.count": "6"}, {"amy": 0, "bob": 2}),
        ({"n2.Count": "0", "amy.PriorityFactor": "1"}, {"amy": 2, "bob": 7.1}),
        ({"n*.Count": "5"}, {"amy": 0, "bob": 0}),
        ({"start": '$(START) && TARGET.Owner == "amy"'}, {"amy": 1, "bob": None}),
    ],
)
def test_a_change_moves_the_waits(change, expected):
    assert hours(replayed(two_users(), change).changed) == approx(expected, abs=0.15)


def test_the_headline_says_who_gains_and_who_loses():
    in_turns = ran("amy", 1, range(0, 10, 2)) + ran("bob", 2, range(1, 10, 2))
    headline = replayed(in_turns, {"amy.PriorityFactor": "1"}, machines=1).headline
    assert re.match(r"amy would gain \(median wait [45] h.* to 2 h.*; bob would lose", headline)
    shut_out = replayed(two_users(), {"START": 'TARGET.Owner == "amy"'})
    assert "bob would lose (jobs that never start: 0 to 5)" in shut_out.headline
    assert shut_out.changed[1][1:7] == (0, 0, None, None, 5, 5)


def test_quotas_surplus_and_limits_can_be_changed():
    history = ran("amy", 1, range(5), extra='AccountingGroup = "a.amy"; ConcurrencyLimits = "db"')

    def wait(change):
        return hours(replayed(history, change, machines=5, settings=GROUPS).changed)["amy"]

    assert wait({}) == approx(2, abs=0.1)
    assert wait({"GROUP_QUOTA_a": "2"}) == approx(1, abs=0.1)
    assert wait({"GROUP_ACCEPT_SURPLUS": "True"}) == 0
    assert wait({"GROUP_ACCEPT_SURPLUS_a": "true", "db_limit": "2"}) == approx(1, abs=0.1)


def test_a_claim_that_lasts_keeps_a_newcomer_waiting():
    history = ran("amy", 1, [0, 2, 3, 4]) + ran("bob", 2, [0.9], submitted=BEGAN + 400)
    change = {"CLAIM_WORKLIFE": "-1"}
    report = replayed(history, change, machines=1, settings={"PRIORITY_HALFLIFE": "60"})
    waits = [hours(each)["bob"] for each in (report.unchanged, report.changed)]
    assert waits == approx([0.9, 3.9], abs=0.1)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("NO_SUCH_KNOB", "1", "does not know"),
        ("CLAIM_WORKLIFT", "1", "did you mean CLAIM_WORKLIFE"),
        ("PREEMPTION_REQUIREMENTS", "true", "does not model"),
        ("NUM_CPUS", "4", "does not model"),
        ("GROUP_QUOTA_C", "4", "no group c"),
        ("GROUP_QUOTA_A", "many", "takes a number"),
        ("GROUP_QUOTA_A", "-3", "takes a number"),
        ("GROUP_QUOTA_A", "true", "takes a number"),
        ("GROUP_QUOTA_DYNAMIC_A", "0.5", "GROUP_QUOTA_A overrides it"),
        ("GROUP_ACCEPT_SURPLUS", "yes please", "GROUP_ACCEPT_SURPLUS"),
        ("MATLAB_LIMIT", "4", "no job of the period uses"),
        ("CONCURRENCY_LIMIT_DEFAULT_LIC", "4", "no job of the period uses"),
        ("START", "Cpus >", "START"),
        ("zoe.Ceiling", "4", "no job of the period is charged to zoe"),
        ("amy.PriorityFactor", "0", "takes a number from 1"),
        ("n9.Count", "0", "no machine n9"),
        ("n1.Count", "1.5", "whole number"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused_by_name(name, value, reason):
    with pytest.raises(BadRequest, match=reason) as refusal:
        replayed(two_users(), {name: value}, settings=GROUPS)
    assert name in str(refusal.value)


def test_taking_every_machine_away_starts_nothing():
    assert hours(replayed(two_users(), {"*.Count": "0"}).changed) == {"amy": None, "bob": None}


def test_jobs_from_outside_the_period_take_slots_but_are_not_counted():
    earlier = ran("bob", 1, [0, 1], submitted=BEGAN - HOUR // 2)
    history = earlier + ran("amy", 2, [1.55]) + ran("zoe", 3, [0], submitted=BEGAN + 9 * HOUR)
    change = {"bob.PriorityFactor": "1"}
    report = replayed(history, change, machines=1, until=BEGAN + HOUR)
    assert hours(report.changed) == approx({"amy": 1.5}, abs=0.1)


def test_a_wait_that_still_goes_on_counts_up_to_now():
    jobs = idle("bob", extra=f'QDate = {NOW - 3 * HOUR}; AccountingGroup = "b.bob"')
    settings = GROUPS | {"GROUP_QUOTA_B": "0"}
    report = replayed(ran("amy", 1, [0]), {"GROUP_QUOTA_b": "1"}, jobs=jobs, settings=settings)
    bob = [each[1] for each in (report.actual, report.unchanged, report.changed)]
    assert [(each.jobs, each.not_started) for each in bob] == [(0, 1), (0, 1), (1, 0)]
    assert [each.median_wait for each in bob] == approx([3 * HOUR, 3 * HOUR, 0], abs=6 * MINUTE)


def test_a_model_that_is_far_from_what_happened_says_so():
    report = replayed(ran("amy", 1, [5]), {"n1.Count": "2"})
    assert "far from what happened to amy" in report.headline
    assert "median wait was 5 h 5 min" in report.notes[0]


def test_jobs_that_the_model_never_starts_make_it_doubtful():
    gone = ran("amy", 2, [0] * 4, extra='Requirements = TARGET.Machine == "n7"')
    report = replayed(ran("amy", 1, [0] * 6) + gone, machines=6)
    assert "never starts 4 jobs that really ran" in report.notes[0]


@pytest.mark.parametrize("knob", ["START", "NEGOTIATOR_JOB_CONSTRAINT"])
def test_a_new_setting_may_read_what_no_present_one_does(knob):
    history = ran("amy", 1, [0, 0], extra='Project = "a"') + ran(
        "amy", 2, [1], extra='Project = "b"'
    )
    for project, count in (("a", 2), ("b", 1)):
        assert replayed(history, {knob: f'Project == "{project}"'}).changed[0].jobs == count


def test_start_binds_a_slot_whose_requirements_do_not_name_it():
    pool = TimedPool(ran("amy", 1, [0]), [], machine(extra="Requirements = true")[0])
    assert replay(pool, 0, math.inf, {"START": "false"}).changed[0].jobs == 0


def test_nobody_gains_by_guessed_run_times():
    running = f'JobStatus = 2; RemoteHost = "slot1_1@n1"; JobCurrentStartDate = {NOW - 2 * HOUR}'
    jobs = idle("bob", extra=running) + idle("bob", 4, cluster=11)
    report = replayed(ran("amy", 1, [0]), {"n1.Count": "5"}, machines=1, jobs=jobs)
    assert report.changed[1].median_wait < report.unchanged[1].median_wait / 2
    assert "bob would" not in report.headline
    assert "like those of bob" in " ".join(report.notes)
    assert report.actual[1].core_hours == 2


def test_the_notes_count_what_was_not_modelled():
    never_ran = ads.job(extra=f"JobStatus = 3; QDate = {BEGAN}; EnteredCurrentStatus = {NOW - 9}")
    nodes = ran("amy", 2, [0, 0], extra="DAGManJobId = 7")
    gone = ran("amy", 3, [0], extra='Requirements = TARGET.Machine == "n7"')
    notes = " ".join(replayed([never_ran, *nodes, *gone]).notes)
    for part in ("factory submitted 2 jobs", "1 job never started", "matches 1 job that"):
        assert part in notes


def test_what_a_run_left_in_an_ad_does_not_change_its_match():
    grown = "RequestMemory = MemoryUsage * 100; Requirements = NumJobStarts == 0"
    report = replayed(ran("amy", 1, [0], extra=grown))
    assert report.unchanged[0].jobs == 1
