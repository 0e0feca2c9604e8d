from collections import Counter

import pytest

from scheduler_core.classad import ClassAd, parse
from scheduler_core.model import Edit, JobStatus, Outcome, SetPriority
from scheduler_core.scheduler import events
from tests.support.scheduler_lab import MONDAY_NOON, machine, user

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


def core_seconds(lab):
    used = Counter()
    for job in lab.history:
        used[job.owner] += job.ad.number("RemoteWallClockTime")
    return used


def group(name, quota, surplus=False):
    members = f'name = "{name}"\nunix_groups = ["{name}"]'
    return f"[[group]]\n{members}\nquota = {quota}\nsurplus = {str(surplus).lower()}\n"


def test_a_night_is_shared_as_the_rule_predicts_whatever_one_user_tries(pool):
    lab = pool(machine(cpus=11, more='hours = "18:00-07:00"\nat_close = "vacate"') + LAB)
    cheat = lab.submit("mallory", 150, Seconds=1700, Cmd="/home/mallory/opt/sim/run", **TRICKS)
    first = lab.submit("alice", 300, Seconds=1500, Cmd="/opt/sim/run")[0]
    lab.submit("bob", 150, Seconds=1300, Cmd="/opt/render/bin/render")
    for name in ("AcctGroup", "AccountingGroup", "AcctApplication", "Cmd", "QDate", "NiceUser"):
        assert lab.act(Edit(name, parse('"physics"')), cheat[0], by=user("mallory")) == ["denied"]
    assert lab.try_submit("mallory", AcctGroup="physics").is_denied
    assert lab.act(SetPriority(-5), first, by=user("mallory")) == [Outcome.DENIED]

    lab.advance(6 * HOUR - 1)
    assert not lab.starts
    assert (lab.wait(first), lab.ad(first).value("WaitUntil")) == ("hours", MONDAY_NOON + 6 * HOUR)
    lab.advance(1)
    # alice 2 x 2 x 2, bob 2 x 1 x 1, mallory 1 x 1 x 1.
    assert lab.running() == {"alice": 8, "bob": 2, "mallory": 1}
    lab.advance(13 * HOUR)
    assert not lab.alive()
    used = core_seconds(lab)
    shares = {owner: 11 * seconds / used.total() for owner, seconds in used.items()}
    assert shares == pytest.approx({"alice": 8, "bob": 2, "mallory": 1}, rel=0.1)


def test_one_slot_is_shared_over_time(pool):
    lab = pool(machine(cpus=1) + '[[user]]\nname = "alice"\npriority = 3')
    lab.submit("bob", 50, Seconds=10)
    lab.submit("alice", 50, Seconds=10)
    lab.advance(400)
    assert core_seconds(lab) == {"alice": 300, "bob": 100}


def test_past_usage_counts_survives_a_restart_and_fades(pool):
    lab = pool(machine(cpus=1) + '[pool]\nusage_half_life = "1 h"')
    lab.one("alice", Seconds=HOUR)
    lab.advance(HOUR)
    lab.restart(HOUR)
    (alice,) = lab.scheduler.users()
    assert (alice.value("RecentUsage"), alice.value("WeightedAccumulatedUsage")) == (0.25, HOUR)
    lab.one("carol", Seconds=5)
    earlier, later = lab.one("alice"), lab.one("bob")
    assert (lab.wait(earlier), lab.wait(later)) == ("priority", "")
    lab.advance(5)
    assert lab.running() == {"bob": 1}


def test_a_slot_that_takes_all_the_memory_costs_all_the_cores(pool):
    lab = pool(machine())
    lab.one(RequestMemory=8192)
    assert lab.scheduler.users()[0].value("WeightedResourcesUsed") == 4


def test_a_nice_job_goes_after_everyone(pool):
    lab = pool(machine(cpus=1))
    lab.one("bob", Seconds=5)
    nice = lab.one("alice", NiceUser=True)
    lab.one("bob")
    lab.advance(5)
    assert lab.status(nice) is JobStatus.IDLE


def test_a_user_chooses_only_among_their_own_groups(pool):
    lab = pool(group("a", 9) + group("b", 9) + group("c", 9))
    both = user("alice", "b", "c")
    assert lab.ad(lab.one(both)).string("AccountingGroup") == "b.alice"
    assert lab.ad(lab.one(both, AcctGroup="C")).string("AcctGroup") == "c"
    assert "choose among b, c" in lab.try_submit(both, AcctGroup="a").message


def test_each_job_of_a_cluster_is_classed_by_its_own_command(pool):
    lab = pool(LAB)
    commands = {"/opt/sim/run": "/opt/sim/run", "/opt/sim/link": "/home/alice/mine"}
    jobs = [ClassAd(), ClassAd({"Cmd": "/opt/sim/link"}), ClassAd()]
    cluster = events.NewCluster(ClassAd({"Cmd": "/opt/sim/run"}), jobs)
    ids = lab.request(events.Submit(user("alice"), [cluster], commands)).ids
    assert [lab.ad(job).string("AcctApplication") for job in ids] == ["sim", "", "sim"]
    assert lab.ad(ids[1]).string("ResolvedCmd") == ""


