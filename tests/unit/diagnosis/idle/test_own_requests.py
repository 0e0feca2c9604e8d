"""Jobs that each ask for their own amount share work, but not answers."""

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.idle.job_groups import idle_groups
from scheduler_core.diagnosis.lint.ads import lint_job
from scheduler_core.model import Job, JobId, Slot, Snapshot


def rules(**values):
    return [finding.rule for finding in lint_job(ClassAd(values), {})]


@pytest.mark.parametrize(
    ("memory", "expected"),
    [(1, []), (9_999_999, []), (15_999_999, []), (16_000_000, ["units"]), (2**31, ["units"])],
)
def test_only_an_impossible_request_is_taken_for_bytes(memory, expected):
    assert rules(RequestMemory=memory, RequestDisk=2**31) == expected


def test_a_policy_that_was_undefined_is_tried_with_the_jobs_own_request():
    held = {"HoldReasonCode": 5, "HoldReason": "It evaluated to UNDEFINED"}
    policy = Expr("RequestMemory > 2000 && MemoryUsage > RequestMemory")
    small, large = (rules(**held, PeriodicHold=policy, RequestMemory=n) for n in (1000, 4000))
    assert "undefined-until-run" in set(large) - set(small)


def test_groups_keep_the_order_of_the_queue_whether_or_not_a_job_has_a_like():
    slot = {"Name": "a", "Memory": 9, "Requirements": Expr("TARGET.RequestMemory <= Memory")}
    common = {"JobStatus": 1, "Requirements": Expr("MY.Site == TARGET.Name")}
    wishes = [(1, "a"), (2, "a"), (1, "b"), (3, "a"), (1, "a"), (1, "b"), (3, "a"), (1, "c")]
    jobs = [
        Job(JobId(1, proc), ClassAd(common | {"RequestMemory": memory, "Site": site}))
        for proc, (memory, site) in enumerate(wishes)
    ]
    analysis = PoolAnalysis(Snapshot(now=0, jobs=tuple(jobs), slots=(Slot.of(ClassAd(slot)),)))
    groups = [[job.id.proc for job in group] for group in idle_groups(analysis)]
    assert groups == [[0, 4], [1], [2, 5], [3, 6], [7]]
