"""The columns of leases."""

from condor_tui.columns.column import Column, TimeField, job_id_column, member, member_column
from condor_tui.columns.formats import duration, name_order, since
from condor_tui.common.styled_text import Line
from scheduler_core.diagnosis.analysis.liveness import Lease, LeaseState

#: A sign and a role for each state, the worst first.
LEASE_SIGNS = {
    LeaseState.EXPIRED: ("✗", "bad"),
    LeaseState.SILENT: ("!", "warning"),
    LeaseState.UNKNOWN: ("?", "muted"),
    LeaseState.HEALTHY: ("✓", "good"),
}


def _state(lease: Lease, _: float) -> Line:
    sign, role = LEASE_SIGNS[lease.state]
    return [(f"{sign} {lease.state}", role)]


def _duration(lease: Lease, _: float) -> str:
    return duration(lease.duration or None)


LEASE_COLUMNS = (
    job_id_column("JOB", "job.id"),
    member_column("OWNER", "job.owner", widest=48, expendable=1),
    member_column("SLOT", "slot", widest=48, narrowest=26, sort_key=lambda it: name_order(it.slot)),
    Column[Lease](
        "STATE",
        _state,
        cli_cell=member("state.value"),
        has_sign=True,
        sort_key=lambda lease: list(LEASE_SIGNS).index(lease.state),
        fields={"state": member("state.value")},
    ),
    member_column("LEASE", "duration", cell=_duration, is_numeric=True, expendable=2),
    Column[Lease](
        "HEARD",
        lambda lease, now: since(lease.last_heard, now),
        is_numeric=True,
        sort_key=lambda lease: -(lease.last_heard or 0),
        fields={"last_heard": TimeField(member("last_heard"))},
    ),
    Column[Lease](
        "LEFT",
        lambda lease, now: duration(lease.remaining(now)),
        is_numeric=True,
        sort_key=lambda lease: lease.expires or 0,
        fields={"remaining": Lease.remaining},
    ),
)
