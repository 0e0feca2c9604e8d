"""The columns of daemons."""

from condor_tui.columns.column import Column, TimeField, member, member_column
from condor_tui.columns.formats import name_order, since
from condor_tui.common.styled_text import Line
from scheduler_core.diagnosis.daemon_list import DaemonStatus, usual_order
from scheduler_core.diagnosis.findings import Severity
from scheduler_core.model import units

_SIGNS = {
    Severity.ERROR: ("✗", "bad"),
    Severity.WARNING: ("!", "warning"),
    Severity.INFO: ("i", "muted"),
}


def sign_of(daemon: DaemonStatus) -> tuple[str, str]:
    """A sign and a role."""
    return _SIGNS[daemon.findings[0].severity] if daemon.findings else ("✓", "good")


def _verdict(daemon: DaemonStatus, _: float) -> Line:
    """Without the daemon's name, which the row has."""
    sign, role = sign_of(daemon)
    text = daemon.headline.removeprefix(f"The {daemon.id} ").removeprefix("is ").rstrip(".")
    return [(f"{sign} ", role), (text, "")]


def _memory(daemon: DaemonStatus) -> int:
    return 1024 * daemon.ad.integer("MonitorSelfResidentSetSize") * daemon.is_running


DAEMON_COLUMNS = (
    member_column("KIND", "id.kind.value", fields={"kind": member("id.kind.value")}),
    member_column(
        "NAME", "id.name", widest=40, narrowest=12, sort_key=lambda it: name_order(it.id.name)
    ),
    member_column("VERSION", "version", expendable=1, sort_key=lambda it: name_order(it.version)),
    Column[DaemonStatus](
        "UP",
        lambda daemon, now: since(daemon.started, now),
        is_numeric=True,
        sort_key=lambda daemon: -(daemon.started or 0),
        fields={
            "started": TimeField(member("started")),
            "uptime": lambda it, now: it.started and max(0, int(now - it.started)),
        },
    ),
    member_column(
        "LOAD",
        "load",
        cell=lambda daemon, _: "" if daemon.load is None else f"{daemon.load:.0%}",
        is_numeric=True,
        sort_key=lambda daemon: daemon.load or 0,
    ),
    Column[DaemonStatus](
        "MEMORY",
        lambda daemon, _: units.size(_memory(daemon)) if _memory(daemon) else "",
        is_numeric=True,
        expendable=2,
        sort_key=_memory,
        fields={"memory_bytes": lambda daemon, _: _memory(daemon) or None},
    ),
    Column[DaemonStatus](
        "VERDICT",
        _verdict,
        widest=200,
        narrowest=28,
        has_sign=True,
        sort_key=usual_order,
        fields={
            "healthy": member("is_healthy"),
            "headline": member("headline"),
            "rule": lambda daemon, _: daemon.findings[0].rule if daemon.findings else None,
            "heaviest_user": lambda daemon, _: daemon.user or None,
        },
    ),
)
