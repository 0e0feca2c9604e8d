import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.idle.job_groups import idle_groups
from scheduler_core.model import Job, JobId, Slot, Snapshot


@pytest.mark.parametrize(
    ("attribute", "text", "expected"),
    [
        ("DeferralTime", "Size", [[0, 2], [1]]),
        ("Requirements", "TARGET.Fits", [[0, 2], [1]]),
        ("Requirements", 'eval(strcat("Si", "ze")) > 1', [[0, 2], [1]]),
        ("Requirements", "random(2) > 0", [[0], [1], [2]]),
        ("Unread", "Size", [[0, 1, 2]]),
    ],
)
def test_jobs_are_told_apart_by_what_is_read_indirectly(attribute, text, expected):
    slot = ClassAd({"Name": "a", "Requirements": True, "Fits": Expr("TARGET.Size < 2")})
    common = {"JobStatus": 1, "Requirements": True, attribute: Expr(text)}
    jobs = [Job(JobId(1, n), ClassAd(common | {"ProcId": n, "Size": n % 2})) for n in range(3)]
    analysis = PoolAnalysis(Snapshot(now=0, jobs=tuple(jobs), slots=(Slot.of(slot),)))
    assert [[job.id.proc for job in group] for group in idle_groups(analysis)] == expected
