"""A job's five cron fields, read as HTCondor reads them, and the times that they name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED, ClassAd
from scheduler_core.files.macros.lines import excerpt
from scheduler_core.support.caching import bounded_cache

_ITEM = re.compile(r"(?:\*|(\w{1,9})(?:-(\w{1,9}))?)(?:/([0-9]{1,9}))?", re.ASCII)
_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_LONGEST_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_DAY = 86_400


class _Item(NamedTuple):
    """A comma-separated part of a field."""

    first: int
    last: int
    step: int
    is_star: bool


class _CronField(NamedTuple):
    attribute: str
    key: str
    least: int
    most: int
    names: tuple[str, ...] = ()

    def error(self, text: str, problem: str) -> "CronError":
        return CronError(self.key, f"{self.key} = {excerpt(text)}: {problem}")

    def items(self, text: str) -> Iterator[_Item]:
        for part in re.sub(r"[ \t]", "", text).lower().split(","):
            match = _ITEM.fullmatch(part)
            if match is None:
                raise self.error(text, "write numbers, ranges and steps, such as 1,10-20,*/15")
            first, last, step = match[1], match[2] or match[1], int(match[3] or 1)
            if step == 0:
                raise self.error(text, "a step cannot be 0")
            if first is None:
                yield _Item(self.least, self.most, step, is_star=True)
                continue
            low, high = self._number(first, text), self._number(last, text)
            if self is _WEEKDAY and last.startswith("sun") and low > 0:
                high = 7
            if low > high:
                raise self.error(text, f"a range cannot wrap round; split {part} with a comma")
            yield _Item(low, high, step, is_star=False)

    def _number(self, word: str, text: str) -> int:
        for number, name in enumerate(self.names, start=self.least):
            if word in (name, name[:3]):
                return number
        if not word.isdigit() or not self.least <= int(word) <= self.most:
            raise self.error(text, f"{word} is not between {self.least} and {self.most}")
        return int(word)

    def values(self, text: str) -> tuple[int, ...]:
        """HTCondor's reading: a step keeps the values that it divides. No weekday means any."""
        found: set[int] = set()
        for item in self.items(text):
            if self is _WEEKDAY and item.is_star:
                continue
            numbers = map(self._plain, range(item.first, item.last + 1))
            found.update(number for number in numbers if number % item.step == 0)
        if not found and not (self is _WEEKDAY and "*" in text):
            raise self.error(text, "a step keeps only the values that it divides, and here none")
        return tuple(sorted(found))

    def values_in_cron(self, text: str) -> tuple[int, ...]:
        found: set[int] = set()
        for first, last, step, _ in self.items(text):
            last = self.most if step > 1 and first == last else last
            found.update(map(self._plain, range(first, last + 1, step)))
        return tuple(sorted(found))

    def _plain(self, number: int) -> int:
        return number % 7 if self is _WEEKDAY else number


_DAY_OF_MONTH = _CronField("CronDayOfMonth", "cron_day_of_month", 1, 31)
_WEEKDAY = _CronField("CronDayOfWeek", "cron_day_of_week", 0, 7, _WEEKDAYS)
_FIELDS = (
    _CronField("CronMinute", "cron_minute", 0, 59),
    _CronField("CronHour", "cron_hour", 0, 23),
    _DAY_OF_MONTH,
    _CronField("CronMonth", "cron_month", 1, 12, _MONTHS),
    _WEEKDAY,
)
#: The submit key of each field, with its attribute.
CRON_KEYS = {field.key: field.attribute for field in _FIELDS}


class CronError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        #: The submit key of the field at fault.
        self.key = key


