"""The leases of running jobs, with the time that each has left."""

from collections import Counter
from collections.abc import Collection

from condor_tui.columns.column import Column
from condor_tui.columns.leases import LEASE_COLUMNS, LEASE_SIGNS
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.job_rows import with_stale_schedds
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, SortOrder, TableData, sorted_rows
from scheduler_core.diagnosis.analysis.liveness import Lease, Liveness
from scheduler_core.model import JobId

WORST_FIRST = SortOrder("STATE")


def _countdown(lease: Lease, now: float) -> Line:
    if lease.expires is None or lease.last_heard is None:
        return ""
    _, role = LEASE_SIGNS[lease.state]
    return bar(lease.expires - now, lease.expires - lease.last_heard, 10, role)


def lease_table(
    pool_state: PoolState, order: SortOrder, wanted: Filter, matching: Collection[JobId] | None
) -> TableData:
    def text(lease: Lease) -> str:
        return f"{lease.job.id} {lease.job.owner} {lease.slot} {lease.state}".lower()

    leases = wanted.keep(Liveness(pool_state.snapshot).leases(), text)
    leases = [lease for lease in leases if matching is None or lease.job.id in matching]
    columns = with_stale_schedds([*LEASE_COLUMNS, Column("", _countdown)], pool_state.stale_schedds)
    counts = Counter(lease.state for lease in leases)
    rows = [Row(lease.job.id, lease, members=(lease.job.id,)) for lease in leases]
    caption = joined(
        [(f"{counts[state]:,} {state}", role)]
        for state, (_, role) in LEASE_SIGNS.items()
        if counts[state]
    )
    empty = f"No job is running on a slot. {key_for('pane.queue')} lists the queue, and says why."
    if wanted:
        empty = "No run passes the filter. Esc clears it."
    return TableData(columns, sorted_rows(rows, columns, order), Folds(), order, empty, caption)
