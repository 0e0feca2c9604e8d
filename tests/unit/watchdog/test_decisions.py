"""Whole hours of a pool, a round each minute. Nodes report every 5 minutes unless they are mute."""

import pytest

from scheduler_core.classad import parse
from scheduler_core.model import Edit, JobId, Outcome, Result, Vacate
from scheduler_core.pools import ReadOnlyPool
from tests.support.ads import STOCK
from tests.support.simulated_watchdog import SimulatedWatchdog, held, queued, running

MOVE = '[move_off_silent]\nconstraint = "Safe"\n'
SAFE = "Safe = true"
HUNG = "[hold_hung]\nsubcode = 42\n"
NO_CPU = "RemoteUserCpu = 0.0; StatsLifetimeStarter = 600"
RELEASE = '[[release]]\ncode = 13\nbackoff = "2 min"\n'
OURS = 'TARGET.Machine =!= "n0"'


def with_n0_mute(folder, config=MOVE, jobs=None, **options):
    sim = SimulatedWatchdog(folder, config, jobs or [running(1, "n0", SAFE)], **options)
    sim.pool.mute = {"n0"}
    return sim


def test_by_default_it_tells_of_a_problem_once_and_of_its_end(tmp_path):
    sim = with_n0_mute(tmp_path, "", [running(1, "n0", SAFE), held(2, 1)])
    sim.run(15)
    assert sim.events == []
    sim.run(10)
    sim.pool.mute = set()
    sim.run(3)
    assert [(each["event"], each["rule"]) for each in sim.events] == [
        ("appeared", "silent-node"),
        ("cleared", "silent-node"),
    ]
    assert sim.pool.acts == []


@pytest.mark.parametrize("feed", ["ap", "collector"])
def test_a_problem_does_not_clear_by_going_out_of_sight(tmp_path, feed):
    sim = SimulatedWatchdog(tmp_path, "", [held(1, 13)])
    sim.run()
    sim.pool.down = {feed}
    sim.run(3)
    sim.pool.down = set()
    sim.restart()
    sim.run(3)
    assert sim.told("cleared", "rule") == ["unreachable"]
    assert sim.told("appeared", "subjects") == [["1.0"], [feed]]
    assert sim.told("ongoing", "subjects") == [["1.0"]]


def test_a_safe_job_is_moved_once_after_three_missed_updates(tmp_path):
    jobs = [running(1, "n0", SAFE), running(2, "n0"), running(3, "n1", SAFE)]
    sim = with_n0_mute(tmp_path, jobs=jobs)
    sim.run(15)
    assert sim.pool.acts == []
    sim.run(5)
    sim.restart()
    sim.run(5)
    first = [JobId(1, 0)]
    assert sim.pool.acts == [
        (Edit("Requirements", parse(f"({STOCK}) && {OURS}")), first),
        (Vacate(fast=True), first),
    ]
    # What is left of the stock lease, the shadow's last tries, and a negotiation cycle.
    assert sim.told("action", "expected_seconds") == [(2400 - 960) + 70 + 60]


@pytest.mark.parametrize(
    ("edited", "left"),
    [
        ("{}", STOCK),
        ("{} && Extra", f"({STOCK}) && Extra"),
        ("Extra && ({})", f"Extra && ({STOCK})"),
        (f"({{}}) && {OURS}", f"({STOCK}) && {OURS}"),
        ("{} || Extra", f"({STOCK}) && {OURS} || Extra"),
        ("Rewritten", "Rewritten"),
    ],
)
def test_only_our_clause_goes_when_the_node_returns(tmp_path, edited, left):
    sim = with_n0_mute(tmp_path)
    sim.run(17)
    sim.pool.change(1, Requirements=parse(edited.format(sim.requirements(1))))
    sim.restart()
    sim.pool.mute = set()
    sim.run(5)
    assert sim.requirements(1) == left
    assert sim.deeds == [("move", "1.0"), ("restore", "1.0")]


