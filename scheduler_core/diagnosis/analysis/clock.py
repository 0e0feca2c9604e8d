"""Moving the clock, and finding the moment at which a condition turns."""

from bisect import bisect_left
from collections.abc import Callable
from math import inf

from scheduler_core.classad import ClassAd, Storable

_DAY, _WEEK = 1440, 7 * 1440
_EPOCH_WEEKDAY = 4  # 1 January 1970 was a Thursday, and ClockDay counts from Sunday
_DAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_FARTHEST = 2**28  # eight years


def written_at(slot: ClassAd) -> float | None:
    return slot.number("MyCurrentTime") or slot.number("LastHeardFrom")


def zone_of(slot: ClassAd, now: float) -> int:
    """Minutes that the machine's clock is ahead of UTC. ClockMin is as old as the ad is."""
    minute = slot.number("ClockMin")
    if minute is None:
        return 0
    utc = int((written_at(slot) or now) // 60) + _EPOCH_WEEKDAY * _DAY
    day = slot.number("ClockDay")
    period = _DAY if day is None else _WEEK
    offset = int((day or 0) * _DAY + minute - utc + period // 2) % period - period // 2
    nearest_zone = round(offset / 15) * 15
    return nearest_zone if abs(offset - nearest_zone) <= 1 else offset


def _local(when: float, zone: int) -> tuple[int, int]:
    return divmod((int(when // 60) + _EPOCH_WEEKDAY * _DAY + zone) % _WEEK, _DAY)


def slot_at(slot: ClassAd, when: float, now: float, zone: int | None = None) -> ClassAd:
    """The slot's ad as it would read at `when`, if nothing but its clock changed."""
    day, minute = _local(when, zone_of(slot, now) if zone is None else zone)
    moved: dict[str, Storable] = {"MyCurrentTime": int(when), "ClockMin": minute, "ClockDay": day}
    return slot.updated({name: value for name, value in moved.items() if name in slot})


def wall_clock(when: float, zone: int) -> str:
    """The local day and time, such as "Friday 18:00"."""
    day, minute = _local(when, zone)
    return f"{_DAY_NAMES[day]} {minute // 60:02}:{minute % 60:02}"


def first_moment(
    test: Callable[[int], bool], start: int, *, is_cyclic: bool, end: float = inf
) -> int | None:
    """The first second from `start` at which `test` holds.

    A cyclic test is tried at each minute of the coming week, but not past `end`. Any other is
    taken to turn only once.
    """
    if test(start):
        return start
    if is_cyclic:
        first_minute = start - start % 60 + 60
        stop = int(min(first_minute + _WEEK * 60, end + 1))
        return next(filter(test, range(first_minute, stop, 60)), None)
    before, step = start, 1
    while not test(start + step):
        before, step = start + step, step * 2
        if step > _FARTHEST:
            return None
    return before + bisect_left(range(before, start + step), True, key=test)
