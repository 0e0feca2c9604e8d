"""Builtins over time. The present comes from the context, and the zone from the process."""

import calendar
import time
from collections.abc import Callable
from functools import partial

from scheduler_core.classad import times
from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.evaluation.runtime import Datum, Scope
from scheduler_core.classad.functions.conversions import as_integer
from scheduler_core.classad.functions.registry import builtin, wrong_type
from scheduler_core.classad.values import ERROR, AbsTime, RelTime, Special, truncate, wrap

_CALENDAR_NAMES = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_CALENDAR_FIELDS: dict[str, Callable[[time.struct_time], int]] = {
    "getYear": lambda local: local.tm_year,
    "getMonth": lambda local: local.tm_mon,
    "getDayOfYear": lambda local: local.tm_yday - 1,
    "getDayOfMonth": lambda local: local.tm_mday,
    "getDayOfWeek": lambda local: (local.tm_wday + 1) % 7,
    "getHours": lambda local: local.tm_hour,
    "getMinutes": lambda local: local.tm_min,
    "getSeconds": lambda local: local.tm_sec,
}
_DURATION_FIELDS = ("getDays", "getHours", "getMinutes", "getSeconds")
# The C library cannot break down a time whose year does not fit an int.
_LATEST = 2**55


def _local(seconds: int) -> AbsTime | Special:
    return AbsTime(seconds, times.local_offset(seconds)) if abs(seconds) < _LATEST else ERROR


builtin("time", 0)(lambda scope: int(scope.run.context.now))


@builtin("currentTime", 0)
def _current_time(scope: Scope) -> Datum:
    return _local(int(scope.run.context.now))


@builtin("timeZoneOffset", 0)
def _zone_offset(scope: Scope) -> Datum:
    return RelTime(float(times.local_offset(scope.run.context.now)))


@builtin("dayTime", 0)
def _day_time(scope: Scope) -> Datum:
    now = int(scope.run.context.now)
    return RelTime(float((now + times.local_offset(now)) % 86400))


def _whole_seconds(value: Datum) -> int | None:
    if type(value) is int:
        return wrap(value, 32)
    if isinstance(value, RelTime):
        return truncate(value.seconds, 32)
    return truncate(value, 32) if type(value) is float else None


@builtin("absTime", 0, 2)
def _abs_time(scope: Scope, *values: Datum) -> Datum:
    if not values:
        return _current_time(scope)
    offsets = [_whole_seconds(value) for value in values[1:]]
    if None in offsets:
        return ERROR
    # Only a string literal is read as a time, by the parser. Here a string passes through.
    if isinstance(values[0], AbsTime | str | Special):
        return values[0]
    seconds = _whole_seconds(values[0])
    if seconds is None:
        return ERROR
    return AbsTime(seconds, wrap(offsets[0] or 0, 32)) if offsets else _local(seconds)


@builtin("relTime", 1)
def _rel_time(_scope: Scope, value: Datum) -> Datum:
    match value:
        case RelTime() | Special():
            return value
        case bool():
            return ERROR
        case int():
            return RelTime(float(wrap(value, 32)))
        case (float() as seconds) | AbsTime(seconds):
            return RelTime(float(seconds))
    return RelTime(0.0) if isinstance(value, str) else ERROR


@builtin("interval", 1)
def _interval(_scope: Scope, value: Datum) -> Datum:
    total = as_integer(value)
    if isinstance(total, Special):
        return ERROR
    total = wrap(total, 32)
    text = times.format_relative(RelTime(abs(total))).removeprefix("0")
    return "-" + text if total < 0 else text


def _field(name: str, _scope: Scope, value: Datum) -> Datum:
    if isinstance(value, AbsTime) and name in _CALENDAR_FIELDS and abs(value.seconds) < _LATEST:
        return _CALENDAR_FIELDS[name](time.localtime(value.seconds))
    if isinstance(value, RelTime) and name in _DURATION_FIELDS:
        whole = truncate(value.seconds, 32)
        size = int(times.split_duration(whole)[_DURATION_FIELDS.index(name)])
        return -size if whole < 0 else size
    return ERROR


for _name in {*_CALENDAR_FIELDS, *_DURATION_FIELDS}:
    builtin(_name, 1)(partial(_field, _name))


def _calendar_ad(value: Datum) -> ClassAd | None:
    if type(value) is int or type(value) is float:
        value = _local(value if isinstance(value, int) else truncate(value, 32))
    if not isinstance(value, AbsTime) or abs(value.seconds) >= _LATEST:
        return None
    fields = dict(zip(_CALENDAR_NAMES, time.gmtime(value.seconds + value.offset), strict=False))
    return ClassAd({"Type": "AbsoluteTime", **fields, "Offset": value.offset})


@builtin("splitTime", 1)
def _split_time(scope: Scope, value: Datum) -> Datum:
    if isinstance(value, RelTime):
        parts = list(times.split_duration(value.seconds))
        if value.seconds < 0:
            first = next((index for index, part in enumerate(parts) if part), -1)
            parts[first] = -parts[first]
        fields = dict(zip(("Days", *_CALENDAR_NAMES[3:]), parts, strict=True))
        return Scope(ClassAd({"Type": "RelativeTime", **fields}), scope.run)
    ad = _calendar_ad(value)
    return wrong_type(value) if ad is None else Scope(ad, scope.run)


@builtin("formatTime", 0, 2)
def _format_time(scope: Scope, moment: "Datum | None" = None, layout: Datum = "%c") -> Datum:
    moment = _current_time(scope) if moment is None else moment
    ad = moment.ad.whole() if isinstance(moment, Scope) else _calendar_ad(moment)
    if ad is None or not isinstance(layout, str):
        return ERROR
    year, month = ad.integer("Year", 1900), ad.integer("Month", 1)
    day, hour, minute, second = (ad.integer(name) for name in _CALENDAR_NAMES[2:])
    try:
        date = time.gmtime(calendar.timegm((year, month, day, 0, 0, 0)))
        fields = (year, month, day, hour, minute, second, date.tm_wday, date.tm_yday, 0)
        # HTCondor formats into 1 KB, so the layout's length bounds the work.
        return time.strftime(layout[:1024], fields)[:1022]
    except (ValueError, OverflowError):
        return ERROR
