"""Projected slots from a real collector give the answers that whole ones do."""

from dataclasses import replace

import pytest

from scheduler_core.classad import write_ads
from scheduler_core.model import JobId
from scheduler_core.model.needs import SLOT_STATES
from scheduler_core.operations import why
from scheduler_core.operations.analysis import diagnose_afresh
from scheduler_core.pools import CondorPool
from scheduler_core.pools.condor.cache import slots as slot_cache
from scheduler_core.pools.wrapper import PoolWrapper
from scheduler_core.transport.runner import LocalRunner
from tests.support.ads import NOW, job, slot
from tests.support.odd_pools import child_of, odd_jobs, odd_slots, questions
from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until

pytestmark = pytest.mark.each_release
LIVE = "--condor"


@pytest.fixture
def collector(start_condor):
    return start_condor("DAEMON_LIST = MASTER COLLECTOR SCHEDD\nCLASSAD_LIFETIME = 2000000000")


def advertise(pool, slots):
    usual = {"MyType": "Machine", "MyAddress": "<127.0.0.1:0>", "LastHeardFrom": NOW}
    usual["CondorVersion"] = "$CondorVersion: 25.14.0 2026-10-01 $"
    ads = [each.ad.updated(usual).without("odd name") for each in slots]
    pool.run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", stdin="".join(write_ads(ads)))
    wait_until(lambda: len(pool.slots()) == len(ads), "the slots")


def submit(pool, model):
    own = model.ad.without("ClusterId", "ProcId", "Owner", "JobStatus", "JobUniverse", "QDate")
    own = own.without("ServerTime", "EnteredCurrentStatus", "HoldReason", "HoldReasonCode")
    lines = [f"MY.{name} = {expr.old_text}" for name, expr in own.pairs()]
    return pool.submit("\n".join(["executable = /bin/true", *lines]))


class AtOneMoment(PoolWrapper):
    def snapshot_for(self, needs, *, wait=None):
        return replace(super().snapshot_for(needs), now=NOW)


class Whole(PoolWrapper):
    def __init__(self, pool):
        super().__init__(pool)
        self._snapshot = replace(pool.snapshot(), now=NOW)

    def snapshot_for(self, needs, *, wait=None):
        return self._snapshot


class Counting(LocalRunner):
    def __init__(self):
        super().__init__()
        self.answers = []

    def run(self, argv, **options):
        done = super().run(argv, **options)
        self.answers.append((argv, done.out))
        return done


def without_jobs(answers):
    """A job's ad has the time at which it was read."""
    return [replace(each, jobs=()) if hasattr(each, "verdict") else each for each in answers]


def test_every_answer_is_that_from_whole_ads(collector, monkeypatch):
    monkeypatch.setattr(slot_cache, "SMALL_POOL", 0)
    advertise(collector, odd_slots(3, machines=40))
    for each in odd_jobs(3):
        if "'" not in each.ad["Requirements"].text:
            submit(collector, each)
    with Whole(CondorPool()) as whole:
        for name, ask in questions(whole.snapshot(), slot_count=2).items():
            with AtOneMoment(CondorPool()) as projected:
                assert without_jobs(ask(projected)) == without_jobs(ask(whole)), name


def test_the_collector_picks_out_the_claimed_slots_that_a_job_wants(collector):
    parents = [slot(f"n{number}", "HasFileTransfer = true") for number in range(4)]
    children = [child_of(each, Memory=1024 * at) for at, each in enumerate(parents, 1)]
    advertise(collector, [*parents, *children])
    lines = ["request_memory = 3000", "requirements = Cpus > 0", "should_transfer_files = yes"]
    cluster = collector.submit("\n".join(["executable = /bin/true", *lines]))
    with CondorPool(runner=(runner := Counting())) as pool:
        [diagnosis] = why(pool, JobId(cluster, 0)).diagnoses
    assert diagnosis.matching[4:] == ("slot1_1@n2", "slot1_1@n3")
    projected = [out for argv, out in runner.answers if "WithinResourceLimits" in argv[-1]]
    assert [out.count('"Name"') for out in projected] == [6]


def test_a_string_that_old_syntax_cannot_spell_does_not_spoil_the_query(collector):
    advertise(collector, [slot("n1")])
    with CondorPool() as pool:
        wanting = job(r'TARGET.Folder =!= "C:\\" && TARGET.Note =!= "two\nlines"')
        snapshot, diagnosis = diagnose_afresh(pool, wanting)
    assert (snapshot.failures, diagnosis.matching) == ([], ("slot1@n1",))


def test_a_name_that_only_another_job_has_is_not_called_misspelt(collector, cli):
    advertise(collector, [slot("n1", "HasFileTransfer = true")])
    wanting = collector.submit("executable = /bin/true\nrequirements = MY.RequestMemorry > 0")
    assert "misspelling" in cli(LIVE, "why", wanting).out
    collector.submit(f"{NEVER_RUNS}\n+RequestMemorry = 1")
    assert "misspelling" not in cli(LIVE, "why", wanting).out


def test_commands_and_the_library_see_every_attribute(collector, cli, tmp_path):
    last = slot("z", 'Rare = Rarer + 1; Rarer = 6; Computed = eval(strcat("Ra", "re"))')
    advertise(collector, [*(slot(f"n{number}") for number in range(30)), last])
    assert cli(LIVE, "slots", "--constraint", "Computed == 7", "-af", "Name").out == "slot1@z\n"
    assert cli(LIVE, "slots", "-af", "Computed").out == "undefined\n" * 30 + "7\n"
    assert cli(LIVE, "slots", "z", "--json", "--attributes", "Rarer").json == [{"Rarer": 6}]
    assert cli(LIVE, "eval", "Computed", "--slot", "z").out == "7\n"
    assert cli(LIVE, "slots", "--json").json[-1]["Rarer"] == 6
    assert "Rarer = 6\n" in cli(LIVE, "slots", "--constraint", "Rare > 0", "--long").out
    cli(LIVE, "snapshot", tmp_path)
    assert "Rarer = 6\n" in (tmp_path / "slots.ads").read_text()
    with CondorPool() as pool:
        why(pool)
        for snapshot in pool.slots(), pool.snapshot():
            assert "Rarer" in list(snapshot.slot_by_name["slot1@z"].ad)


def test_a_large_pool_follows_updates_and_departures_in_the_collectors_order(
    collector, monkeypatch
):
    monkeypatch.setattr(slot_cache, "SMALL_POOL", 0)
    monkeypatch.setattr(slot_cache, "_RESTS_BETWEEN_LISTINGS", 0)
    slots = [slot(f"n{number}") for number in range(12)]
    advertise(collector, slots[:-2])
    with CondorPool(runner=(runner := Counting())) as pool:
        pool.slots_for(SLOT_STATES)
        gone = 'MyType = "Query"\nName = "slot1@n3"\nMyAddress = "<127.0.0.1:0>"\n'
        collector.run("condor_advertise", "INVALIDATE_STARTD_ADS", stdin=gone)
        advertise(collector, [*slots[1:3], *slots[4:], slot("n0", 'State = "Owner"')])
        wait_until(lambda: collector.slots()["slot1@n0"] == "Owner", "the update")
        seen = [(each.name, each.state) for each in pool.slots_for(SLOT_STATES).slots]
        assert seen == [(each.name, each.state) for each in pool.slots().slots]
        assert len(seen) == 11
        runner.answers.clear()
        pool.slots_for(SLOT_STATES)
    assert [out for argv, out in runner.answers if "Activity" in argv[-1]] == []
