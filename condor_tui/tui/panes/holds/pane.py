"""The Holds pane."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.data.table.table_data import Folds, TableData
from condor_tui.tui.panes.holds.rows import BY_SIZE, HoldTables
from condor_tui.tui.panes.job_list_pane import JobListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.filterable_table import TableRequest
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.model import Job, JobStatus


class HoldsPane(JobListPane):
    TITLE = BINDING_GROUP_TITLE = "Holds"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("b", "group", "by cause, or by machine", "holds.group", bar="cause/machine"),
    ]
    FIRST_ORDER = BY_SIZE

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.folds = Folds(open_by_default=False)
        self._tables = HoldTables()
        self._is_by_machine = False

    def lists(self, job: Job) -> bool:
        return job.status is JobStatus.HELD

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("hold", "vacate") and super().check_action(action, parameters)

    def prepare(self, request: TableRequest) -> Callable[[], TableData] | None:
        if (pool_state := self.pool_state) is None:
            return None
        order, wanted, matching, folds = request.order, request.filter, self.matching, request.folds
        by_machine = self._is_by_machine
        return lambda: self._tables.make(
            pool_state, order, wanted, matching, folds, is_by_machine=by_machine
        )

    def action_group(self) -> None:
        self._is_by_machine = not self._is_by_machine
        if self.order.title in ("CAUSE", "MACHINE", "CODE"):
            self.order = BY_SIZE
        self.rebuild()
