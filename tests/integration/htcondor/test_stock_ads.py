"""What stock jobs and slots refer to can be followed, so a long queue is not read whole."""

from dataclasses import replace

import pytest

from scheduler_core.pools import CondorPool, for_diagnosis
from tests.support.real_condor import SLEEPER
from tests.support.spies import record_jobs_read


@pytest.mark.parametrize(
    "request_line",
    ["", "request_gpus = 1\ngpus_minimum_memory = 4 GB", "retry_request_memory = 2 GB, 4 GB"],
)
def test_like_jobs_without_autoclusters_share_one_whole_ad(condor, monkeypatch, request_line):
    monkeypatch.setattr(for_diagnosis, "_FEW", 0)
    condor.submit(f"{SLEEPER}request_cpus = 99\nrequest_memory = 1 GB\n{request_line}", 20)
    with CondorPool() as pool:
        listed, asked = pool.snapshot(), record_jobs_read(pool, monkeypatch)
        jobs = tuple(replace(job, ad=job.ad.without("AutoClusterId")) for job in listed.jobs)
        whole = for_diagnosis.with_whole_jobs(pool, replace(listed, jobs=jobs))
    assert listed.slots
    assert not any(job.is_whole for job in listed.jobs)
    assert (len(whole.jobs), len(asked)) == (20, 1)
