from scheduler_core.classad import ClassAd
from scheduler_core.model import Snapshot
from scheduler_core.model.accounting import accounts_of
from scheduler_core.model.actions import DisableUser
from scheduler_core.model.user_records import UserRecord, UserRecords
from tests.support.memory_pool import job


def test_each_job_counts_for_the_record_of_its_own_domain_and_for_its_groups():
    groups = [ClassAd({"Name": name, "IsAccountingGroup": True}) for name in ("<none>", "Lab")]
    users = [ClassAd({"Name": name}) for name in ("ann@east", "ann@west", "Lab.ann@east")]
    jobs = (
        job(1, Owner="ann", User="ann@east"),
        job(2, Owner="ann", User="ann@west"),
        job(3, Owner="ann", User="ann@west"),
        job(4, Owner="ann", User="ann@east", AccountingGroup="lab.ann"),
        job(5, Owner="ben"),
    )
    accounts = accounts_of(Snapshot(now=0, jobs=jobs, users=(*groups, *users)))
    assert [(each.name, each.idle) for each in accounts] == [
        ("<none>", 4), ("Lab", 1), ("ann@east", 1), ("ann@west", 2), ("ben", 1),
        ("Lab.ann@east", 1),
    ]  # fmt: skip


def test_a_group_takes_in_its_subgroups_and_the_demand_of_other_schedds():
    def group(name, **figures):
        return ClassAd({"Name": name, "IsAccountingGroup": True, **figures})

    users = (
        group("a", WeightedResourcesUsed=1, EffectiveQuota=2, SubtreeQuota=10),
        group("a.b", WeightedResourcesUsed=4, Requested=30),
    )
    jobs = (job(1, AccountingGroup="a.ann", RequestCpus=8),)
    a, b, ann = accounts_of(Snapshot(now=0, jobs=jobs, users=users))
    assert (a.quota, a.cores, a.demand, b.group, ann.group) == (10, 5, 38, "a", "a")


def record(user, **attributes):
    return UserRecord(ClassAd({"User": user, "Enabled": 1, **attributes}))


def test_a_disabled_user_is_listed_once_even_with_no_jobs():
    records = [record("ann@x", Enabled=0), record("ben@x", Enabled=0), record("cy@x")]
    jobs = (job(1, User="ann@x", AccountingGroup="shared"),)
    accounts = accounts_of(Snapshot(now=0, jobs=jobs), records)
    assert {each.name: each.is_disabled for each in accounts} == {"ben@x": True, "shared": True}


def test_a_name_in_two_domains_of_one_schedd_is_refused():
    known = UserRecords([record("ann@east"), record("ann@west")])
    plan = known.plan(DisableUser(), ["ann", "ann@west"])
    assert [each.id for each in plan.records] == ["ann@west"]
    assert plan.skipped[0].message.endswith("write ann@east or ann@west")
