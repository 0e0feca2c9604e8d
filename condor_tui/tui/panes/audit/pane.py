"""The Audit page: the changes that were made to this pool, newest first."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.filters import words_of
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from condor_tui.tui.dialogs.text_dialog import TextDialog
from condor_tui.tui.panes.audit.rows import audit_table, item_lines, preview_undo, record_lines
from condor_tui.tui.panes.detail_pane import DetailedPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import TableRequest
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.audit.log_file import AuditPage
from scheduler_core.audit.pool import auditor_of
from scheduler_core.audit.record import AuditRecord
from scheduler_core.model import Ability

_MOST_RECORDS = 500


class AuditPane(DetailedPane):
    TITLE = BINDING_GROUP_TITLE = "Audit"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("u", "undo", "undo the change, after a preview", "audit.undo", bar="undo"),
        key("c", "commands", "its condor_* commands, in full", "audit.commands", bar="commands"),
    ]
    NEEDS: ClassVar[dict[str, Ability]] = {"undo": Ability.EDIT}
    FILTER_HINT = "words in a change: a job, a user, an attribute or a value"

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.folds = Folds(open_by_default=False)
        self._page = AuditPage()
        self._version: object = None
        self._trail_lane = LatestTask(self)

    @property
    def _record(self) -> AuditRecord | None:
        """On a job's row, the change that it is part of."""
        if self.table.row is None:
            return None
        parent = self.table.table_data.parent(self.table.cursor)
        record: AuditRecord = (
            self.table.row if parent is None else self.table.table_data.rows[parent]
        ).item
        return record

    def rows_in(self, pool_state: PoolState) -> object:
        return self._page

    def show_reading(self, pool_state: PoolState) -> None:
        super().show_reading(pool_state)
        if (auditor := auditor_of(pool_state.pool)) is None:
            return

        def read() -> tuple[object, AuditPage]:
            version = auditor.trail.version()
            is_same = version is not None and version == self._version
            return version, self._page if is_same else auditor.trail.read(
                _MOST_RECORDS, auditor.is_own
            )

        self._trail_lane.run(read, self._use, self.show_problem, supersede=False)

    def _use(self, answer: tuple[object, AuditPage]) -> None:
        self._version, page = answer
        if page is not self._page and page != self._page:
            if page.warnings[:1] != self._page.warnings[:1] and page.warnings:
                self.say(page.warnings[0])
            self._page = page
            self.rebuild(supersede=False)

    def filter_typed(self, text: str) -> None:
        self.use_filter(words_of(text))

    def prepare(self, request: TableRequest) -> Callable[[], TableData]:
        records = self._page.records
        return lambda: audit_table(records, request.filter, request.folds)

    def detail_of(self, row: Row[Any]) -> Sequence[Line]:
        return record_lines(row.item) if isinstance(row.item, AuditRecord) else item_lines(row.item)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("mark", "mark_all") and super().check_action(action, parameters)

    def action_commands(self) -> None:
        if record := self._record:
            self.app.push_screen(TextDialog("The same change", record_lines(record, in_full=True)))

    async def action_undo(self) -> None:
        if (pool_state := self.pool_state) and (record := self._record):
            await self.host.propose([ActionOption(lambda _: preview_undo(pool_state.pool, record))])
