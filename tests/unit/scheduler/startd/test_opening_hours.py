from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.files.pool_toml.hours import parse_windows
from scheduler_core.files.pool_toml.model import Hours
from scheduler_core.scheduler.startd.opening_hours import opening_at

BERLIN = ZoneInfo("Europe/Berlin")


def at(text):
    return text and datetime.fromisoformat(f"2026-{text}").replace(tzinfo=BERLIN).timestamp()


# 5 January is a Monday. The clocks go forward on 29 March, and back on 25 October.
@pytest.mark.parametrize(
    ("text", "now", "is_open", "until"),
    [
        ("18:00-07:00", "01-05 12:00", False, "01-05 18:00"),
        ("18:00-07:00", "01-05 18:00", True, "01-06 07:00"),
        ("18:00 – 7:00", "01-06 06:59", True, "01-06 07:00"),
        ("18:00-07:00", "01-06 07:00", False, "01-06 18:00"),
        ("Mon-Fri 18:00-07:00", "01-05 03:00", False, "01-05 18:00"),
        ("18:00-07:00 WEEKDAYS", "01-10 03:00", True, "01-10 07:00"),
        ("mon-fri 18:00-07:00; Sat, Sunday", "01-09 20:00", True, "01-12 00:00"),
        ("Fri-Mon", "01-06 12:00", False, "01-09 00:00"),
        ("09:00-12:00, 13:00-17:00", "01-05 12:30", False, "01-05 13:00"),
        ("00:00-24:00", "01-05 12:00", True, None),
        ("18:00-07:00", "03-28 20:00", True, "03-29 07:00"),
        ("18:00-07:00", "10-24 20:00", True, "10-25 07:00"),
        ("Sun 02:15-03:00", "03-23 12:00", False, "04-05 02:15"),
    ],
)
def test_when_hours_open_and_close(text, now, is_open, until):
    hours = Hours(text=text, windows=parse_windows(text))
    assert opening_at(hours, at(now), BERLIN) == (is_open, at(until))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "18-07",
        "25:00-07:00",
        "9:60-10:00",
        "Mo",
        "08:00-08:00",
        "Mon 9:00-10:00, Tue 11:00-12:00",
    ],
)
def test_unclear_hours_are_refused(text):
    with pytest.raises(ValueError):
        parse_windows(text)
