"""The columns of leases."""

from operator import attrgetter

from condor_tui.columns.column import Column, TimeField, member, members
from condor_tui.columns.formats import duration, name_order, since
from condor_tui.columns.jobs import job_id_fields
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


LEASE_COLUMNS = (
    Column[Lease](
        "JOB",
        lambda lease, _: str(lease.job.id),
        widest=48,
        sort_key=attrgetter("job.id"),
        fields=job_id_fields("job.id"),
    ),
    Column[Lease](
        "OWNER",
        member("job.owner"),
        widest=48,
        expendable=1,
        sort_key=attrgetter("job.owner"),
        fields=members("job.owner"),
    ),
    Column[Lease](
        "SLOT",
        member("slot"),
        widest=48,
        narrowest=26,
        sort_key=lambda lease: name_order(lease.slot),
        fields=members("slot"),
    ),
    Column[Lease](
        "STATE",
        _state,
        cli_cell=member("state.value"),
        has_sign=True,
        sort_key=lambda lease: list(LEASE_SIGNS).index(lease.state),
        fields={"state": member("state.value")},
    ),
    Column[Lease](
        "LEASE",
        lambda lease, _: duration(lease.duration or None),
        is_numeric=True,
        expendable=2,
        sort_key=attrgetter("duration"),
        fields=members("duration"),
    ),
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
