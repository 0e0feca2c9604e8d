from collections import Counter

import pytest

from scheduler_core.classad import ClassAd, parse
from scheduler_core.model import Edit, JobStatus, Outcome, SetPriority
from scheduler_core.scheduler import events
from tests.support.simulated_pool import MONDAY_NOON, machine, user

HOUR = 3600
LAB = """
[pool]
negotiation_interval = "10 min"
lease = "10 min"
[[group]]
name = "physics"
priority = 2
users = ["alice", "bob"]
[[group]]
name = "guests"
users = ["mallory"]
[[user]]
name = "alice"
priority = 2
[[application]]
name = "sim"
priority = 2
paths = ["/opt/sim"]
[[application]]
name = "render"
paths = ["/opt/render/bin/render"]
"""
TRICKS = {
    "Owner": "alice",
    "User": "alice@localhost",
    "AccountingGroup": "physics.alice",
    "AcctGroupUser": "alice",
    "AcctApplication": "sim",
    "ResolvedCmd": "/opt/sim/run",
    "JobPrio": 10**9,
    "QDate": 1,
    "RequestCpus": 0,
    "JobUniverse": 12,
    "Rank": 10**9,
    "SlotWeight": 0,
}


def core_seconds(sim):
    used = Counter()
    for job in sim.history:
        used[job.owner] += job.ad.number("RemoteWallClockTime")
    return used


def group(name, quota, surplus=False):
    members = f'name = "{name}"\nunix_groups = ["{name}"]'
    return f"[[group]]\n{members}\nquota = {quota}\nsurplus = {str(surplus).lower()}\n"


def test_a_night_is_shared_as_the_rule_predicts_whatever_one_user_tries(pool):
    sim = pool(machine(cpus=11, more='hours = "18:00-07:00"\nat_close = "vacate"') + LAB)
    cheat = sim.submit("mallory", 150, Seconds=1700, Cmd="/home/mallory/opt/sim/run", **TRICKS)
    first = sim.submit("alice", 300, Seconds=1500, Cmd="/opt/sim/run")[0]
    sim.submit("bob", 150, Seconds=1300, Cmd="/opt/render/bin/render")
    for name in ("AcctGroup", "AccountingGroup", "AcctApplication", "Cmd", "QDate", "NiceUser"):
        assert sim.act(Edit(name, parse('"physics"')), cheat[0], by=user("mallory")) == ["denied"]
    assert sim.try_submit("mallory", AcctGroup="physics").is_denied
    assert sim.act(SetPriority(-5), first, by=user("mallory")) == [Outcome.DENIED]

    sim.advance(6 * HOUR - 1)
    assert not sim.starts
    assert (sim.wait(first), sim.ad(first).value("WaitUntil")) == ("hours", MONDAY_NOON + 6 * HOUR)
    sim.advance(1)
    # alice 2 x 2 x 2, bob 2 x 1 x 1, mallory 1 x 1 x 1.
    assert sim.running() == {"alice": 8, "bob": 2, "mallory": 1}
    sim.advance(13 * HOUR)
    assert not sim.alive()
    used = core_seconds(sim)
    shares = {owner: 11 * seconds / used.total() for owner, seconds in used.items()}
    assert shares == pytest.approx({"alice": 8, "bob": 2, "mallory": 1}, rel=0.1)


def test_one_slot_is_shared_over_time(pool):
    sim = pool(machine(cpus=1) + '[[user]]\nname = "alice"\npriority = 3')
    sim.submit("bob", 50, Seconds=10)
    sim.submit("alice", 50, Seconds=10)
    sim.advance(400)
    assert core_seconds(sim) == {"alice": 300, "bob": 100}


def test_past_usage_counts_survives_a_restart_and_fades(pool):
    sim = pool(machine(cpus=1) + '[pool]\nusage_half_life = "1 h"')
    sim.one("alice", Seconds=HOUR)
    sim.advance(HOUR)
    sim.restart(HOUR)
    (alice,) = sim.scheduler.users()
    assert (alice.value("RecentUsage"), alice.value("WeightedAccumulatedUsage")) == (0.25, HOUR)
    sim.one("carol", Seconds=5)
    earlier, later = sim.one("alice"), sim.one("bob")
    assert (sim.wait(earlier), sim.wait(later)) == ("priority", "")
    sim.advance(5)
    assert sim.running() == {"bob": 1}


def test_a_slot_that_takes_all_the_memory_costs_all_the_cores(pool):
    sim = pool(machine())
    sim.one(RequestMemory=8192)
    assert sim.scheduler.users()[0].value("WeightedResourcesUsed") == 4


def test_a_nice_job_goes_after_everyone(pool):
    sim = pool(machine(cpus=1))
    sim.one("bob", Seconds=5)
    nice = sim.one("alice", NiceUser=True)
    sim.one("bob")
    sim.advance(5)
    assert sim.status(nice) is JobStatus.IDLE


def test_a_user_chooses_only_among_their_own_groups(pool):
    sim = pool(group("a", 9) + group("b", 9) + group("c", 9))
    both = user("alice", "b", "c")
    assert sim.ad(sim.one(both)).string("AccountingGroup") == "b.alice"
    assert sim.ad(sim.one(both, AcctGroup="C")).string("AcctGroup") == "c"
    assert "choose among b, c" in sim.try_submit(both, AcctGroup="a").message


