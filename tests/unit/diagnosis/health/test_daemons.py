"""Verdicts on daemons, from ads with the attributes that real ones have."""

import pytest

from scheduler_core.diagnosis.daemon_list import list_daemons
from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.model import Feed
from scheduler_core.pools.dump.pool import save_dump
from tests.support.ads import NOW, ad, analysis, job, slot
from tests.support.cli import MIXED

RESTARTED = f"FirstRestartTime = {NOW - 100}; DaemonStartTime = {NOW - 20}"
CYCLE = "LastNegotiationCycle"


def daemon(kind, extra="", name="d"):
    usual = f'MyType = "{kind}"; Name = "{name}"; DaemonStartTime = {NOW - 9000}'
    return ad(f'{usual}; CondorVersion = "$CondorVersion: 25.14.1 2026-10-16 $"').updated(ad(extra))


def alarms(pool):
    return [each for each in doctor(pool) if each.severity != "info"]


@pytest.mark.parametrize(
    ("kind", "state", "rule", "words"),
    [
        ("Collector", "RecentDaemonCoreDutyCycle = 0.6; PendingQueries = 3", None, "busy 60%"),
        ("Collector", "RecentUpdatesLostRatio = 0.2; RecentUpdatesLost = 2", None, "is well"),
        ("Collector", "RecentUpdatesLostRatio = 0.2", "overloaded-daemon", "lost 20%"),
        ("Collector", "PendingQueries = 40", "overloaded-daemon", "40 queries waiting"),
        (
            "Collector",
            "RecentDroppedQueries = 7; RecentForkQueriesFromTOOL = 90;"
            "RecentForkQueriesFromNEGOTIATOR = 9",
            "overloaded-daemon",
            "dropped 7 queries; most queries come from TOOL",
        ),
        ("StartD", "RecentDaemonCoreDutyCycle = 0.99", "overloaded-daemon", "busy 99%"),
        ("StartD", f"RecentDaemonCoreDutyCycle = 1.0; LastHeardFrom = {NOW - 8999}", None, "busy"),
        ("StartD", 'ChildState = "hung"', "daemon-down", "is hung"),
        ("StartD", f'ChildState = "dead"; DeadSince = {NOW - 60}', "daemon-down", "is down"),
        ("DaemonMaster", "QueryFailed = true", "daemon-down", "does not answer"),
        ("DaemonMaster", 'DeadChildren = "DEFRAG"', "daemon-down", "finds its DEFRAG dead"),
        ("DaemonMaster", "STARTD_StartTime = 0", None, "does not run its STARTD"),
        ("StartD", f"RecentRestarts = 2; RecentFailures = 1; {RESTARTED}", None, "restarted 20 s"),
        ("StartD", f"RecentRestarts = 3; {RESTARTED}", "restarting-daemon", "3 times in"),
        ("StartD", f"RecentRestarts = 9; FirstRestartTime = {NOW - 9900}", None, "is well"),
        ("Negotiator", f"{CYCLE}Duration0 = 100; {CYCLE}Duration1 = 900", None, "is well"),
        ("Scheduler", "RecentDaemonCoreDutyCycle = 0.2; SampledDutyCycle = 1.0", None, "is well"),
        (
            "Scheduler",
            "RecentDaemonCoreDutyCycle = 0.6; SampledDutyCycle = 1.0",
            "saturated-schedd",
            "60% of the time, and now has no pause",
        ),
        ("Negotiator", "RecentDaemonCoreDutyCycle = 1.0", None, "is well"),
        (
            "Negotiator",
            f"{CYCLE}Duration0 = 50 * 6; {CYCLE}Phase1Duration0 = 280; {CYCLE}Phase4Duration0 = 20",
            "slow-negotiator",
            "in phase 1 (fetching ads).",
        ),
        (
            "Negotiator",
            f'{CYCLE}SubmittersOutOfTime0 = "amy@x, bo@x"; {CYCLE}ScheddsOutOfTime0 = "ap"',
            "slow-negotiator",
            "amy@x, bo@x and the schedd ap ran out of time",
        ),
    ],
)
def test_the_list_and_the_doctor_agree(kind, state, rule, words):
    pool = analysis([], [""], daemons=(daemon(kind, state),))
    (listed,) = list_daemons(pool)
    assert words in listed.headline and listed.is_healthy == (rule is None)
    expected = [(rule, listed.headline)] if rule else []
    assert [(each.rule, each.headline) for each in alarms(pool)] == expected


