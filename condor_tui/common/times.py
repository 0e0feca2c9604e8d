"""A TIME as a person types it."""

import math
import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from scheduler_core.files.toml.fields import seconds
from scheduler_core.model.units import LAST_DATE
from scheduler_core.pools import BadRequest

_FORMS = "90m or 7d for so long ago, 03:00, 2026-01-31T18:00, or Unix seconds"
_HOUR = 3600
# A smaller number is more likely a year, a job, or a duration that lacks its unit.
_LEAST_DATE = 10**8
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
_ISO_BASIC_DATE = re.compile(r"20[0-9]{6}")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?")


def parse_time(text: str, now: float) -> float:
    """A duration before `now`, the last such time of day, an ISO time, or Unix seconds."""
    with suppress(ValueError, OverflowError, OSError):
        if 0 <= (found := _parsed(text.strip(), now)) < LAST_DATE:
            return found
    raise BadRequest(f"cannot read {text!r} as a time; write {_FORMS}")


def parse_period(
    since: str | None, until: str | None, now: float, present: float
) -> tuple[float, float]:
    """From the beginning of time to its end, if neither is given. `now` may be a past moment."""

    def parsed(text: str, reach: float) -> float:
        if _NUMBER.fullmatch(text.strip()) and 1 < parse_time(text, now) < _LEAST_DATE:
            raise BadRequest(
                f"{text.strip()} would be Unix seconds, in 1970 to 1973; write {_FORMS}"
            )
        # A time of day that is just after the moment does not mean the day before.
        is_time_of_day = _TIME_OF_DAY.fullmatch(text.strip())
        return parse_time(text, max(now, min(present, now + reach)) if is_time_of_day else now)

    first = 0 if since is None else parsed(since, _HOUR)
    last = math.inf if until is None else parsed(until, _HOUR)
    if until is not None and last < first:
        last = parsed(until, 24 * _HOUR)
    if first > last:
        ends = " and ".join(f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}" for at in (first, last))
        raise BadRequest(f"--since {since} is later than --until {until}: they mean {ends}")
    return first, last


def _parsed(text: str, now: float) -> float:
    if text.lower() == "now":
        return now
    if _NUMBER.fullmatch(text) and not _ISO_BASIC_DATE.fullmatch(text):
        return float(text)
    if clock := _TIME_OF_DAY.fullmatch(text):
        hour, minute, second = map(int, clock.groups("0"))
        today = datetime.combine(datetime.fromtimestamp(now), time(hour, minute, second))
        # When summer time ends, a time of day comes twice.
        days = (today, today - timedelta(days=1))
        stamps = (day.replace(fold=fold).timestamp() for day in days for fold in (0, 1))
        return max(stamp for stamp in stamps if stamp <= now)
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper()).timestamp()
    return max(0, now - seconds(text.lower().removesuffix("ago").strip()))
