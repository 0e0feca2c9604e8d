"""The columns of usage, and its period in words."""

import time
from collections.abc import Callable
from operator import attrgetter

from condor_tui.columns.column import Column, ExactValue, Field, member, member_column
from condor_tui.columns.formats import duration
from condor_tui.common.styled_text import Line
from scheduler_core.usage.report import UsageReport, UsageRow
from scheduler_core.usage.right_sizing import RightSize, amount_text

_LOW_EFFICIENCY = 0.25


def hours_text(hours: float) -> str:
    if 0 < hours < 0.005:
        return "<0.01"
    return f"{hours:,.{0 if hours >= 100 or not hours else 1 if hours >= 1 else 2}f}"


def period_text(report: UsageReport) -> str:
    def local(seconds: float) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))

    if report.since is not None:
        return f"{local(report.since)} to {local(report.until)}"
    first = report.complete_since
    return f"up to {local(report.until)}" + (f", complete from {local(first)}" if first else "")


def _figure(title: str, path: str, text: Callable[[float], Line], expendable: int = 0) -> Column:
    read = attrgetter(path)
    return member_column(
        title,
        path,
        cell=lambda row, _: "" if (value := read(row)) is None else text(value),
        is_numeric=True,
        expendable=expendable,
        sort_key=lambda row: -1 if (value := read(row)) is None else value,
        exact=read,
    )


def _hours_if_any(hours: float) -> str:
    return hours_text(hours) if hours else ""


def _share(share: float) -> Line:
    return [(f"{share:.0%}", "warning" if share < _LOW_EFFICIENCY else "")]


def _new_request(row: UsageRow, _: float) -> Line:
    amounts = row.right_size.enough.items() if row.right_size else ()
    return [(", ".join(amount_text(*each) for each in amounts), "good")]


def _of_right_size(read: Callable[[RightSize], ExactValue]) -> Field[UsageRow]:
    return lambda row, _: read(row.right_size) if row.right_size else None


OWNER = Column[UsageRow](
    "OWNER", member("owner"), 16, is_transient=True, fields={"owner": member("owner")}
)
RIGHT_SIZE = Column[UsageRow](
    "RIGHT SIZE",
    _new_request,
    is_transient=True,
    fields={
        "request_cpus": _of_right_size(lambda size: size.asked["Cpus"]),
        "peak_cpus": _of_right_size(lambda size: size.peaks["Cpus"] or None),
        "right_cpus": _of_right_size(lambda size: size.enough.get("Cpus")),
        "request_memory_mb": _of_right_size(lambda size: size.asked["Memory"]),
        "peak_memory_mb": _of_right_size(lambda size: size.peaks["Memory"] or None),
        "right_memory_mb": _of_right_size(lambda size: size.enough.get("Memory")),
        "more_at_once": _of_right_size(lambda size: size.more_at_once),
        "idle_to_fix": _of_right_size(lambda size: len(size.idle)),
    },
)
CORE_HOURS = _figure("CORE H", "totals.core_hours", hours_text)
USAGE_COLUMNS: tuple[Column[UsageRow], ...] = (
    member_column("NAME", "name", widest=40, narrowest=10),
    OWNER,
    _figure("JOBS", "totals.jobs", "{:,}".format, expendable=1),
    CORE_HOURS,
    _figure("GPU H", "totals.gpu_hours", _hours_if_any, expendable=4),
    _figure("LOST H", "totals.lost_core_hours", _hours_if_any, expendable=2),
    _figure("CPU", "totals.cpu_efficiency", _share),
    _figure("MEMORY", "totals.memory_efficiency", _share),
    _figure("WAIT", "totals.median_wait", duration, expendable=5),
    _figure("RUNNING H", "running_core_hours", _hours_if_any, expendable=6),
    RIGHT_SIZE,
)
