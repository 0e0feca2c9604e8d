from dataclasses import replace

import pytest

from scheduler_core.classad import ClassAd, Context
from scheduler_core.model import Ability, Factory, Listing
from scheduler_core.model.job import select
from tests.support.memory_pool import MemoryPool, job

REMOVED, COMPLETED = 3, 4


class StagedPool(MemoryPool):
    """Each pause of the command brings the next stage: (jobs, factories)."""

    def __init__(self, stages, ended):
        self.stages, self.ended = list(stages), ended
        super().__init__()
        self.advance()

    def advance(self, _seconds=0):
        jobs, self.factories = self.stages.pop(0)
        self.set_jobs(jobs)

    @property
    def info(self):
        return replace(super().info, abilities=frozenset(Ability))

    def history(self, refs=None, constraint=None, *, limit=1000):
        return Listing(jobs=select(self.ended, refs, constraint, Context(now=self.now)))


@pytest.fixture
def unfolding(monkeypatch):
    def start(*stages, ended=()):
        pool = StagedPool(stages, ended)
        monkeypatch.setattr("condor_tui.cli.invocation.open_pool", lambda *_, **__: pool)
        monkeypatch.setattr("condor_tui.cli.read.wait.time.sleep", pool.advance)
        return pool

    return start


def factory(made):
    ad = ClassAd({"ClusterId": 1, "TotalSubmitProcs": 9, "JobMaterializeNextProcId": made})
    return Factory.of(ad)


@pytest.mark.parametrize(("ending", "status"), [(COMPLETED, 0), (REMOVED, 1)])
def test_it_waits_for_a_job_that_its_factory_has_yet_to_make(cli, unfolding, ending, status):
    pool = unfolding(
        ([job(1, 0)], [factory(1)]),
        ([job(1, 5)], [factory(6)]),
        ([job(1, 6)], [factory(7)]),
        ended=[job(1, 5, JobStatus=ending)],
    )
    assert cli("--condor", "wait", "1.5").status == status
    assert not pool.stages


def test_an_unmade_job_is_removed_with_its_factory(cli, unfolding):
    unfolding(([job(1, 0)], [factory(1)]), ([], []))
    ran = cli("--condor", "wait", "1.5")
    assert (ran.status, ran.err) == (1, "1 job removed: 1.5\n")


def test_a_job_past_the_factorys_last_is_not_waited_for(cli, unfolding):
    unfolding(([job(1, 0)], [factory(1)]))
    ran = cli("--condor", "wait", "1.9")
    assert ran.status == 2
    assert "there is no job 1.9" in ran.err


def test_another_schedds_old_job_of_that_number_does_not_count(cli, unfolding):
    ended = [job(1, 0, "a", JobStatus=COMPLETED), job(1, 0, "b", JobStatus=REMOVED)]
    unfolding(([job(1, 0, "a")], []), ([], []), ended=ended)
    assert cli("--condor", "wait", "1.0").status == 0
    # Now that both are in the history, the number could mean either.
    assert "several schedds" in cli("--condor", "wait", "1.0").err
    assert cli("--condor", "wait", "b#1.0").status == 1


def test_it_times_out(cli, unfolding):
    unfolding(([job(1, 0), job(1, 1)], []))
    ran = cli("--condor", "wait", "--timeout", "0")
    assert (ran.status, ran.err) == (1, "Timed out with 2 jobs unfinished.\n")
