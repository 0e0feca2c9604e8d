"""The Leases pane."""

from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.expression_columns import job_ads
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.job_query import JobQuery
from condor_tui.tui.panes.leases.rows import WORST_FIRST, lease_table
from condor_tui.tui.panes.list_pane import (
    LIST_KEYS,
    ListPane,
)
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.filterable_table import TableRequest, TableWork
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Job


class LeasesPane(ListPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        *job_keys.PAGES,
        job_keys.hold,
        job_keys.remove,
        job_keys.vacate,
        job_keys.edit,
        job_keys.priority,
        job_keys.machine,
        *why_keys.ALL,
        *LIST_KEYS,
    ]
    FIRST_ORDER = WORST_FIRST
    column_ads = staticmethod(job_ads)

    def __init__(self, host: Navigator, title: str) -> None:
        super().__init__(host, title)
        self.why = WhyPanel(self.explainer_of)
        self.job_query: JobQuery = JobQuery(self.view)

    @property
    def subject(self) -> Subject | None:
        return self.table.row.item.job.id if self.table.row else None

    def lists(self, job: Job) -> bool:
        return job.status.is_on_a_slot

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        matching = self.job_query.matching
        return lambda: lease_table(pool_state, request.order, request.filter, matching)
