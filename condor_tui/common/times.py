"""A TIME as a person types it."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from scheduler_core.files.toml.fields import seconds
from scheduler_core.model.units import LAST_DATE
from scheduler_core.pools import BadRequest

_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?")


def parse_time(text: str, now: float) -> float:
    """A duration before `now`, the last such time of day, an ISO time, or Unix seconds."""
    with suppress(ValueError, OverflowError, OSError):
        if 0 <= (found := _parsed(text.strip(), now)) < LAST_DATE:
            return found
    forms = "90m or 7d for so long ago, 03:00, 2026-01-31T18:00, or Unix seconds"
    raise BadRequest(f"cannot read {text!r} as a time; write {forms}")


def _parsed(text: str, now: float) -> float:
    if text.lower() == "now":
        return now
    if _NUMBER.fullmatch(text):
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
