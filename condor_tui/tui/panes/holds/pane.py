"""The Holds pane."""

from collections.abc import Sequence
from functools import partial

from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Folds, TableRequest, TableWork
from condor_tui.tui.data.table.user_columns import job_ads
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.holds.rows import BY_SIZE, HoldTables
from condor_tui.tui.panes.job_query import JobQuery
from condor_tui.tui.panes.list_pane import LIST_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Job, JobStatus


class HoldsPane(ListPane):
    BINDINGS = key_list(
        *job_keys.FOR_HELD_JOBS,
        *why_keys.ALL,
        *LIST_KEYS,
        key("b", "group", "by cause, or by machine", "holds.group", bar="cause/machine"),
    )
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = BY_SIZE
    FIRST_FOLDS = Folds(open_by_default=False)
    column_ads = staticmethod(job_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.why = WhyPanel(self.explainer_of)
        self.job_query = JobQuery(self.view)
        self._tables = HoldTables()
        self._is_by_machine = False

    def lists(self, job: Job) -> bool:
        return job.status is JobStatus.HELD

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [pool_state.snapshot.jobs]

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        return partial(self._tables.make, pool_state, request, by_machine=self._is_by_machine)

    def action_group(self) -> None:
        self._is_by_machine = not self._is_by_machine
        if self.view.order.title in ("CAUSE", "MACHINE", "CODE"):
            self.view.order = BY_SIZE
        self.view.rebuild()
