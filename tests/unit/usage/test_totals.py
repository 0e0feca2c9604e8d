"""Hours, losses and efficiencies, against figures worked out by hand."""

import random
from dataclasses import replace
from itertools import repeat
from operator import attrgetter

import pytest

from scheduler_core.model import Feed, JobId
from scheduler_core.pools.finished_job import ATTRIBUTES, FinishedJob, FinishedJobs
from scheduler_core.usage.report import read_usage
from scheduler_core.usage.totals import SUMMED, Grouping, Period, UsageTotals, add_up
from tests.support import ads
from tests.support.finished_jobs import HOUR, NOW, PoolWithHistory, finished

START = NOW - 10 * HOUR
#: It ran from START for 3 hours, was evicted, and 2 hours later ran for 1 hour to its end.
EVICTED = finished(
    start=START + 5 * HOUR,
    extra=f"JobStartDate = {START}; QDate = {START - 60}; NumJobStarts = 2; "
    f"RemoteWallClockTime = {4 * HOUR}; CumulativeRemoteUserCpu = {6 * HOUR}",
)
REMOVED = "JobStatus = 3; CompletionDate = 0; CommittedTime = 0"
NEVER_RAN = ads.job(extra=f"{REMOVED}; RemoteWallClockTime = 0.0")


def totals(*jobs, **period):
    rows = map(attrgetter("owner", *SUMMED), map(FinishedJob.of, jobs))
    by_user = add_up(rows, Grouping.USER, Period(**period))
    return next(iter(by_user.values()), UsageTotals())


def figures(*jobs):
    names = "jobs core_hours gpu_hours lost_core_hours cpu_efficiency memory_efficiency median_wait"
    return attrgetter(*names.split())(totals(*jobs))


def changed(job, text="", without=()):
    return replace(job, ad=job.ad.updated(ads.ad(text)).without(*without))


def report(jobs, by="user", queue=(), **period):
    return read_usage(PoolWithHistory(jobs, queue), Grouping(by), Period(**period))


def test_a_plain_job():
    assert figures(finished()) == (1, 2, 0, 0, 0.25, 0.25, 60)


def test_an_evicted_run_is_lost_and_its_cpu_time_is_divided_by_all_runs():
    assert figures(EVICTED) == (1, 8, 0, 6, 0.75, 0.25, 60)
    older = changed(EVICTED, without=["CumulativeRemoteUserCpu", "LastRemoteWallClockTime"])
    assert figures(older) == (1, 8, 0, 6, 0.25, 0.25, 60)


@pytest.mark.parametrize(
    ("extra", "lost"),
    [
        ("ExitCode = 1", 8),
        ("ExitBySignal = true", 8),
        ("ExitCode = 7; JobSuccessExitCode = 7", 6),
        (REMOVED, 8),
        (f"CommittedTime = {3 * HOUR}", 2),  # It saved a checkpoint after two hours.
        (f"CommittedTime = {HOUR - 1}", 6),
        ("JobStatus = 3", 6),  # It completed, stayed in the queue, and was then removed.
        ("CommittedTime = undefined", 6),  # The embedded scheduler has no such attribute.
    ],
)
def test_what_is_lost(extra, lost):
    assert totals(changed(EVICTED, extra)).lost_core_hours == lost


def test_hours_go_by_what_was_provisioned_and_else_by_the_request():
    job = finished(extra="CpusProvisioned = 8; RequestGPUs = 1; GPUsProvisioned = 2")
    assert (totals(job).core_hours, totals(job).gpu_hours) == (8, 2)
    bare = changed(job, without=["CpusProvisioned", "GPUsProvisioned"])
    assert (totals(bare).core_hours, totals(bare).gpu_hours) == (2, 1)
    assert totals(finished(extra="JobUniverse = 11; MaxHosts = 3")).core_hours == 6


def test_jobs_that_took_no_slot_count_as_jobs_alone():
    assert figures(NEVER_RAN) == (1, 0, 0, 0, None, None, None)
    assert figures(finished(extra="JobUniverse = 7")) == (1, 0, 0, 0, None, None, 60)


def test_a_job_that_was_not_measured_lowers_no_efficiency():
    blank = changed(finished(), "ResidentSetSize = 0", ["RemoteUserCpu", "CumulativeRemoteUserCpu"])
    assert figures(finished(), blank) == (2, 4, 0, 0, 0.25, 0.25, 60)


@pytest.mark.parametrize(
    ("since", "until", "jobs", "hours", "lost"),
    [(1, 2, 1, 2, 2), (3, 5, 0, 0, 0), (2, 5.5, 1, 3, 2), (5.5, 9, 1, 1, 0), (6, 9, 0, 0, 0)],
)
def test_a_run_counts_for_its_part_in_the_period(since, until, jobs, hours, lost):
    found = totals(EVICTED, since=START + since * HOUR, until=START + until * HOUR)
    assert (found.jobs, found.core_hours, found.lost_core_hours) == pytest.approx(
        (jobs, hours, lost)
    )


def test_a_run_is_placed_by_its_start_and_not_by_when_the_job_left():
    held_for_long = finished(start=START, extra=f"{REMOVED}; EnteredCurrentStatus = {NOW}")
    assert totals(held_for_long, since=START + HOUR).core_hours == 0


