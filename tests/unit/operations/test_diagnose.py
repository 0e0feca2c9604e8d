"""The library's why and doctor give a script the answers of the command line."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.why import why_job
from scheduler_core.model import Feed, Job, JobId, JobRef, Listing
from scheduler_core.model.job import LISTING_ATTRIBUTES, select
from scheduler_core.operations import doctor, why
from scheduler_core.pools import BadRequest, DumpPool, Unreachable
from tests.support import ads
from tests.support.paths import ROOT

MIXED = ROOT / "tests/data/snapshots/mixed"


class ListedPool(DumpPool):
    """As a live pool, whose snapshot has only the attributes that a listing shows."""

    problem = ""

    def jobs(self, *args, **options):
        return DumpPool(MIXED).jobs(*args, **options)

    def snapshot(self, **options):
        whole = super().snapshot(**options)
        jobs = [
            replace(job, ad=job.ad.without(*set(job.ad) - set(LISTING_ATTRIBUTES)), is_whole=False)
            for job in whole.jobs
        ]
        feed = Feed(name="ap2", read_at=None, problem=self.problem, schedd="ap2")
        return replace(whole, jobs=tuple(jobs), feeds=(*whole.feeds, feed))


def printed(cli, *words):
    return json.loads(cli("--snapshot", str(MIXED), *words, "--json").out)


@pytest.mark.parametrize("subject", ["6.0", "6", JobId(6, 0), JobRef(6)])
def test_a_job_may_be_named_in_any_way(cli, subject):
    [found] = why(ListedPool(MIXED), subject).diagnoses
    assert (found.headline, found.jobs[0].id) == (
        printed(cli, "why", "6.0")["headline"],
        JobId(6, 0),
    )


def test_partial_ads_are_made_whole_for_a_slot_the_queue_and_the_doctor(cli):
    pool = ListedPool(MIXED)
    slot = pool.snapshot().slots[0].name
    assert list(why(pool, slot).diagnoses[0].matching) == printed(cli, "why", slot)["matching_jobs"]
    for command, found in (("why", why(pool).diagnoses), ("doctor", doctor(pool).findings)):
        assert found
        assert [each.headline for each in found] == [e["headline"] for e in printed(cli, command)]


def test_a_source_that_did_not_answer_is_in_each_report():
    pool = ListedPool(MIXED)
    pool.problem = "timed out"
    for report in (why(pool), why(pool, "6.0"), doctor(pool)):
        assert [feed.name for feed in report.failures] == ["ap2"]
    with pytest.raises(Unreachable):
        why(pool, "no-such-machine")


@pytest.mark.parametrize("subject", ["999.0", "no-such-machine", ""])
def test_a_subject_that_is_not_there_is_refused(subject):
    with pytest.raises(BadRequest):
        why(DumpPool(MIXED), subject)


def test_a_group_is_offered_no_fix(tmp_path):
    (tmp_path / "slots.ads").write_text('Name = "a"\nMachine = "a"\nRequirements = true\n')
    job = "ClusterId = 1\nProcId = 0\nJobStatus = 1\nRequirements = true\n"
    (tmp_path / "jobs.ads").write_text(f"{job}PeriodicHold = ExitCode == undefined\n")
    assert why(DumpPool(tmp_path), "1.0").diagnoses[0].fix
    assert why(DumpPool(tmp_path)).diagnoses[0].fix is None


def test_the_diagnosis_is_imported_only_when_it_is_asked_for():
    code = """
import sys, scheduler_core.operations.lookup, scheduler_core.pools.for_diagnosis
assert not [name for name in sys.modules if ".diagnosis" in name]
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


class LargePool(DumpPool):
    """As a live pool with one large cluster, all of it in one autocluster."""

    def __init__(self, extras):
        super().__init__(MIXED)
        usual = ads.job("", "AutoClusterId = 7; JobUniverse = 11; MinHosts = 1").ad
        jobs = (usual.updated({"ProcId": n}).updated(ads.ad(extras.get(n))) for n in range(2001))
        self.whole = ads.analysis(map(Job.of, jobs), [""]).snapshot
        self.ads_sent = 0

    def jobs(self, refs=None, constraint=None, **options):
        refs = refs and [JobRef(*each) for each in refs]
        jobs = select(self.whole.jobs, refs, constraint, self.whole.context)
        self.ads_sent += len(jobs)
        return Listing(jobs=tuple(jobs))

    def snapshot(self, **options):
        unlisted = ("Requirements", "MinHosts", "JobCoolDownExpiration", "CronHour")
        jobs = (Job(job.id, job.ad.without(*unlisted), is_whole=False) for job in self.whole.jobs)
        return replace(self.whole, jobs=tuple(jobs))


def test_jobs_of_one_autocluster_keep_their_own_answers_in_a_large_queue():
    cooling = f"JobCoolDownExpiration = {ads.NOW + 99}"
    pool = LargePool({0: "MinHosts = 64", 5: "MinHosts = 2", 6: cooling, 7: 'CronHour = "3"'})
    groups = why(pool).diagnoses
    assert [len(group.jobs) for group in groups] == [1, 1997, 1, 1, 1]
    for group in groups:
        own = why_job(PoolAnalysis(pool.whole), pool.whole.job_by_id[group.jobs[-1].id])
        assert group.headline == own.headline
    assert pool.ads_sent == 5
