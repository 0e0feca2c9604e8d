"""Each run's lease, with the time that it has left."""

from collections import Counter
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

from condor_tui.columns.column import Column
from condor_tui.columns.jobs_and_slots import LEASE_COLUMNS
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.job_rows import stale_column
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.subjects import natural
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, sorted_rows
from scheduler_core.diagnosis.analysis.liveness import Lease, LeaseState, Liveness
from scheduler_core.model import JobId

WORST_FIRST = SortOrder("STATE")
_LOOKS = {
    LeaseState.EXPIRED: ("✗", "bad"),
    LeaseState.SILENT: ("!", "warning"),
    LeaseState.UNKNOWN: ("?", "muted"),
    LeaseState.HEALTHY: ("✓", "good"),
}
_SORT_KEYS: dict[str, Callable[[Lease], Any]] = {
    "JOB": attrgetter("job.id"),
    "OWNER": attrgetter("job.owner"),
    "SLOT": lambda lease: natural(lease.slot),
    "STATE": lambda lease: list(_LOOKS).index(lease.state),
    "LEASE": attrgetter("duration"),
    "HEARD": lambda lease: -(lease.last_heard or 0),
    "LEFT": lambda lease: lease.expires or 0,
}


def _state(lease: Lease, _: float) -> Line:
    sign, role = _LOOKS[lease.state]
    return [(f"{sign} {lease.state}", role)]


def _countdown(lease: Lease, now: float) -> Line:
    if lease.expires is None or lease.last_heard is None:
        return ""
    return bar(lease.expires - now, lease.expires - lease.last_heard, 10, _LOOKS[lease.state][1])


def _columns(stale: Collection[str]) -> list[Column]:
    first, *others = (
        Column(
            shared.title,
            _state if shared.title == "STATE" else shared.text,
            widest=48,
            narrowest=26 if shared.title == "SLOT" else None,
            is_numeric=shared.is_numeric,
            expendable={"LEASE": 2, "OWNER": 1}.get(shared.title, 0),
            sort_key=_SORT_KEYS[shared.title],
        )
        for shared in LEASE_COLUMNS
    )
    return [first, stale_column(stale), *others, Column("", _countdown)]


def lease_table(
    pool_state: PoolState, order: SortOrder, wanted: Filter, matching: Collection[JobId] | None
) -> TableData:
    def text(lease: Lease) -> str:
        return f"{lease.job.id} {lease.job.owner} {lease.slot} {lease.state}".lower()

    leases = wanted.keep(Liveness(pool_state.snapshot).leases(), text)
    leases = [lease for lease in leases if matching is None or lease.job.id in matching]
    columns, counts = _columns(pool_state.stale_schedds), Counter(lease.state for lease in leases)
    rows = [Row(lease.job.id, lease, members=(lease.job.id,)) for lease in leases]
    caption = [
        [(f"{counts[state]:,} {state}", role)]
        for state, (_, role) in _LOOKS.items()
        if counts[state]
    ]
    return TableData(
        columns,
        sorted_rows(rows, columns, order),
        order=order,
        empty="No run passes the filter. Esc clears it."
        if wanted
        else f"No job is running on a slot. {key_for('pane.queue')} lists the queue, and says why.",
        caption=joined(caption),
    )