def test_periods_that_adjoin_add_up_to_the_whole():
    chance = random.Random(1)
    jobs = [EVICTED, changed(EVICTED, "NumJobStarts = 5; ExitCode = 1"), finished(start=START)]
    for _ in range(50):
        cut = START + chance.uniform(-1, 7) * HOUR
        before, after = totals(*jobs, until=cut), totals(*jobs, since=cut)
        assert before.core_hours + after.core_hours == pytest.approx(18)
        assert before.lost_core_hours + after.lost_core_hours == pytest.approx(14)


@pytest.mark.parametrize("value", ["-5", "1e300", '"text"', "undefined", "error", "0", "{1}"])
def test_no_odd_value_breaks_the_sums(value):
    for name in ATTRIBUTES:
        job = changed(EVICTED, f"{name} = {value}")
        assert all(abs(each) < 2**63 for each in FinishedJob.of(job) if isinstance(each, int))
        found = totals(job, since=START + HOUR, until=NOW)
        assert 0 <= found.lost_core_hours <= found.core_hours, name


def test_only_the_listed_attributes_are_read():
    for job in (EVICTED, NEVER_RAN, changed(EVICTED, f"{REMOVED}; LastHoldReasonCode = 34")):
        unlisted = set(job.ad) - set(ATTRIBUTES)
        assert FinishedJob.of(changed(job, without=unlisted)) == FinishedJob.of(job)


def test_the_last_machine_is_not_blamed_for_earlier_runs():
    rows = report([EVICTED, NEVER_RAN], "machine").rows
    found = [(row.name, row.totals.core_hours, row.totals.lost_core_hours) for row in rows]
    assert found == [("<unknown>", 6, 6), ("n1", 2, 0)]


def test_a_long_history_is_added_up_in_one_pass():
    pool, job = PoolWithHistory([]), FinishedJob.of(finished())
    pool.finished_jobs = lambda _, names: FinishedJobs(rows=repeat(attrgetter(*names)(job), 4500))
    for by in Grouping:
        (row,) = read_usage(pool, by, Period()).rows
        assert (row.totals.jobs, row.totals.core_hours) == (4500, 9000)


@pytest.mark.parametrize("counted", [(0, 0), (3000, 600)])
def test_a_run_through_a_restart_of_the_schedd_is_one_whole_run(counted):
    clocks = "RemoteWallClockTime = {}; LastRemoteWallClockTime = {}".format(*counted)
    job = finished(start=START, extra=f"NumShadowStarts = 2; NumJobReconnects = 1; {clocks}")
    assert totals(job, until=START).core_hours == 0
    assert totals(job, since=START + HOUR / 2).core_hours == 1
    (row,) = read_usage(PoolWithHistory([job]), Grouping.MACHINE, Period()).rows
    assert (row.name, row.totals.core_hours, row.totals.lost_core_hours) == ("n1", 2, 0)


@pytest.mark.parametrize(("names", "shown"), [((), "Bio"), (["BIO"], "BIO")])
def test_a_group_is_one_row_in_any_letter_case(names, shown):
    jobs = [finished(extra=f'AcctGroup = "{name}"') for name in ("Bio", "bio", "Bio")]
    running = f'AcctGroup = "bIo"; JobStatus = 2; JobCurrentStartDate = {NOW - HOUR}'
    pool = PoolWithHistory(jobs, [ads.job(extra=running, cluster=2)])
    (row,) = read_usage(pool, Grouping.GROUP, Period(until=NOW), names).rows
    assert (row.name, row.totals.core_hours, len(row.totals.waits)) == (shown, 6, 3)
    assert row.running_core_hours == 1


def test_groups_and_batches():
    jobs = [
        finished(1, extra='AcctGroup = "lab"; AccountingGroup = "lab.j.doe"; JobBatchName = "x"'),
        finished(2, extra='AcctGroup = "old"; AccountingGroup = "lab.amy"'),
        finished(3, extra='Owner = "bob"; JobBatchName = "x"'),
    ]
    assert [(row.name, row.totals.jobs) for row in report(jobs, "group").rows] == [
        ("lab", 2),
        ("<none>", 1),
    ]
    batches = [(row.name, row.owner) for row in report(jobs, "batch").rows]
    assert batches == [("2", "amy"), ("x", "amy"), ("x", "bob")]


def test_runs_that_go_on_are_shown_apart():
    going = ads.job(extra=f'Owner = "bob"; JobStatus = 2; JobCurrentStartDate = {START}')
    rows = report([finished()], queue=[going], since=NOW - 3 * HOUR, until=NOW).rows
    found = [(row.name, row.totals.core_hours, row.running_core_hours) for row in rows]
    assert found == [("amy", 2, 0), ("bob", 0, 3)]


def test_a_history_that_is_too_short_is_told_from_one_that_was_read_far_enough():
    jobs = [finished(1, start=START), finished(2)]
    assert report(jobs, since=START + 3 * HOUR).sources.warnings == ()
    assert report(jobs).sources.warnings == ()
    for period in ({"since": START - HOUR}, {"until": START - HOUR}):
        assert "reaches back only to" in report(jobs, **period).sources.warnings[0]
    assert report([]).sources.warnings[0].startswith("the history is empty")


def test_the_shortest_of_several_histories_counts_and_a_silent_one_is_unknown():
    short = replace(finished(2), id=JobId(2, 0, "b"))
    pool = PoolWithHistory([replace(finished(1, start=START), id=JobId(1, 0, "a")), short])
    assert pool.finished_jobs(START + 3 * HOUR).complete_since == NOW - HOUR
    pool.feeds = (Feed(name="c", read_at=None, problem="timed out", schedd="c"),)
    assert pool.finished_jobs(START + 3 * HOUR).complete_since is None