@dataclass(frozen=True)
class CronSchedule:
    """The times of a job. A day counts if it is in `days` or `weekdays`; one may be empty."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]

    @classmethod
    def from_ad(cls, ad: ClassAd) -> "CronSchedule | None":
        """The ad's schedule, or None if it has no cron fields. Raises CronError, a ValueError."""
        texts = tuple(_text(ad, field) for field in _FIELDS)
        return None if texts.count(None) == len(texts) else _schedule(texts)

    def next_after(self, moment: float, zone: tzinfo) -> int:
        """The first tick later than `moment`, in seconds since the epoch.

        A time that the clocks skip runs once, as the gap ends, and a time that they repeat runs
        the first time only. A schedule that names every hour just keeps its rhythm through both.
        """
        return _next_tick(self, int(moment // 60) * 60, zone)


def _text(ad: ClassAd, field: _CronField) -> str | None:
    value = ad.value(field.attribute)
    if value is UNDEFINED:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise field.error(ad[field.attribute].text, "it must be a string")
    return str(value)


@bounded_cache(1024)
def _schedule(texts: tuple[str | None, ...]) -> CronSchedule:
    minutes, hours, days, months, weekdays = (
        field.values("*" if text is None else text)
        for field, text in zip(_FIELDS, texts, strict=True)
    )
    if weekdays and len(days) == _DAY_OF_MONTH.most:
        days = ()
    if days and days[0] > max(_LONGEST_MONTH[month - 1] for month in months):
        if not weekdays:
            problem = f"no month in cron_month = {excerpt(str(texts[3]))} has such a day"
            raise _DAY_OF_MONTH.error(str(texts[2]), problem)
        days = ()
    return CronSchedule(minutes, hours, days, months, weekdays)


@bounded_cache(4096)
def _next_tick(schedule: CronSchedule, moment: int, zone: tzinfo) -> int:
    now = datetime.fromtimestamp(moment, zone)
    is_hourly = len(schedule.hours) == 24
    # In a repeated hour, an earlier time on the wall may be yet to come.
    overlap = max(0, int(now.replace(fold=1).timestamp()) - moment)
    wall = now.replace(tzinfo=None, fold=0) - timedelta(seconds=overlap)
    ticks: list[int] = []
    while True:
        wall = _next_wall_time(schedule, wall)
        first, second = (int(wall.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
        if first > second:
            if is_hourly:
                continue
            first = second = _end_of_gap(second, zone)
        ticks += [tick for tick in (first, second if is_hourly else first) if tick > moment]
        if first > moment:
            return min(ticks)


def _end_of_gap(before: int, zone: tzinfo) -> int:
    offset = datetime.fromtimestamp(before, zone).utcoffset()
    minutes = range(before, before + 2 * _DAY, 60)
    return next(at for at in minutes if datetime.fromtimestamp(at, zone).utcoffset() != offset)


def _next_wall_time(schedule: CronSchedule, wall: datetime) -> datetime:
    from croniter import croniter

    times, months = f"{_listed(schedule.minutes)} {_listed(schedule.hours)}", schedule.months
    lines = []
    if schedule.days:
        lines.append(f"{times} {_listed(schedule.days)} {_listed(months)} *")
    if schedule.weekdays:
        lines.append(f"{times} * {_listed(months)} {_listed(schedule.weekdays)}")
    return min(croniter(line, wall).get_next(datetime) for line in lines)


def _listed(values: tuple[int, ...]) -> str:
    return ",".join(map(str, values))


class CronDifference(NamedTuple):
    attribute: str
    text: str
    explanation: str
    #: A text for the field that makes HTCondor do what cron would.
    fix: str | None


def differences(ad: ClassAd) -> list[CronDifference]:
    """The fields that a real HTCondor reads otherwise than cron does.

    A field that neither can read is left to `CronSchedule.from_ad`, which refuses it.
    """
    found = []
    for field in _FIELDS:
        try:
            text = _text(ad, field)
            if text is not None and (difference := _difference(field, text, ad)):
                found.append(CronDifference(field.attribute, text, *difference))
        except CronError:
            continue
    return found


def _difference(field: _CronField, text: str, ad: ClassAd) -> tuple[str, str | None] | None:
    if_empty = "runs it every day" if field is _WEEKDAY else "holds the job"
    if wrapped := re.fullmatch(r"([0-9]{1,2})-([0-9]{1,2})", text.strip()):
        first, last = int(wrapped[1]), int(wrapped[2])
        if field.least <= last < first <= field.most:
            fix = f"{first}-{field.most},{field.least}-{last}"
            return f"HTCondor does not wrap a range round, and {if_empty}", fix
    meant = field.values_in_cron(text)
    if re.search("[a-zA-Z]", text):
        return "HTCondor does not know names, and holds the job", _listed(meant)
    try:
        read = field.values(text) or tuple(range(7))
    except CronError:
        return f"HTCondor finds no value that the step divides, and {if_empty}", _listed(meant)
    if read != meant:
        return f"HTCondor reads it as {_listed(read)}, and cron as {_listed(meant)}", _listed(meant)
    is_every_day = field is _DAY_OF_MONTH and "*" not in text and len(read) == field.most
    if is_every_day and 0 < len(_WEEKDAY.values(_text(ad, _WEEKDAY) or "*")) < 7:
        return "HTCondor runs it only on the days of cron_day_of_week, and cron every day", None
    return None
