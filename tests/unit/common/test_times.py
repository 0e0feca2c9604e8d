import time

import pytest

from condor_tui.common.times import parse_period, parse_time
from scheduler_core.pools import BadRequest

NOW = 1_700_000_000  # 2023-11-14 23:13:20 in Berlin


@pytest.fixture(autouse=True)
def _in_berlin(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "ago"),
    [
        ("90m", 5400),
        (" 7D ", 7 * 86400),
        ("2 h ago", 7200),
        ("now", 0),
        ("23:13", 20),
        ("23:13:21", 86399),
        ("3:00", 20 * 3600 + 800),
        ("2023-11-14", 23 * 3600 + 800),
        ("2023-11-14 23:00:00", 800),
        ("2023-11-14t22:00z", 800),
        ("1699999000.5", 999.5),
    ],
)
def test_a_time_is_read(typed, ago):
    assert parse_time(typed, NOW) == NOW - ago


def test_a_time_of_day_that_came_twice_means_the_later():
    second_half_past_two = 1_698_543_000
    assert parse_time("02:30", second_half_past_two + 60) == second_half_past_two
    assert parse_time("02:30", second_half_past_two - 60) == second_half_past_two - 3600


@pytest.mark.parametrize("typed", ["", "soon", "25:00", "-5m", "2023-13-01", "9" * 400, "1e999"])
def test_anything_else_is_refused_with_the_forms(typed):
    with pytest.raises(BadRequest, match="as a time; write 90m"):
        parse_time(typed, NOW)


@pytest.mark.parametrize("typed", ["30", "2026", "14.0"])
def test_a_period_does_not_begin_in_1970_by_a_slip(typed):
    with pytest.raises(BadRequest, match="would be Unix seconds"):
        parse_period(typed, None, NOW, NOW)


def test_a_date_needs_no_dashes():
    assert parse_period("0", "20260131", NOW, NOW) == (0, parse_time("2026-01-31", NOW))
