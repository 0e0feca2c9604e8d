"""The what-if of a pool.toml, against what the scheduler then really does."""

from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.files.pool_toml.file import edited_pool_config, parse_pool_config
from scheduler_core.forecast.pool_toml_trial import try_policy
from scheduler_core.model import Drain, JobStatus
from scheduler_core.scheduler import VirtualPool

LAB = """
[[machine]]
name = "node1"
cpus = 8
memory = "16 GB"
[[machine]]
name = "node2"
cpus = 4
memory = "8 GB"
[[group]]
name = "physics"
users = ["alice"]
[[group]]
name = "biology"
users = ["bob"]
"""
# They end one by one, as real jobs do.
JOBS = "executable = /bin/sleep\narguments = 600.$(Process)1\nrequest_memory = 128\n{}\nqueue 60"
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


def lab(config=LAB, start=NOON):
    pool = VirtualPool(config, start=start)
    pool.submit(JOBS.format(""), user="alice")
    pool.submit(JOBS.format("concurrency_limits = matlab"), user="bob")
    return pool


def trial(pool, changes, config=LAB):
    edited = edited_pool_config(config, changes)
    return try_policy(pool.snapshot(), parse_pool_config(config), parse_pool_config(edited)), edited


def touched(forecast):
    return Counter((i.job.owner, change.value) for i in forecast.impacts for change in i.changes)


@pytest.mark.parametrize(
    ("changes", "alice", "bob"),
    [
        ({"user.alice.priority": 3}, 9, 3),
        ({"group.biology.priority": 2}, 4, 8),
        ({"group.physics.quota": 2}, 2, 10),
        ({"group.physics.quota": 0}, 0, 12),
        ({"limits.matlab": 1}, 11, 1),
        ({"machine.node1.start": 'TARGET.Owner == "bob"'}, 4, 8),
        ({"machine.node2": None}, 4, 4),
        ({"machine.node3": {"cpus": 4, "memory": "4 GB"}}, 8, 8),
    ],
)
def test_the_cores_foretold_are_those_that_the_pool_settles_at(changes, alice, bob):
    pool = lab()
    forecast, edited = trial(pool, changes)
    assert forecast.cores == {"alice": (6, alice), "bob": (6, bob)}
    pool.reconfigure(edited)
    pool.advance(1300)
    real = Counter(job.owner for job in pool.snapshot().jobs if job.status is JobStatus.RUNNING)
    assert abs(real["alice"] - alice) <= 1
    assert abs(real["bob"] - bob) <= 1


def test_start_strands_the_jobs_that_no_machine_would_take():
    refusal = 'TARGET.Owner != "bob"'
    one, _ = trial(lab(), {"machine.node1.start": refusal})
    assert touched(one) == {("bob", "loses"): 60}
    both, _ = trial(lab(), {"machine.node1.start": refusal, "machine.node2.start": refusal})
    assert touched(both)["bob", "stranded"] == 60
    assert both.cores["bob"] == (6, 0)


def test_system_policy_names_the_jobs_that_it_then_holds():
    pool = lab()
    forecast, edited = trial(pool, {"policy.periodic_hold": 'Owner == "alice" && ProcId < 20'})
    pool.reconfigure(edited)
    pool.advance(10)
    held = [job.id for job in pool.snapshot().jobs if job.status is JobStatus.HELD]
    assert [impact.job.id for impact in forecast.impacts] == held
    assert touched(forecast) == {("alice", "held"): 20}


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        (
            {"group.physics.hours": "18:00-07:00", "group.physics.at_close": "vacate"},
            "group physics would be closed until Mon 18:00 UTC; 12 running jobs would be vacated; "
            "48 idle jobs would wait.",
        ),
        (
            {"machine.node2.hours": "18:00-07:00"},
            "machine node2 would be closed until Mon 18:00 UTC; 4 running jobs would finish.",
        ),
        (
            {"machine.node2.hours": "09:00-17:00"},
            "machine node2 would be open until Mon 17:00 UTC.",
        ),
        ({"machine.node2.preempt": "Cpus == 1"}, "preempt would vacate 4 running jobs on node2."),
        ({"policy.periodic_vacate": "true"}, "periodic_vacate would vacate 12 running jobs."),
        ({"machine.node2": None}, "node2 would leave the pool; its running jobs (4) finish."),
        ({"user.alcie.priority": 2}, "This pool has never seen a user alcie; check the spelling."),
    ],
)
def test_what_else_would_happen_is_said(changes, note):
    assert trial(lab(), changes)[0].notes == [note]


def test_hours_go_by_the_zone_of_the_daemons_host():
    pool = lab(start=NOON.astimezone(ZoneInfo("Asia/Tokyo")))
    (note,) = trial(pool, {"group.biology.hours": "18:00-07:00"})[0].notes
    assert note == "group biology would be open until Tue 07:00 UTC+09:00."


def test_a_drained_machine_gives_no_cores():
    pool = lab()
    pool.act_on_machines(Drain(), ["node1"])
    assert trial(pool, {"user.bob.priority": 3})[0].cores == {"alice": (2, 1), "bob": (2, 3)}


def test_a_pool_with_no_file_is_its_host():
    assert trial(lab(""), {"user.bob.priority": 3}, "")[0].cores == {"alice": (4, 2), "bob": (4, 6)}