def test_a_quota_is_a_cap(pool):
    lab = pool(machine(cpus=8) + group("a", 3))
    jobs = lab.submit(user("alice", "a"), 4)
    assert len(lab.alive()) == 3
    reason = "Group a has a quota of 3 cores; 3 in use, and the job needs 1."
    assert (lab.wait(jobs[3]), lab.ad(jobs[3]).string("WaitReason")) == ("quota", reason)


def test_surplus_is_only_what_nobody_else_wants(pool):
    lab = pool(machine(cpus=8) + group("a", 2, surplus=True) + group("b", 5))
    lab.submit(user("alice", "a"), 40, Seconds=10)
    assert lab.running() == {"alice": 8}
    lab.submit(user("bob", "b"), 20, Seconds=10)
    lab.advance(10)
    assert lab.running() == {"alice": 3, "bob": 5}


def test_a_job_that_takes_no_slot_still_counts_against_its_quota(pool):
    lab = pool(machine(cpus=1) + group("a", 3))
    lab.submit(user("alice", "a"), 5, JobUniverse=9, GridResource="ec2 http://127.0.0.1")
    assert [(run.backend, run.machine) for run, _ in lab.starts] == [("ec2", "")] * 3


@pytest.mark.parametrize(
    ("is_on", "after"), [("false", {"alice": 4}), ("true", {"alice": 2, "bob": 2})]
)
def test_preemption_is_off_by_default_and_does_not_thrash(pool, is_on, after):
    lab = pool(machine() + f"[pool]\npreemption = {is_on}\npreempt_after = 60")
    lab.submit("alice", 8)
    lab.submit("bob", 8)
    lab.advance(55)
    assert lab.running() == {"alice": 4}
    lab.advance(600)
    assert lab.running() == after
    assert len(lab.starts) == 4 + after.get("bob", 0)


def test_preemption_takes_back_borrowed_cores(pool):
    config = (
        group("a", 1, surplus=True) + group("b", 3) + "[pool]\npreemption = true\npreempt_after = 0"
    )
    lab = pool(machine() + config)
    lab.submit(user("alice", "a"), 8)
    lab.submit(user("bob", "b"), 8)
    lab.advance(60)
    assert lab.running() == {"alice": 1, "bob": 3}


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
    lab = pool(f"{who}\n{hours}")
    job = lab.one()
    lab.advance(600)
    late, other = lab.one(), lab.one("bob", Cmd="/usr/x")
    assert (lab.status(job), lab.wait(late), lab.status(other)) == (status, "hours", 2)
    assert lab.ad(late).value("WaitUntil") == MONDAY_NOON + 20 * HOUR


def test_deferral_is_no_way_round_the_hours(pool):
    lab = pool(machine(more='hours = "09:00-12:01"'))
    job = lab.one(DeferralTime=int(MONDAY_NOON) + 120)
    lab.advance(200)
    assert not lab.starts
    assert lab.ad(job).value("HoldReasonCode") == 20


@pytest.mark.parametrize("command", ["/opt/x/run", "/home/alice/copy", "run"])
def test_an_application_that_lists_the_root_binds_every_other_program(pool, command):
    night = '[[application]]\nname = "{}"\npaths = ["{}"]\nhours = "18:00-07:00"\n'
    day = '[[application]]\nname = "day"\npaths = ["/opt/day"]\n'
    lab = pool(night.format("x", "/opt/x") + night.format("others", "/") + day)
    assert lab.wait(lab.one(Cmd=command)) == "hours"
    assert lab.status(lab.one(Cmd="/opt/day/run")) is JobStatus.RUNNING


def test_prep_time_is_no_way_to_sit_on_a_shared_pools_slots(pool):
    lab, due = pool("[pool]\nshared = true"), int(MONDAY_NOON) + 100 * HOUR
    refusal = lab.try_submit(DeferralTime=due, DeferralPrepTime=100 * HOUR)
    assert refusal.message == "DeferralPrepTime must lie between 0 and 3,600"
    job = lab.one(DeferralTime=due)
    assert lab.act(Edit("DeferralPrepTime", parse("360000")), job) == [Outcome.DENIED]


def test_one_user_cannot_fill_a_shared_pools_queue(pool, monkeypatch):
    monkeypatch.setattr("scheduler_core.scheduler.schedd.submit.MAX_JOBS_PER_SHARING_USER", 10)
    lab = pool("[pool]\nshared = true")
    lab.submit("alice", 6)
    assert lab.try_submit("alice", 5).message == "a user can have at most 10 jobs queued"
    assert len(lab.submit("bob", 10) + lab.submit("alice", 4)) == 14
