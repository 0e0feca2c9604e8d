from scheduler_core.diagnosis.negotiation.limit_use import limits_in
from scheduler_core.model import Snapshot
from tests.support.ads import job, slot


def running(host, cluster):
    extra = f'JobStatus = 2; RemoteHost = "{host}"; GlobalJobId = "ap#{cluster}.0#9"'
    return job(extra=f'{extra}; ConcurrencyLimits = "db:2"', cluster=cluster)


def test_a_maximum_that_was_not_read_is_unknown():
    jobs = [running("slot1@a", 1), job(extra='ConcurrencyLimits = "DB, sw"', cluster=2)]
    db, sw = limits_in(Snapshot(now=0, settings={"SW_LIMIT": "0"}), jobs)
    assert (db.name, db.used, db.maximum, db.idle, db.blocked) == ("db", 2, None, 1, 0)
    assert (sw.maximum, sw.blocked) == (0, 1)
    read = Snapshot(now=0, settings={"NEGOTIATOR_INTERVAL": "60", "DETECTED_CPUS_LIMIT": "8"})
    assert [each.is_unlimited for each in limits_in(read, jobs)] == [True, True]


def test_a_job_counts_once_and_only_in_this_pool():
    claim = 'State = "Claimed"; PartitionableSlot = false; ConcurrencyLimits = "db:2"'
    slots = slot("a"), slot("b", f'{claim}; RemoteUser = "amy"; GlobalJobId = "ap#1.0#9"')
    shown, just_started, flocked = map(running, ("slot1@b", "slot1_1@a", "slot1@far"), (1, 2, 3))
    (db,) = limits_in(Snapshot(now=0, slots=slots, negotiators=()), [shown, just_started, flocked])
    assert (db.used, db.holders[0].jobs) == (4, ["1.0", "2.0"])


def test_a_claim_that_is_preempting_another_counts_too():
    both = 'ConcurrencyLimits = "db"; PreemptingConcurrencyLimits = "db"; PreemptingUser = "ben"'
    (db,) = limits_in(Snapshot(now=0, slots=(slot("a", f'{both}; RemoteUser = "amy"'),)), [])
    assert [(share.user, share.amount) for share in db.holders] == [("amy", 1), ("ben", 1)]
