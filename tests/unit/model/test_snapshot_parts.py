"""A new field of Snapshot needs a row in PARTS, and a sample here."""

from dataclasses import fields, replace

import pytest

from scheduler_core.classad import ClassAd
from scheduler_core.model import Factory, Feed, Job, Slot, Snapshot
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.pools import DumpPool
from scheduler_core.pools.dump.pool import save_dump

NOW = 1_700_000_000


def job(cluster, schedd):
    ids = {"ClusterId": cluster, "ProcId": 0, "GlobalJobId": f"{schedd}#{cluster}.0#1"}
    return Job.of(ClassAd(ids | {"ServerTime": NOW}), schedd)


FULL = Snapshot(
    now=NOW,
    jobs=(job(1, "ap1"), job(1, "ap2")),
    factories=(Factory.of(ClassAd({"ClusterId": 2, "ScheddName": "ap1"}), "ap1"),),
    history=(job(3, "ap2"),),
    slots=(Slot.of(ClassAd({"Name": "slot1@here"})),),
    absent_slots=(Slot.of(ClassAd({"Name": "slot1@gone"})),),
    users=(ClassAd({"Name": "alice"}),),
    schedds=(ClassAd({"Name": "ap1"}),),
    other_schedds=(ClassAd({"Name": "ap4"}),),
    user_caps=(ClassAd({"User": "alice@x", "MaxJobsRunning": 2, "ScheddName": "ap1"}),),
    negotiators=(ClassAd({"Name": "cm"}),),
    daemons=(ClassAd({"MyType": "DaemonMaster", "Name": "cm"}),),
    settings={"NEGOTIATOR_INTERVAL": "60", "FLOCK_TO@AP1.X": "cm2", "GROUP_QUOTA_A.B": "1"},
    feeds=(Feed(name="ap3", read_at=None, problem="when this dump was saved: down", schedd="ap3"),),
)


def reloaded(snapshot, folder):
    save_dump(snapshot, folder)
    loaded = DumpPool(folder).snapshot()
    return replace(loaded, feeds=tuple(loaded.failures))


def test_every_field_has_a_row():
    not_of_ads = {"now", "warnings", "stopped_machines", "left_out"}
    assert {field.name for field in fields(Snapshot)} - not_of_ads == set(PARTS)


@pytest.mark.parametrize("name", ["now", *PARTS])
def test_a_part_survives_saving_and_loading(tmp_path, name):
    assert getattr(FULL, name), "FULL has no sample of it"
    assert getattr(reloaded(FULL, tmp_path), name) == getattr(FULL, name)


@pytest.mark.parametrize(
    ("negotiators", "files"), [(None, "jobs slots"), ((), "jobs negotiators slots")]
)
def test_a_part_that_is_empty_or_unknown_stays_so(tmp_path, negotiators, files):
    save_dump(FULL, tmp_path)
    empty = Snapshot(now=NOW, negotiators=negotiators)
    assert replace(reloaded(empty, tmp_path), now=NOW) == empty
    assert sorted(path.stem for path in tmp_path.iterdir()) == files.split()


def test_an_index_is_taken_over_only_for_the_very_same_jobs_or_slots():
    built = FULL.job_by_id, FULL.slot_by_name, FULL.machines
    for change, reused in [
        ({"now": NOW + 1}, [True, True, True]),
        ({"jobs": ()}, [False, True, True]),
        ({"slots": ()}, [True, False, False]),
        ({"stopped_machines": ("off",)}, [True, True, False]),
    ]:
        later = replace(FULL, **change)
        later.take_indexes(FULL)
        indexes = later.job_by_id, later.slot_by_name, later.machines
        assert [new is old for new, old in zip(indexes, built, strict=True)] == reused
        assert later.context.now == later.now
