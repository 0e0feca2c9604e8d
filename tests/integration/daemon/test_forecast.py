"""A forecast of the embedded pool, against what its daemon then does."""

from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.model import JobStatus, Release
from tests.support.waiting import wait_until

SECONDS = 3


def test_jobs_start_in_the_order_and_near_the_times_that_were_forecast(start_daemon):
    daemon = start_daemon('[[machine]]\nname = "node1"\ncpus = 6\nmemory = "4 GB"\n')

    def submit(settings, jobs):
        file = daemon.submit_file(f"sleep {SECONDS}", f"batch_name = naps\n{settings}", jobs)
        return [job.id for job in daemon.pool.submit(file).jobs]

    for job in submit("", 6):
        daemon.until(job, JobStatus.COMPLETED)
    whole = "request_cpus = 6\nhold = true"
    usual, urgent = submit(whole, 3), submit(f"{whole}\npriority = 1", 3)
    daemon.pool.act(Release(), [*usual, *urgent])
    forecast = Forecaster(daemon.pool).forecast()
    wait_until(lambda: not daemon.pool.jobs().jobs, "the queue to empty")

    foreseen = {job: forecast.of(job).start for job in forecast.idle}
    assert len(foreseen) >= 3
    assert all(foreseen.values()), forecast.of(usual[-1]).basis
    real = {job: daemon.job(job).ad.integer("JobStartDate") for job in foreseen}
    order = sorted(real, key=real.get)
    assert order[-3:] == usual
    assert sorted(foreseen, key=lambda job: foreseen[job].p50) == order
    for job, start in foreseen.items():
        # A loaded machine stretches the jobs that were learned from, or those that were forecast.
        wait, real_wait = start.p50 - forecast.now, real[job] - forecast.now
        assert wait / 3 - SECONDS <= real_wait <= wait * 3 + SECONDS
