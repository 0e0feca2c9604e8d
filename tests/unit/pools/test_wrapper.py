"""Each method of a Pool either reads, and is passed on, or goes through `perform`."""

import inspect
from pathlib import Path
from unittest.mock import Mock

import pytest

from scheduler_core.audit.pool import AuditedPool
from scheduler_core.model import Hold, JobId, Outcome, Result
from scheduler_core.pools import (
    CondorPool,
    EmbeddedPool,
    Pool,
    ReadOnlyPool,
    Refused,
    Submission,
    carry_out,
    make_plan,
)
from scheduler_core.pools.wrapper import PoolWrapper
from tests.support.audit import CHANGES
from tests.support.memory_pool import MemoryPool, job

METHODS = {name for name, _ in inspect.getmembers(Pool, inspect.isfunction) if name[0] != "_"}


@pytest.mark.parametrize("name", sorted(METHODS - CHANGES.keys() - {"perform", "dry_run_submit"}))
def test_a_read_is_passed_on_with_all_its_arguments(name):
    inner = Mock()
    arguments = dict.fromkeys(list(inspect.signature(getattr(Pool, name)).parameters)[1:])
    answer = getattr(PoolWrapper(inner), name)(**{key: key for key in arguments})
    ((called, by_position, by_name),) = inner.mock_calls
    assert (called, [*by_position, *by_name.values()]) == (name, list(arguments))
    assert answer is getattr(inner, name).return_value or name == "close"


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_goes_through_perform_in_every_pool(name):
    pool = PoolWrapper(MemoryPool())
    pool.perform = Mock(side_effect=Refused("seen"))
    with pytest.raises(Refused, match="seen"):
        CHANGES[name](pool)
    for kind in (CondorPool, EmbeddedPool, AuditedPool, ReadOnlyPool):
        assert getattr(kind, name) is getattr(Pool, name)


class ProgramsOwn(Pool):
    """Written from docs/library.md, which does not have `perform`."""

    info = MemoryPool().info
    snapshot = jobs = staticmethod(MemoryPool([job(1)]).jobs)

    def act(self, action, ids):
        return [Result(each, Outcome.DONE, "mine") for each in ids]

    def submit(self, file, macros=None, *, dry_run=False):
        return Submission(jobs=(), warnings=(f"{file} {dry_run}",))


def test_a_programs_own_pool_can_be_acted_on_and_made_read_only():
    pool = ProgramsOwn()
    plan = make_plan(ReadOnlyPool(pool), Hold(), [JobId(1, 0)])
    assert carry_out(pool, plan) == [Result(JobId(1, 0), Outcome.DONE, "mine")]
    assert ReadOnlyPool(pool).submit(Path("a.sub"), dry_run=True).warnings == ("a.sub True",)
    for name in ("act", "submit"):
        with pytest.raises(Refused, match="read-only"):
            CHANGES[name](ReadOnlyPool(pool))
