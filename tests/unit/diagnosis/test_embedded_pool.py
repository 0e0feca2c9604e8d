"""The scheduler's own reasons reach `why`."""

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.why import why_job, why_slot
from scheduler_core.scheduler import VirtualPool

SLEEPER = "executable = /bin/sleep\narguments = 600\nrequest_memory = 128\n"
MACHINE = '[[machine]]\nname = "node1"\ncpus = 4\nmemory = "8 GB"\n'


def test_a_closed_machine_and_its_job_are_both_scheduled():
    pool = VirtualPool(f'{MACHINE}hours = "18:00-07:00"\n')
    pool.submit(SLEEPER + "queue", user="amy")
    analysis = PoolAnalysis(pool.snapshot())
    job, slot = why_job(analysis, analysis.snapshot.jobs[0]), why_slot(analysis, analysis.slots[0])
    assert (job.verdict, slot.verdict) == ("scheduled", "scheduled")
    assert "18:00-07:00; it opens in 6 h" in slot.headline
    assert [cause.rule for cause in job.causes] == ["hours"]
