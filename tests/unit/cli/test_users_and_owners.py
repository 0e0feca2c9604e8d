"""What the commands on users and owners refuse, and what they give with no daemon."""

import pytest

from condor_tui.cli.invocation import Invocation
from scheduler_core.model import Hold, JobId
from scheduler_core.pools.plans import carry_out, make_plan, plan_for_owners
from tests.support.cli import MIXED
from tests.support.memory_pool import MemoryPool, job


@pytest.fixture
def pool(monkeypatch):
    jobs = [job(1, Owner="bob", User="bob@east"), job(2, Owner="bob", User="bob@west")]
    pool = MemoryPool([*jobs, job(3, Owner="Bob"), job(4, Owner="bob", JobStatus=2, JobUniverse=7)])
    monkeypatch.setattr(Invocation, "pool", pool)
    monkeypatch.setattr(Invocation, "profile", None)
    return pool


@pytest.mark.parametrize(
    ("owner", "clusters"), [("bob", [1, 2, 4]), ("bob@west", [2]), ("Bob", [3])]
)
def test_an_owner_means_exactly_that_name(cli, pool, owner, clusters):
    assert cli("rm", owner, "--yes").status == 0
    assert [ids for _, ids in pool.acts] == [[JobId(cluster, 0) for cluster in clusters]]


@pytest.mark.parametrize(
    "words",
    ["rm bob", "rm l.0 -y", "rm 1.O -y", "rm 1,2 -y", "rm 1 bob -y", "rm ap#bob -y",
     "rm bob --constraint true -y", "edit bob A 1 -y", "prio bob --set 1 -y"],
)  # fmt: skip
def test_nothing_is_done_unasked_or_on_what_may_be_a_mistyped_id(cli, pool, words):
    assert (cli(*words.split()).status, pool.acts) == (2, [])


def test_an_owners_job_that_starts_after_the_preview_is_still_held(pool):
    by_owner = plan_for_owners(pool, Hold(), ["Bob"])
    by_id = make_plan(pool, Hold(), [JobId(3, 0)])
    pool.set_jobs([job(3, Owner="Bob", JobStatus=2)])
    outcomes = [carry_out(pool, plan)[0].outcome for plan in (by_id, by_owner)]
    assert outcomes == ["wrong-state", "done"]


def test_a_job_with_no_slot_is_not_suspended(cli, pool):
    assert (cli("suspend", "4.0", "--json").outcomes, pool.acts) == ({"4.0": "wrong-state"}, [])


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (("disable", "ann", "ben"), "takes no VALUE"),
        (("disable", "ann", "--duration", "1h"), "takes no --duration"),
        (("cap", "ann"), "give the cap"),
        (("cap", "ann", ""), "give the cap"),
        (("cap", "ann", "1.5"), "whole number"),
        (("cap", "ann", "9" * 12), "must lie between"),
        (("floor", "ann", "1.5"), "whole number"),
        (("factor", "ann", "nan"), "must lie between"),
        (("factor", "ann", "none"), "write a number"),
        (("ceiling", "ann", "4", "--for", "0"), "a second at least"),
        (("ceiling", "ann", "4", "--for", "soon"), "expected such as"),
        (("usage", "ann", "4", "--for", "1h"), "cannot be temporary"),
    ],
)
def test_a_bad_value_is_refused_with_a_sentence(cli, words, problem):
    ran = cli(*MIXED, "user", *words)
    assert (ran.status, problem in ran.err) == (2, True)


def test_a_dump_refuses_a_change_and_does_not_know_who_is_disabled(cli):
    ran = cli(*MIXED, "user", "disable", "alice", "--json")
    assert (ran.status, ran.outcomes) == (1, {"alice": "denied"})
    assert {each["disabled"] for each in cli(*MIXED, "users", "--json").json} == {None}