@pytest.mark.parametrize("state", ['"off"', '"unstarted"', f'"dead"; DeadSince = {NOW - 5}'])
def test_a_daemon_that_was_stopped_on_purpose_is_not_healthy_and_no_problem(state):
    pool = analysis([], [""], daemons=(daemon("Scheduler", f"ChildState = {state}"),))
    (listed,) = list_daemons(pool)
    assert (listed.is_healthy, listed.started, alarms(pool)) == (False, None, [])


@pytest.mark.parametrize(
    ("known", "words"),
    [
        (
            'TopCaller = "bo@x"; TopCallerHandler = "command_query_job_ads"; TopCallerShare = 0.4;'
            'TopCallerPeriod = 12; TopQueuer = "cy@x"',
            "bo@x loads it most, with condor_q (40% of its work in the last 12 s)",
        ),
        (
            'TopStarter = "bo@x"; TopStarterJobs = 900; TopQueuer = "cy@x"; TopQueuerJobs = 2000',
            "going by job churn, bo@x",
        ),
        (
            'TopStarter = "bo@x"; TopStarterJobs = 9; TopQueuer = "cy@x"; TopQueuerJobs = 2000',
            "going by queue size, cy@x loads it most (2,000 jobs)",
        ),
        ("", "going by queue size, amy loads it most (1 job)"),
    ],
)
def test_a_saturated_schedd_is_told_once_with_who_loads_it(known, words):
    listed = daemon("Scheduler", "RecentDaemonCoreDutyCycle = 0.97")
    pool = analysis([job()], [""], schedds=(listed,), daemons=(listed.updated(ad(known)),))
    (finding,) = alarms(pool)
    assert finding.rule == "saturated-schedd" and words in finding.headline


DEAD = 'ChildState = "dead"; LastExit = "exited with status 4"'


@pytest.mark.parametrize(
    ("kind", "more", "rule"),
    [
        (
            "Scheduler",
            {"feeds": (Feed(name="d", read_at=1, problem="no", schedd=""),)},
            "unreachable",
        ),
        ("Negotiator", {"negotiators": ()}, "no-negotiator"),
        ("StartD", {"absent_slots": (slot("d"),)}, "vanished-machine"),
    ],
)
def test_a_daemon_that_is_down_is_not_told_twice(kind, more, rule):
    pool = analysis([job()], [""], daemons=(daemon(kind, DEAD),), **more)
    assert [each.rule for each in alarms(pool)] == [rule]
    (listed,) = list_daemons(pool)
    assert not listed.is_healthy and "exited with status 4" in listed.headline


def test_a_silent_startd_and_a_collector_that_does_not_answer_are_listed():
    pool = analysis(
        [], ["", f"LastHeardFrom = {NOW - 1000}"], daemons=(daemon("StartD", "", "n1"),)
    )
    assert "n1 is unresponsive" in list_daemons(pool)[0].headline
    pool = analysis([], [], feeds=(Feed(name="collector", read_at=None, problem="it is down"),))
    assert [(it.id.kind, it.is_healthy) for it in list_daemons(pool)] == [("collector", False)]


@pytest.mark.parametrize(("age", "is_healthy"), [(1100, False), (10, True)])
def test_a_master_that_fell_silent_with_its_startd_is_not_well(age, is_healthy):
    heard = f"LastHeardFrom = {NOW - 1000}"
    master = daemon("DaemonMaster", f'Machine = "n1"; LastHeardFrom = {NOW - age}', "n1")
    startd = daemon("StartD", f'Machine = "n1"; {heard}', "n1")
    listed = list_daemons(analysis([], ["", heard], daemons=(master, startd)))
    assert [it.is_healthy for it in listed if it.id.kind == "master"] == [is_healthy]


def test_an_older_dump_shows_what_it_has_and_says_what_it_lacks(cli, tmp_path):
    ran = cli(*MIXED, "daemons", "--json")
    assert [(each["kind"], each["name"]) for each in ran.json] == [("startd", "localhost")]
    assert ran.status == 0 and "no daemons.ads" in ran.err
    parts = {"schedds": (ad('Name = "ap"'),), "negotiators": (ad('Name = "cm"'),)}
    save_dump(analysis([], [""], **parts).snapshot, tmp_path)
    listed = cli("--snapshot", tmp_path, "daemons", "--json").json
    assert [each["name"] for each in listed] == ["cm", "ap"]


@pytest.mark.parametrize("words", [["reconfig"], ["restart", "--kind", "startd"]])
def test_a_dump_refuses_changes(cli, words):
    ran = cli(*MIXED, *words, "localhost", "--json")
    assert (ran.status, ran.outcomes) == (1, {"localhost": "denied"})


def test_only_a_startd_or_a_master_can_evict(cli):
    ran = cli(*MIXED, "restart", "localhost", "--kind", "schedd", "--evict")
    assert ran.status == 2 and "only a startd or a master" in ran.err
