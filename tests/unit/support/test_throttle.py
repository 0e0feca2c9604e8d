import pytest

from scheduler_core.support.throttle import Throttle


def test_a_round_that_raises_stays_due():
    now = 0
    throttle = Throttle(10, clock=lambda: now)
    with pytest.raises(OSError, match="down"), throttle.round():
        raise OSError("down")
    assert throttle.is_due
    with throttle.round():
        now += 2
    assert throttle.seconds_left == 20


def test_nothing_is_due_during_a_round():
    now = 5
    throttle = Throttle(0, clock=lambda: now)
    throttle.begin()
    now += 3
    assert (throttle.is_due, throttle.seconds_busy) == (False, 3)
    throttle.finish()
    assert (throttle.is_due, throttle.seconds_busy) == (True, 0)
