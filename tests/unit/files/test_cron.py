import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.classad import ClassAd
from scheduler_core.files.cron import CRON_KEYS, CronSchedule, differences

NEW_YORK = ZoneInfo("America/New_York")


def ad_of(line):
    return ClassAd(dict(zip(CRON_KEYS.values(), line.split(), strict=True)))


def ticks(line, start, count, zone=UTC):
    schedule, moment = CronSchedule.from_ad(ad_of(line)), datetime.fromisoformat(start).timestamp()
    found = []
    for _ in range(count):
        moment = schedule.next_after(moment, zone)
        found.append(datetime.fromtimestamp(moment, zone).strftime("%m-%d %H:%M %Z"))
    return [text.removesuffix(" UTC") for text in found]


def test_an_ad_without_cron_fields_has_no_schedule():
    assert CronSchedule.from_ad(ClassAd({"DeferralTime": 5})) is None
    assert CronSchedule.from_ad(ClassAd({"CronHour": 3})).hours == (3,)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("5-59/15 0 * * *", ["01-01 00:15", "01-01 00:30", "01-01 00:45", "01-02 00:15"]),
        ("0 0 */2 * *", ["01-02 00:00", "01-04 00:00"]),
        ("0 0 1 */3 *", ["03-01 00:00", "06-01 00:00"]),
        ("0 0 13 * 1", ["01-04 00:00", "01-11 00:00", "01-13 00:00"]),
        ("0 0 1-31 * 1", ["01-04 00:00", "01-11 00:00"]),
        ("0 0 13 * 0-6", ["01-02 00:00", "01-03 00:00"]),
        ("0 0 * * 7", ["01-03 00:00", "01-10 00:00"]),
        ("0 0 * * */2", ["01-02 00:00", "01-03 00:00"]),
        ("0 0 * Feb SAT-Sunday", ["02-06 00:00", "02-07 00:00", "02-13 00:00"]),
        ("0 0 29 2 *", ["02-29 00:00", "02-29 00:00"]),
        ("0 0 30 2 1", ["02-01 00:00", "02-08 00:00"]),
    ],
)
def test_fields_are_read_as_htcondor_reads_them(line, expected):
    assert ticks(line, "2027-01-01T00:00Z", len(expected)) == expected


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ("75 * * * *", "cron_minute"),
        ("50-70 * * * *", "cron_minute"),
        ("7/20 * * * *", "cron_minute"),
        ("*/0 * * * *", "cron_minute"),
        ("* 24 * * *", "cron_hour"),
        ("* 22-2 * * *", "cron_hour"),
        ("* * L * *", "cron_day_of_month"),
        ("* * 30 2 *", "cron_day_of_month"),
        ("* * 31 4,6 *", "cron_day_of_month"),
        ("* * * 0 *", "cron_month"),
        ("* * * * 1#2", "cron_day_of_week"),
        ("* * * * 5-1", "cron_day_of_week"),
        ("* * * * 1/2", "cron_day_of_week"),
    ],
)
def test_a_bad_field_is_refused_by_name(line, field):
    with pytest.raises(ValueError, match=f"^{field} = "):
        CronSchedule.from_ad(ad_of(line))


@pytest.mark.parametrize(
    ("line", "start", "expected"),
    [
        ("30 2 * * *", "03-13T12:00-05", ["03-14 03:00 EDT", "03-15 02:30 EDT"]),
        ("*/20 2 * * *", "03-13T12:00-05", ["03-14 03:00 EDT", "03-15 02:00 EDT"]),
        ("* * * * *", "03-14T01:58-05", ["03-14 01:59 EST", "03-14 03:00 EDT", "03-14 03:01 EDT"]),
        ("30 1 * * *", "11-06T12:00-04", ["11-07 01:30 EDT", "11-08 01:30 EST"]),
        ("30 1 * * *", "11-07T01:10-05", ["11-08 01:30 EST"]),
        ("* * * * *", "11-07T01:58-04", ["11-07 01:59 EDT", "11-07 01:00 EST", "11-07 01:01 EST"]),
        ("5 * * * *", "11-07T01:00-04", ["11-07 01:05 EDT", "11-07 01:05 EST", "11-07 02:05 EST"]),
        ("30 * * * *", "03-14T01:00-05", ["03-14 01:30 EST", "03-14 03:30 EDT"]),
    ],
)
def test_daylight_saving(line, start, expected):
    assert ticks(line, f"2027-{start}", len(expected), NEW_YORK) == expected


def test_the_next_tick_is_the_one_that_a_plain_search_finds():
    rng = random.Random(1)
    for _ in range(150):
        days = rng.choice(["*", "1", "*/7", "28-31", "31", "15,30", "1-30"])
        months = rng.choice(["*", "1-3", "*/5", "2,12"])
        weekdays = rng.choice(["*", "*", "0", "1-5", "6-7"])
        schedule = CronSchedule.from_ad(ad_of(f"0 12 {days} {months} {weekdays}"))
        start = datetime(2027, 1, 1, 12, tzinfo=UTC) + timedelta(days=rng.randrange(800))
        day = start + timedelta(days=1)
        while day.month not in schedule.months or not (
            day.day in schedule.days or day.isoweekday() % 7 in schedule.weekdays
        ):
            day += timedelta(days=1)
        assert schedule.next_after(start.timestamp() + 0.5, UTC) == day.timestamp()


@pytest.mark.parametrize(
    ("line", "attribute", "fix"),
    [
        ("5-59/15 * * * *", "CronMinute", "5,20,35,50"),
        ("7/20 * * * *", "CronMinute", "7,27,47"),
        ("0 22-2 * * *", "CronHour", "22-23,0-2"),
        ("0 0 1 */3 *", "CronMonth", "1,4,7,10"),
        ("0 0 * * MON", "CronDayOfWeek", "1"),
        ("0 0 * * */2", "CronDayOfWeek", "0,2,4,6"),
        ("0 0 1-31 * 1", "CronDayOfMonth", None),
    ],
)
def test_differences_from_cron(line, attribute, fix):
    assert [(found.attribute, found.fix) for found in differences(ad_of(line))] == [
        (attribute, fix)
    ]


@pytest.mark.parametrize("line", ["* * * * *", "*/15 0-23/2 13 1,6 1-5", "0 0 * * 0-7"])
def test_ordinary_fields_have_no_differences(line):
    assert differences(ad_of(line)) == []
