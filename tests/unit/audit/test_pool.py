"""What is recorded, whoever makes the change and however it ends."""

import pytest

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.audit.pool import AuditedPool
from scheduler_core.model import (
    Hold,
    JobId,
    SetPriority,
)
from scheduler_core.model.actions import DisableUser
from scheduler_core.pools import ReadOnlyPool, Refused, Unreachable, carry_out, make_plan
from scheduler_core.pools.change_context import noting
from tests.support.audit import CHANGES, audited, recorded
from tests.support.memory_pool import AcceptingPool, MemoryPool, job


@pytest.mark.parametrize("name", CHANGES)
def test_read_only_refuses_every_change(name):
    with pytest.raises(Refused, match="read-only"):
        CHANGES[name](ReadOnlyPool(audited(job(1))))
    assert recorded() == ()


def test_the_batches_of_one_action_are_one_record_with_its_note():
    pool = audited(*(job(1, proc) for proc in range(1200)))
    pool._pool.denied = {JobId(1, 700)}
    with noting("watchdog: hung"):
        carry_out(pool, make_plan(pool, Hold("no CPU"), [JobId(1, n) for n in range(1200)]))
    (record,) = recorded()
    assert (record.outcomes, record.note) == ("1,199 done, 1 denied", "watchdog: hung")
    assert sum(len(command.split()) - 4 for command in record.commands) == 1200


@pytest.mark.parametrize("error", [KeyboardInterrupt(), Unreachable("the link dropped")])
def test_a_change_that_is_cut_short_stays_on_record_as_unknown(error):
    def fail(*_):
        raise error

    pool = audited(job(1))
    pool._pool.act = fail
    with pytest.raises(type(error)):
        CHANGES["act"](pool)
    (item,) = recorded()[0].items
    assert (item.old, item.new, item.outcome) == ("idle", "held", "unknown")


def test_a_planned_change_reads_its_jobs_once_for_the_check_and_the_record(monkeypatch):
    inner = MemoryPool([job(1, JobPrio=5)])
    pool, reads = AuditedPool(inner, personal_trail()), []
    plan = make_plan(pool, SetPriority(7), [JobId(1, 0)])
    read = inner.jobs
    monkeypatch.setattr(inner, "jobs", lambda *a, **k: reads.append(a) or read(*a, **k))
    carry_out(pool, plan)
    assert (len(reads), recorded()[0].items[0].old) == (1, "5")


def test_a_change_to_an_empty_name_can_be_read_back():
    AuditedPool(AcceptingPool(), personal_trail()).perform(DisableUser(), [""])
    page = personal_trail().read(1)
    assert (page.warnings, page.records[0].items[0].subject) == ((), "")
