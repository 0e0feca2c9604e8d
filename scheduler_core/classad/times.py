"""Absolute and relative times as text, in the process's time zone."""

import math
import re
import time

from scheduler_core.classad.values import AbsTime, RelTime, truncate, wrap

_ZONE = re.compile(r"(?:(?<=.)[zZ]\s*|(?<=.)([+-])(\d\d):?(\d\d))\Z", re.ASCII | re.DOTALL)
# Each field is the next digit and the character after it, whatever that is.
_ABSOLUTE = re.compile(r"\D*(\d.{3})" + r"(?>(?:\D*(\d.))?)" * 5 + r"\D*", re.ASCII | re.DOTALL)
# HTCondor reads a duration from its end, so that in "1:30" the colon means minutes.
_RELATIVE_REVERSED = re.compile(
    r"\s*(?>(?:(?:s\s*|(?=\d))(\d*+(?:\.\d*+)?))?)\s*(?>(?:[m:]\s*(\d*+))?)\s*(?>(?:[h:]\s*(\d*+))?)"
    r"\s*(?>(?:[d+]\s*(\d*+))?)\s*(-)?\s*",
    re.ASCII | re.IGNORECASE,
)


def local_offset(seconds: float) -> int:
    return time.localtime(seconds).tm_gmtoff


def _leading_integer(text: str) -> int:
    return int(re.split("[^0-9]", text)[0] or 0)


def parse_absolute(text: str) -> AbsTime | None:
    zone = _ZONE.search(text)
    match = _ABSOLUTE.fullmatch(text[: zone.start()] if zone else text)
    if not match:
        return None
    year, month, day, hour, minute, second = map(_leading_integer, match.groups(""))
    # Fields out of range carry over, as with mktime; a missing day is the day before the first.
    years, month_index = divmod(month - 1 if match[2] else 0, 12)
    if not 1 <= year + years <= 9999:
        return None
    from calendar import timegm  # slow to import

    wall = timegm((year + years, month_index + 1, day, hour, minute, second))
    if zone is None:
        offset = local_offset(wall + time.timezone)  # as HTCondor does, by standard time
    else:
        offset = int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60
        offset = -offset if zone[1] == "-" else offset
    return AbsTime(wall - offset, offset)


def parse_relative(text: str) -> RelTime | None:
    match = _RELATIVE_REVERSED.fullmatch(text[::-1])
    if not match:
        return None
    seconds, *larger = (float("0" + part[::-1]) for part in match.groups("")[:4])
    minutes, hours, days = (truncate(part) for part in larger)
    total = wrap(days * 86400 + hours * 3600 + minutes * 60, 32) + seconds
    return RelTime(-total if match[5] else total)


def has_text(moment: AbsTime) -> bool:
    """Whether it can be read back from text, with its four-digit year and zone in minutes."""
    is_in_range = -30_000_000_000 < moment.seconds < 253_000_000_000
    return is_in_range and moment.offset % 60 == 0 and abs(moment.offset) < 100 * 3600


def format_absolute(moment: AbsTime) -> str:
    wall = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment.seconds + moment.offset))
    hours, minutes = divmod(abs(moment.offset) // 60, 60)
    return f"{wall}{'+' if moment.offset > 0 else '-'}{hours:02}:{minutes:02}"


def split_duration(seconds: float) -> tuple[int, int, int, float]:
    """The days, hours, minutes and seconds of a duration, without its sign."""
    size = abs(seconds)
    minutes, whole_seconds = divmod(abs(truncate(size, 32)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return days, hours, minutes, whole_seconds + math.modf(size)[0]


def format_relative(duration: RelTime) -> str:
    whole = truncate(duration.seconds)
    days, hours, minutes, seconds = split_duration(whole)
    text = f"{seconds:02g}"
    if days or hours or minutes:
        text = f"{minutes:02}:{text}"
    if days or hours:
        text = f"{hours:02}:{text}"
    if days:
        text = f"{days}+{text}"
    return "-" + text if whole < 0 else text
