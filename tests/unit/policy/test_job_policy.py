import pytest

from scheduler_core.classad import ClassAd, Context, Expr
from scheduler_core.policy.job_policy import JobPolicy

NOW = Context(now=1000)
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5


def job(status, **attributes):
    texts = {name: Expr(str(value)) for name, value in attributes.items()}
    return ClassAd({"JobStatus": status, "JobCurrentStartDate": 900, **texts})


def policy(**knobs):
    return JobPolicy({f"SYSTEM_PERIODIC_{knob}": Expr(text) for knob, text in knobs.items()})


@pytest.mark.parametrize(
    ("ad", "source"),
    [
        (job(RUNNING, AllowedJobDuration=100, PeriodicVacate=1), "AllowedJobDuration"),
        (job(RUNNING, AllowedJobDuration=101, PeriodicVacate=1, TimerRemove=1), "PeriodicVacate"),
        (
            job(RUNNING, AllowedExecuteDuration=5, JobCurrentStartExecutingDate=900),
            "AllowedExecuteDuration",
        ),
        (job(RUNNING, AllowedExecuteDuration=5, JobCurrentStartExecutingDate=800), None),
        (job(IDLE, AllowedJobDuration=1, PeriodicVacate=1), None),
        (job(IDLE, TimerRemove=999, PeriodicHold=1), "TimerRemove"),
        (job(IDLE, PeriodicHold=1, PeriodicRemove=1), "PeriodicHold"),
        (job(HELD, PeriodicHold=1, PeriodicRemove=1), "PeriodicRemove"),
        (job(HELD, PeriodicRelease=1, PeriodicRemove=1), "PeriodicRelease"),
        (job(HELD, PeriodicRelease=1, HoldReasonCode=1), None),
        (job(COMPLETED, PeriodicHold=1), None),
        (job(REMOVED, PeriodicRemove=1), None),
        *((job(IDLE, PeriodicHold=text), None) for text in ("Nothing", "error", '"true"', "0.5")),
    ],
)
def test_the_first_true_expression_wins(ad, source):
    firing = JobPolicy().periodic(ad, NOW)
    assert (firing and firing.source) == source


def test_the_jobs_hold_comes_before_the_systems_and_that_before_a_removal():
    system = policy(HOLD="true", HOLD_REASON='strcat("over ", 5)', HOLD_SUBCODE="7")
    own = system.periodic(job(IDLE, PeriodicHold="1 < 2", PeriodicHoldSubCode=12345), NOW)
    assert (own.code, own.subcode) == (3, 12345)
    assert own.reason == "The job attribute PeriodicHold expression '1 < 2' evaluated to TRUE"
    theirs = system.periodic(job(IDLE, PeriodicRemove=1), NOW)
    assert (theirs.code, theirs.subcode, theirs.reason) == (26, 7, "over 5")


def test_named_system_rules_have_their_own_reasons():
    system = policy(
        HOLD_NAMES="Disk, Mem", HOLD_DISK="false", HOLD_MEM="true", HOLD_MEM_SUBCODE="2"
    )
    firing = system.periodic(job(IDLE), NOW)
    assert (firing.source, firing.subcode) == ("SYSTEM_PERIODIC_HOLD_MEM", 2)


@pytest.mark.parametrize(
    ("attributes", "effect"),
    [
        ({"PeriodicRemove": 1, "OnExitHold": 1}, "remove"),
        ({"OnExitHold": 1, "OnExitRemove": 0}, "hold"),
        ({"OnExitHold": "error", "OnExitRemove": "false"}, "requeue"),
        ({"OnExitRemove": "Nothing", "PeriodicVacate": 1}, None),
        ({}, None),
    ],
)
def test_at_exit(attributes, effect):
    firing = JobPolicy().at_exit(job(RUNNING, **attributes), NOW)
    assert (firing and firing.effect) == effect
