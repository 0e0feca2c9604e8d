"""Opening hours as people write them: `18:00-07:00`, `Mon-Fri 18:00-07:00; Sat, Sun`."""

import re
from collections.abc import Iterator

from scheduler_core.files.pool_toml.model import Window

_DAY = 24 * 60
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_SETS = {"weekdays": range(5), "weekends": range(5, 7), "daily": range(7)}
_DASH = re.compile(" ?[-–] ?")
_TIMES = re.compile(r"([0-9]{1,2}):([0-9]{2})-([0-9]{1,2}):([0-9]{2})")


def parse_windows(text: str) -> tuple[Window, ...]:
    """Parse hours. A window that passes midnight belongs to its first day. Raises ValueError."""
    windows = tuple(window for part in text.split(";") for window in _windows(part))
    if not windows:
        raise ValueError('it names no hours; write such as "Mon-Fri 18:00-07:00"')
    return windows


def _windows(part: str) -> Iterator[Window]:
    words = _DASH.sub("-", " ".join(part.split())).lower().replace(",", " ").split()
    is_time = [word[0].isdigit() for word in words]
    if is_time not in (sorted(is_time), sorted(is_time, reverse=True)):
        raise ValueError(f"{part.strip()!r} is ambiguous; put ; between hours for different days")
    days = frozenset(day for word in words if not word[0].isdigit() for day in _days(word))
    spans = [_span(word) for word in words if word[0].isdigit()]
    if words:
        for opens, closes in spans or [(0, _DAY)]:
            yield Window(days or frozenset(range(7)), opens, closes)


def _days(word: str) -> list[int]:
    if word in _DAY_SETS:
        return list(_DAY_SETS[word])
    first, dash, last = word.partition("-")
    start, end = _day(first), _day(last if dash else first)
    return [(start + step) % 7 for step in range((end - start) % 7 + 1)]


def _day(word: str) -> int:
    for number, name in enumerate(_DAY_NAMES):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError(f"{word!r} is not a day; write Mon, Mon-Fri, weekdays or weekends")


def _span(word: str) -> tuple[int, int]:
    match = _TIMES.fullmatch(word)
    if match is None:
        raise ValueError(f"{word!r} is not a span of time; write such as 18:00-07:00")
    hour, minute, end_hour, end_minute = map(int, match.groups())
    opens, closes = hour * 60 + minute, end_hour * 60 + end_minute
    if max(minute, end_minute) > 59 or opens >= _DAY or closes > _DAY:
        raise ValueError(f"{word!r} has a time that no clock shows")
    if opens == closes:
        raise ValueError(f"{word!r} is ambiguous; for the whole day write 00:00-24:00")
    return opens, closes if closes > opens else closes + _DAY
