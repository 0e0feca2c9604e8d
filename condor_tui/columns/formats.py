"""Numbers and times as cells show them, blank if unknown, and the order of names."""

import re
import time

from scheduler_core.model import units
from scheduler_core.support.caching import bounded_cache


def figure(number: float | None) -> str:
    return "" if number is None else f"{number:,.2f}".rstrip("0").rstrip(".")


@bounded_cache(4096)
def amount(attribute: str, value: float | None) -> str:
    return "" if value is None else units.readable(attribute, value, 0) or f"{value:g}"


def duration(seconds: float | None) -> str:
    return "" if seconds is None else units.duration(seconds)


def since(then: float | None, now: float) -> str:
    return units.duration(max(0, now - then)) if then else ""


def date(seconds: float | None) -> str:
    is_date = seconds is not None and 0 < seconds < units.LAST_DATE
    return time.strftime("%m-%d %H:%M", time.localtime(seconds)) if is_date else ""


def date_to_the_second(seconds: float) -> str:
    return time.strftime("%m-%d %H:%M:%S", time.localtime(seconds))


@bounded_cache(65_536)
def name_order(name: str) -> str:
    """The console's sort key. Unlike `units.natural_order`, it puts node.a before node2.a."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name.lower())
