"""The Leases pane."""

from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.expression_columns import job_ads
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.job_query import JobQuery
from condor_tui.tui.panes.leases.rows import WORST_FIRST, lease_table
from condor_tui.tui.panes.list_pane import LIST_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.filterable_table import TableRequest, TableWork
from condor_tui.tui.widgets.key_bar import key_list
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Job


class LeasesPane(ListPane):
    BINDINGS = key_list(*job_keys.FOR_RUNNING_JOBS, *why_keys.ALL, *LIST_KEYS)
    FIRST_ORDER = WORST_FIRST
    column_ads = staticmethod(job_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.why = WhyPanel(self.explainer_of)
        self.job_query: JobQuery = JobQuery(self.view)

    def lists(self, job: Job) -> bool:
        return job.status.is_on_a_slot

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        matching = self.job_query.matching
        return lambda: lease_table(pool_state, request.order, request.filter, matching)
