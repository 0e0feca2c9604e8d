"""The Leases pane."""

from collections.abc import Callable

from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes.job_list_pane import JobListPane
from condor_tui.tui.panes.leases.rows import WORST_FIRST, lease_table
from condor_tui.tui.widgets.filterable_table import TableRequest
from scheduler_core.model import Job


class LeasesPane(JobListPane):
    TITLE = BINDING_GROUP_TITLE = "Leases"
    FIRST_ORDER = WORST_FIRST

    @property
    def subject(self) -> Subject | None:
        return self.table.row.item.job.id if self.table.row else None

    def rows_in(self, pool_state: PoolState) -> object:
        """Time alone changes a lease, so every snapshot counts."""
        return pool_state.snapshot

    def lists(self, job: Job) -> bool:
        return job.status.is_on_a_slot

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("release", "fold_all") and super().check_action(action, parameters)

    def prepare(self, request: TableRequest) -> Callable[[], TableData] | None:
        if (pool_state := self.pool_state) is None:
            return None
        matching = self.matching
        return lambda: lease_table(pool_state, request.order, request.filter, matching)