def test_a_persons_own_exclusion_is_not_taken_for_ours(tmp_path):
    sim = with_n0_mute(
        tmp_path, jobs=[running(1, "n0", f"{SAFE}; Requirements = A =!= 1 && {OURS}")]
    )
    sim.run(17)
    sim.pool.mute = set()
    sim.run(3)
    assert [type(action) for action, _ in sim.pool.acts] == [Vacate]


def test_the_clause_stays_while_the_node_is_gone_altogether(tmp_path):
    sim = with_n0_mute(tmp_path)
    sim.run(17)
    del sim.pool.heard["n0"]
    sim.run(30)
    assert OURS in sim.requirements(1)


def test_a_node_whose_ads_expire_at_its_third_missed_update_is_not_overlooked(tmp_path):
    sim = with_n0_mute(tmp_path)
    sim.run(15)
    sim.pool.expired = {"n0"}
    sim.run(5)
    assert sim.deeds == [("move", "1.0")]


def test_a_job_that_could_not_be_edited_is_neither_vacated_nor_tried_again(tmp_path):
    sim = with_n0_mute(tmp_path)
    sim.pool.denied = {JobId(1, 0)}
    sim.run(25)
    sim.pool.mute = set()
    sim.run(2)
    assert [type(action) for action, _ in sim.pool.acts] == [Edit]
    assert sim.told("action", "outcome") == ["denied"]


def test_a_crash_between_the_edit_and_the_vacate_is_made_good(tmp_path, monkeypatch):
    sim = with_n0_mute(tmp_path)
    act = sim.pool.act

    def crashing(action, ids):
        act(action, ids)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(sim.pool, "act", crashing)
        sim.run(17)
    sim.restart()
    sim.run(3)
    sim.pool.mute = set()
    sim.run()
    assert [type(action) for action, _ in sim.pool.acts] == [Edit, Vacate, Edit]
    assert sim.requirements(1) == STOCK


@pytest.mark.parametrize(
    ("extra", "answering", "why"),
    [
        ('Requirements = TARGET.Machine == "n0"', set(), "no other node"),
        ("JobUniverse = 11", set(), "parallel"),
        ("", {"n0"}, "answers when asked"),
    ],
)
def test_a_move_that_would_do_harm_is_withheld(tmp_path, extra, answering, why):
    sim = with_n0_mute(tmp_path, jobs=[running(1, "n0", f"{SAFE}; {extra}")])
    sim.pool.answering = answering
    sim.run(25)
    (said,) = sim.told("withheld", "why")
    assert why in said
    assert sim.pool.acts == []


@pytest.mark.parametrize(
    ("nodes", "silent", "acts"),
    [(2, 1, True), (8, 3, True), (1, 1, False), (2, 2, False), (4, 2, False), (40, 4, False)],
)
def test_many_silent_nodes_pause_it_though_they_fall_silent_in_turn(tmp_path, nodes, silent, acts):
    sim = with_n0_mute(tmp_path, nodes=nodes)
    sim.run(5)
    sim.pool.mute = {f"n{number}" for number in range(silent)}
    sim.run(30)
    assert bool(sim.pool.acts) == acts
    assert ("paused" in sim.told("appeared", "rule")) != acts


def test_a_silent_collector_pauses_every_rule_until_the_nodes_could_report(tmp_path):
    sim = with_n0_mute(tmp_path, MOVE + RELEASE, [running(1, "n0", SAFE), held(2, 13)])
    sim.pool.down = {"collector"}
    sim.run(30)
    sim.pool.down = set()
    sim.run(9)
    assert sim.pool.acts == []
    sim.pool.mute = set()
    sim.run(2)
    assert sim.deeds == [("release", "2.0")]


def test_the_cap_is_for_any_hour_and_survives_a_restart(tmp_path):
    sim = SimulatedWatchdog(
        tmp_path, "max_actions_per_hour = 2\n" + RELEASE, [held(n, 13) for n in range(1, 6)]
    )
    sim.run(2)
    assert sim.told("withheld", "jobs") == [["3.0", "4.0", "5.0"]]
    sim.restart()
    sim.run(59)
    assert len(sim.pool.acts) == 2
    sim.run()
    assert len(sim.pool.acts) == 4


