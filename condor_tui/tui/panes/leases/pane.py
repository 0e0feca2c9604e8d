"""The Leases pane: the leases of running jobs, with the time that each has left."""

from collections import Counter
from collections.abc import Sequence

from condor_tui.columns.column import Column
from condor_tui.columns.leases import LEASE_COLUMNS, LEASE_SIGNS
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.job_rows import with_stale_schedds
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest, TableWork
from condor_tui.tui.data.table.user_columns import job_ads
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.job_query import JobQuery
from condor_tui.tui.panes.list_pane import LIST_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key_list
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.diagnosis.analysis.liveness import Lease, Liveness
from scheduler_core.model import Job


def _countdown(lease: Lease, now: float) -> Line:
    if lease.expires is None or lease.last_heard is None:
        return ""
    _, role = LEASE_SIGNS[lease.state]
    return bar(lease.expires - now, lease.expires - lease.last_heard, 10, role)


def _lease_table(pool_state: PoolState, request: TableRequest) -> TableData:
    def text(lease: Lease) -> str:
        return f"{lease.job.id} {lease.job.owner} {lease.slot} {lease.state}".lower()

    wanted, folds, order = request
    leases = wanted.keep(Liveness(pool_state.snapshot).leases(), text)
    leases = [lease for lease in leases if wanted.admits(lease.job.id)]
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
    return TableData(columns, order.sorted(rows, columns), folds, order, empty, caption)


class LeasesPane(ListPane):
    BINDINGS = key_list(*job_keys.FOR_RUNNING_JOBS, *why_keys.ALL, *LIST_KEYS)
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = SortOrder("STATE")  # the worst first
    column_ads = staticmethod(job_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.why = WhyPanel(self.explainer_of)
        self.job_query = JobQuery(self.view)

    def lists(self, job: Job) -> bool:
        return job.status.is_on_a_slot

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [pool_state.snapshot.jobs, *pool_state.slot_sources]

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        return lambda: _lease_table(pool_state, request)
