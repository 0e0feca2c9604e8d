from scheduler_core.classad import ClassAd
from scheduler_core.model import Snapshot
from scheduler_core.model.accounting import accounts_of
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