def test_releases_back_off_and_end_whatever_restarts_and_outages_there_are(tmp_path):
    sim, waits, waited = SimulatedWatchdog(tmp_path, RELEASE, [held(1, 13)]), [], 0
    for _ in range(60):
        sim.restart()
        sim.run()
        waited += 1
        if len(sim.pool.acts) > len(waits):
            waits.append(waited)
            sim.pool.down = {"ap"}
            sim.run()
            sim.pool.down, waited = set(), 0
            sim.pool.change(1, JobStatus=5, EnteredCurrentStatus=sim.pool.now)
    assert waits == [2, 4, 8]
    assert "all of its 3 tries" in sim.told("withheld", "why")[0]


def test_only_the_chosen_cause_is_released(tmp_path):
    jobs = [held(1, 13, 2), held(2, 13, 5), held(3, 12, 2), held(4, 13, 2, 'Owner = "bob"')]
    jobs += [held(5, 1, 2), queued(6, "HoldReasonCode = 13; HoldReasonSubCode = 2")]
    sim = SimulatedWatchdog(
        tmp_path, RELEASE + "subcode = 2\nconstraint = 'Owner == \"amy\"'", jobs
    )
    sim.run(10)
    assert sim.deeds == [("release", "1.0")]


def test_a_hold_that_a_person_takes_over_during_the_round_stays(tmp_path, monkeypatch):
    sim = SimulatedWatchdog(tmp_path, RELEASE, [held(1, 13)])
    sim.run()
    snapshot = sim.pool.snapshot

    def then_held_by_a_person(wait):
        seen = snapshot()
        sim.pool.change(1, HoldReasonCode=1)
        return seen

    monkeypatch.setattr(sim.pool, "snapshot", then_held_by_a_person)
    sim.run(5)
    assert sim.pool.acts == []


def test_an_unknown_outcome_is_not_repeated(tmp_path, monkeypatch):
    sim = SimulatedWatchdog(tmp_path, RELEASE, [held(1, 13)])
    monkeypatch.setattr(sim.pool, "act", lambda _, ids: [Result(ids[0], Outcome.UNKNOWN)])
    sim.run(60)
    assert sim.told("action", "outcome") == ["unknown"]


def test_a_job_is_held_only_if_it_stays_hung_on_a_node_that_reports(tmp_path):
    jobs = [running(1, "n1", NO_CPU), running(2, "n2", NO_CPU), running(3, "n0", NO_CPU)]
    sim = with_n0_mute(tmp_path, HUNG, jobs)
    sim.run(5)
    sim.pool.change(2, RemoteUserCpu=300.0)
    sim.run(5)
    assert sim.pool.acts == []
    sim.run(20)
    ((hold, ids),) = sim.pool.acts
    assert (hold.subcode, ids) == (42, [JobId(1, 0)])


def test_it_releases_its_own_holds_but_not_a_persons_with_the_same_subcode(tmp_path):
    config = HUNG + "after = 0\n[[release]]\ncode = 1\nsubcode = 42\n"
    jobs = [running(1, "n1", NO_CPU), running(2, "n2", NO_CPU), held(3, 1, 42)]
    sim = SimulatedWatchdog(tmp_path, config, jobs)
    sim.run()
    sim.pool.change(2, HoldReason="leave it", EnteredCurrentStatus=sim.pool.now + 1)
    sim.run(30)
    assert sim.deeds == [("hold", "1.0"), ("hold", "2.0"), ("release", "1.0")]


def test_read_only_it_says_what_it_would_do(tmp_path):
    sim = SimulatedWatchdog(tmp_path, RELEASE, [held(1, 13)], wrap=ReadOnlyPool)
    sim.run(10)
    assert sim.told("withheld", "action", "jobs") == [("release", ["1.0"])]
    assert sim.pool.acts == []


def test_it_does_nothing_that_it_cannot_write_down(tmp_path):
    sim = SimulatedWatchdog(tmp_path, RELEASE, [held(1, 13)])
    sim.run()
    (tmp_path / "state.json.new").mkdir()
    sim.run(30)
    assert sim.pool.acts == []
    (tmp_path / "state.json.new").rmdir()
    sim.run(30)
    assert sim.deeds == [("release", "1.0")]
