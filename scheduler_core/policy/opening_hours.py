"""When opening hours are open. They follow the clock on the wall through daylight saving."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

from scheduler_core.files.pool_toml.model import Hours

_WEEK = 7 * 86400


class Opening(NamedTuple):
    is_open: bool
    #: When `is_open` next changes, or None if it is always open.
    until: float | None


def opening_at(hours: Hours, now: float, pool_zone: tzinfo) -> Opening:
    open_until = now
    for opens, closes in sorted(_spans(hours, now, hours.zone or pool_zone)):
        if opens > open_until:
            return Opening(True, open_until) if open_until > now else Opening(False, opens)
        open_until = max(open_until, closes)
    return Opening(True, None if open_until > now + _WEEK else open_until)


def _spans(hours: Hours, now: float, zone: tzinfo) -> Iterator[tuple[float, float]]:
    today = datetime.combine(datetime.fromtimestamp(now, zone).date(), time(), zone)
    # Look two weeks ahead, since a weekly window can vanish into the hour that spring skips.
    for day in (today + timedelta(days=ahead) for ahead in range(-1, 16)):
        for window in hours.windows:
            if day.weekday() in window.days:
                opens = (day + timedelta(minutes=window.opens)).timestamp()
                closes = (day + timedelta(minutes=window.closes)).timestamp()
                if opens < closes:
                    yield opens, closes
