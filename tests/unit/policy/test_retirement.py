import pytest

from scheduler_core.policy.retirement import KEEP_JOBS_LINE, drain_keeps_jobs, why_any_drain_evicts
from tests.support.ads import ad, slot

THE_LINE = KEEP_JOBS_LINE.partition(" = ")[2]


def busy(retirement):
    return [slot("a", f'GlobalJobId = "g"; JobId = "7.0"; MaxJobRetirementTime = {retirement}')]


@pytest.mark.parametrize(
    ("retirement", "keeps"),
    [
        (THE_LINE, True),
        ('(draining && substr(DrainReason, 0, 5) == "keep:") ? 1e9 : 3600', True),
        ("2000000000", True),
        (f"TARGET.IsLong ? {THE_LINE} : 0", True),
        (f"TARGET.IsShort ? {THE_LINE} : 0", False),
        (THE_LINE.replace("2000000000", "3600"), False),
        (THE_LINE.replace("keep", "wait"), False),
        ("Draining =?= true ? 0 : 2000000000", False),
        ("0", False),
    ],
)
def test_the_startds_expression_is_evaluated(retirement, keeps):
    assert drain_keeps_jobs(busy(retirement), {"g": ad("IsLong = true")}) is keeps


@pytest.mark.parametrize(
    ("retirement", "own", "words"),
    [
        (THE_LINE, "0", "job 7.0 sets MaxJobRetirementTime"),
        (THE_LINE, "TARGET.Cpus * 60", "job 7.0 sets MaxJobRetirementTime"),
        ("-1", "undefined", "job 7.0 gets a MaxJobRetirementTime of -1 there"),
        (THE_LINE, "2000000000", ""),
        ("0", "undefined", ""),
    ],
)
def test_a_job_that_no_drain_would_wait_for(retirement, own, words):
    jobs = {"g": ad(f"MaxJobRetirementTime = {own}")}
    assert why_any_drain_evicts(busy(retirement), jobs).partition(",")[0] == words