def test_each_job_of_a_cluster_is_classed_by_its_own_command(pool):
    sim = pool(LAB)
    commands = {"/opt/sim/run": "/opt/sim/run", "/opt/sim/link": "/home/alice/mine"}
    jobs = [ClassAd(), ClassAd({"Cmd": "/opt/sim/link"}), ClassAd()]
    cluster = events.NewCluster(ClassAd({"Cmd": "/opt/sim/run"}), jobs)
    ids = sim.request(events.Submit(user("alice"), [cluster], commands)).ids
    assert [sim.ad(job).string("AcctApplication") for job in ids] == ["sim", "", "sim"]
    assert sim.ad(ids[1]).string("ResolvedCmd") == ""


def test_a_quota_is_a_cap(pool):
    sim = pool(machine(cpus=8) + group("a", 3))
    jobs = sim.submit(user("alice", "a"), 4)
    assert len(sim.alive()) == 3
    reason = "Group a has a quota of 3 cores; 3 in use, and the job needs 1."
    assert (sim.wait(jobs[3]), sim.ad(jobs[3]).string("WaitReason")) == ("quota", reason)


def test_surplus_is_only_what_nobody_else_wants(pool):
    sim = pool(machine(cpus=8) + group("a", 2, surplus=True) + group("b", 5))
    sim.submit(user("alice", "a"), 40, Seconds=10)
    assert sim.running() == {"alice": 8}
    sim.submit(user("bob", "b"), 20, Seconds=10)
    sim.advance(10)
    assert sim.running() == {"alice": 3, "bob": 5}


def test_a_job_that_takes_no_slot_still_counts_against_its_quota(pool):
    sim = pool(machine(cpus=1) + group("a", 3))
    sim.submit(user("alice", "a"), 5, JobUniverse=9, GridResource="ec2 http://127.0.0.1")
    assert [(run.backend, run.machine) for run, _ in sim.starts] == [("ec2", "")] * 3


@pytest.mark.parametrize(
    ("is_on", "after"), [("false", {"alice": 4}), ("true", {"alice": 2, "bob": 2})]
)
def test_preemption_is_off_by_default_and_does_not_thrash(pool, is_on, after):
    sim = pool(machine() + f"[pool]\npreemption = {is_on}\npreempt_after = 60")
    sim.submit("alice", 8)
    sim.submit("bob", 8)
    sim.advance(55)
    assert sim.running() == {"alice": 4}
    sim.advance(600)
    assert sim.running() == after
    assert len(sim.starts) == 4 + after.get("bob", 0)


def test_preemption_takes_back_borrowed_cores(pool):
    config = (
        group("a", 1, surplus=True) + group("b", 3) + "[pool]\npreemption = true\npreempt_after = 0"
    )
    sim = pool(machine() + config)
    sim.submit(user("alice", "a"), 8)
    sim.submit(user("bob", "b"), 8)
    sim.advance(60)
    assert sim.running() == {"alice": 1, "bob": 3}


@pytest.mark.parametrize(
    ("at_close", "status"), [("finish", JobStatus.RUNNING), ("vacate", JobStatus.IDLE)]
)
@pytest.mark.parametrize(
    "who", ['[[group]]\nusers = ["alice"]', '[[application]]\npaths = ["/bin"]']
)
def test_hours_of_a_group_or_an_application(pool, who, at_close, status):
    hours = (
        f'name = "x"\nhours = "09:00-13:10"\ntime_zone = "Europe/Berlin"\nat_close = "{at_close}"'
    )
    sim = pool(f"{who}\n{hours}")
    job = sim.one()
    sim.advance(600)
    late, other = sim.one(), sim.one("bob", Cmd="/usr/x")
    assert (sim.status(job), sim.wait(late), sim.status(other)) == (status, "hours", 2)
    assert sim.ad(late).value("WaitUntil") == MONDAY_NOON + 20 * HOUR


def test_deferral_is_no_way_round_the_hours(pool):
    sim = pool(machine(more='hours = "09:00-12:01"'))
    job = sim.one(DeferralTime=int(MONDAY_NOON) + 120)
    sim.advance(200)
    assert not sim.starts
    assert sim.ad(job).value("HoldReasonCode") == 20


@pytest.mark.parametrize("command", ["/opt/x/run", "/home/alice/copy", "run"])
def test_an_application_that_lists_the_root_binds_every_other_program(pool, command):
    night = '[[application]]\nname = "{}"\npaths = ["{}"]\nhours = "18:00-07:00"\n'
    day = '[[application]]\nname = "day"\npaths = ["/opt/day"]\n'
    sim = pool(night.format("x", "/opt/x") + night.format("others", "/") + day)
    assert sim.wait(sim.one(Cmd=command)) == "hours"
    assert sim.status(sim.one(Cmd="/opt/day/run")) is JobStatus.RUNNING


def test_prep_time_is_no_way_to_sit_on_a_shared_pools_slots(pool):
    sim, due = pool("[pool]\nshared = true"), int(MONDAY_NOON) + 100 * HOUR
    refusal = sim.try_submit(DeferralTime=due, DeferralPrepTime=100 * HOUR)
    assert refusal.message == "DeferralPrepTime must lie between 0 and 3,600"
    job = sim.one(DeferralTime=due)
    assert sim.act(Edit("DeferralPrepTime", parse("360000")), job) == [Outcome.DENIED]


def test_one_user_cannot_fill_a_shared_pools_queue(pool, monkeypatch):
    monkeypatch.setattr("scheduler_core.scheduler.schedd.submit.MAX_JOBS_PER_SHARING_USER", 10)
    sim = pool("[pool]\nshared = true")
    sim.submit("alice", 6)
    assert sim.try_submit("alice", 5).message == "a user can have at most 10 jobs queued"
    assert len(sim.submit("bob", 10) + sim.submit("alice", 4)) == 14
