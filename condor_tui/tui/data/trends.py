"""A recording's moments, as the sparklines, the charts and the time bar need them."""

import time
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from scheduler_core.recording.moment import Moment

#: A recording's moments, oldest first.
Moments = Sequence[Moment]


def count_until(moments: Moments, time: float) -> int:
    """How many moments are at this time or before it."""
    return bisect_right(moments, time, key=attrgetter("time"))


def between(moments: Moments, start: float, end: float) -> Moments:
    """The moments after `start`, up to and with `end`."""
    return moments[count_until(moments, start) : count_until(moments, end)]


def in_columns(moments: Moments, start: float, end: float, count: int) -> list[Moments]:
    """For each of `count` equal steps, its moments or else the one that still held, if any."""
    step = (end - start) / count

    def column(left: float, right: float) -> Moments:
        first, last = count_until(moments, left), count_until(moments, right)
        if first < last or not last:
            return moments[first:last]
        is_followed = last < len(moments) and not moments[last].is_after_gap
        return (
            moments[last - 1 : last] if is_followed or left < moments[last - 1].holds_until else ()
        )

    return [column(start + at * step, start + (at + 1) * step) for at in range(count)]


def column_of(time: float, start: float, end: float, count: int) -> int:
    """The place of a time among the steps of `in_columns`."""
    return max(0, min(count - 1, int(-((start - time) * count // (end - start))) - 1))


def time_of_day(seconds: float, now: float, form: str = "%H:%M:%S") -> str:
    """With its date, unless it is the last such time."""
    is_plain = -60 < now - seconds < 23 * 3600
    return time.strftime(form if is_plain else f"%b %d {form}", time.localtime(seconds))
