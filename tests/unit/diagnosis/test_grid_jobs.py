"""Jobs that the embedded scheduler sends to EC2 or to a real schedd."""

import pytest

from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.diagnosis.why import why_job
from tests.support.ads import NOW, analysis, job

EC2 = 'JobUniverse = 9; GridResource = "ec2 http://cloud"'
ROUTED = 'JobUniverse = 9; GridResource = "condor ap cm"'
BACKOFF = 'WaitCode = "backoff"; WaitReason = "It will be tried again shortly: cloud is down."'
QUEUED = 'WaitCode = "remote"; WaitReason = "It waits in the queue of schedd ap."'


@pytest.mark.parametrize(
    ("extra", "said"),
    [(f"{EC2}; {BACKOFF}", "cloud is down"), (f"{ROUTED}; {QUEUED}", "queue of schedd ap")],
)
def test_a_cron_job_that_is_held_up_after_its_tick_is_told_by_what(extra, said):
    late = job(extra=f'{extra}; CronMinute = "*"; DeferralTime = {NOW - 40}; DeferralWindow = 0')
    assert said in why_job(analysis([late], [""]), late).headline


@pytest.mark.parametrize(("status", "verdict"), [(3, "done"), (5, "held")])
def test_a_stopped_job_is_told_that_its_instance_may_run_on(status, verdict):
    stopped = job(extra=f'{EC2}; JobStatus = {status}; LeaseProblem = "cloud is down"')
    found = why_job(analysis([stopped], [""]), stopped)
    assert found.verdict == verdict
    assert any("may still be alive: cloud is down" in cause.summary for cause in found.causes)


def test_a_clause_that_the_schedd_has_repeated_is_one_cause():
    big = job("TARGET.Memory >= RequestMemory", "RequestMemory = 40000")
    (cause,) = why_job(analysis([big], [""]), big).causes
    assert cause.fix.summary.startswith("With RequestMemory = 32 GB, 1 slot")


def test_each_resource_in_trouble_is_one_finding():
    extras = [
        f"{EC2}; {BACKOFF}",
        f"{EC2}; {BACKOFF}",
        f'{ROUTED}; JobStatus = 2; LeaseState = "silent"; LeaseProblem = "schedd ap: no answer"',
        f"{ROUTED}; {QUEUED}",
        BACKOFF,
    ]
    pool = analysis([job(extra=extra, proc=n) for n, extra in enumerate(extras)], [""])
    found = [each for each in doctor(pool) if each.rule == "grid-resource"]
    assert [(each.subjects, each.headline) for each in found] == [
        (("1.0", "1.1"), "2 jobs are held up at ec2 http://cloud: cloud is down."),
        (("1.2",), "Job 1.2 is held up at condor ap cm: schedd ap: no answer."),
    ]
