"""Amounts and times as people read them."""

import re
import time

from scheduler_core.support.caching import bounded_cache

_SIZE_UNITS = ("B", "KB", "MB", "GB", "TB", "PB")
KB, MB = 1024, 1024**2
#: In the year 3058. A later time in an ad is a slip, such as milliseconds, and no date.
LAST_DATE = 2**35
# HTCondor's sizes are binary, and each attribute has a unit of its own.
_BYTES_PER_UNIT = (
    (re.compile(r"totalvirtualmemory|virtualmemory"), KB),
    (re.compile(r".*memory|memory(usage|provisioned)|.*mb"), MB),
    (re.compile(r".*disk|disk(usage|provisioned)|.*(image|executable|set)size"), KB),
    (re.compile(r"bytes(sent|recvd)"), 1),
)
_MOMENT = re.compile(
    r".*(date|time|expiration|deadline|until|at)|entered.*|last(heardfrom|.*renewal)|shadowbday"
)
_DURATION = re.compile(
    r".*(duration|idle|interval|wallclock|cpu|(clock|slot|committed|suspension|retirement|vacate"
    r"|prep|run)time)|deferralwindow|totaltime.*"
)
_PLAUSIBLE_MOMENTS = (10**8, 10**10)
_DIGITS = re.compile("([0-9]{1,18})")


def size(byte_count: float) -> str:
    """A size in words, such as "1.5 GB". As in HTCondor, a GB is 1,024 MB."""
    step = 0
    while abs(byte_count) >= 1024 and step < len(_SIZE_UNITS) - 1:
        byte_count, step = byte_count / 1024, step + 1
    return f"{byte_count:.1f}".removesuffix(".0") + f" {_SIZE_UNITS[step]}"


@bounded_cache(4096)
def duration(seconds: float) -> str:
    """The two largest units, such as "3 h 5 min"."""
    left = round(abs(seconds))
    parts: list[str] = []
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, left = divmod(left, length)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return "-" * (seconds <= -0.5) + (" ".join(parts[:2]).strip() or "0 s")


def moment(seconds: float, now: float, *, with_zone: bool = False) -> str:
    """A local time, and how far it is from `now`."""
    clock = time.strftime("%Y-%m-%d %H:%M:%S" + " %Z" * with_zone, time.localtime(seconds))
    gap = duration(abs(now - seconds))
    return f"{clock}, in {gap}" if seconds > now else f"{clock}, {gap} ago"


@bounded_cache(1024)
def bytes_per_unit(attribute: str) -> int | None:
    name = attribute.lower().removesuffix("_raw")
    return next((unit for pattern, unit in _BYTES_PER_UNIT if pattern.fullmatch(name)), None)


def readable(attribute: str, value: object, now: float) -> str:
    """An attribute's number with its unit, or as a date; "" if it has no known unit."""
    if not isinstance(value, int | float) or isinstance(value, bool) or not abs(value) < 2**63:
        return ""
    name = attribute.lower()
    if unit := bytes_per_unit(name):
        return size(value * unit)
    if _MOMENT.fullmatch(name) and _PLAUSIBLE_MOMENTS[0] < value < _PLAUSIBLE_MOMENTS[1]:
        return moment(value, now)
    return duration(value) if _DURATION.fullmatch(name) else ""


def pluralize(count: float, noun: str, plural: str = "") -> str:
    """A count with its noun, such as "1 slot" or "1,200 slots"."""
    return f"{count:,.10g} {noun if count == 1 else plural or noun + 's'}"


@bounded_cache(65_536)
def natural_order(name: str) -> str:
    """A sort key that puts node2 before node10. A string, since those compare quickly."""
    pieces = _DIGITS.split(name.lower())
    pieces[1::2] = ["\0" + digits.zfill(18) for digits in pieces[1::2]]
    return "".join(pieces)
