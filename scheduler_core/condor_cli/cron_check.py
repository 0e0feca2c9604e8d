"""A schedd looks for a cron job's next date without bound, so one that never comes hangs it."""

import re

from scheduler_core.classad import ClassAd

CRON_DATE_ATTRIBUTES = ("CronDayOfMonth", "CronMonth")

_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ITEM = re.compile(r"(?:\*|(\d{1,9})(?:-(\d{1,9}))?)(?:/(\d{1,9}))?")


def impossible_date(ad: ClassAd) -> str | None:
    """Why this job must not reach a schedd, if it must not."""
    days, months = (str(ad.value(name)) for name in CRON_DATE_ATTRIBUTES)
    longest = max(_LONGEST_MONTHS[month - 1] for month in _values(months, 12))
    if min(_values(days, 31)) <= longest:
        return None
    return f"day {days} never comes in month {months}, and such a schedule hangs the schedd"


def _values(field: str, last: int) -> set[int]:
    """A field's values as in HTCondor: a step keeps its multiples, and none at all means all."""
    values: set[int] = set()
    for item in "".join(field.split()).split(","):
        if match := _ITEM.fullmatch(item):
            low, high = int(match[1] or 1), int(match[2] or match[1] or last)
            step = int(match[3] or 1) or 1
            values.update(n for n in range(1, last + 1) if low <= n <= high and n % step == 0)
    return values or set(range(1, last + 1))
