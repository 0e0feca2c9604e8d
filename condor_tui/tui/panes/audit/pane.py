"""The Audit page: the changes that were made to this pool, newest first."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import Way
from condor_tui.tui.data.pool_state import Reading
from condor_tui.tui.data.styled_text import Line
from condor_tui.tui.data.table.filters import words_of
from condor_tui.tui.data.table.table_data import Folds, Row, Sheet
from condor_tui.tui.dialogs.text_dialog import Reader
from condor_tui.tui.panes.audit.rows import audit_sheet, item_lines, preview_undo, record_lines
from condor_tui.tui.panes.detail_pane import DetailedPane
from condor_tui.tui.panes.pane import Host
from condor_tui.tui.runtime.tasks import Lane
from condor_tui.tui.widgets.filterable_table import Request
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.audit.log_file import Page
from scheduler_core.audit.pool import auditor_of
from scheduler_core.audit.record import Record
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

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.folds = Folds(open_by_default=False)
        self._page = Page()
        self._version: object = None
        self._trail_lane = Lane(self)

    @property
    def _record(self) -> Record | None:
        """On a job's row, the change that it is part of."""
        if self.table.row is None:
            return None
        parent = self.table.sheet.parent(self.table.cursor)
        record: Record = (self.table.row if parent is None else self.table.sheet.rows[parent]).item
        return record

    def rows_in(self, reading: Reading) -> object:
        return self._page

    def show_reading(self, reading: Reading) -> None:
        super().show_reading(reading)
        if (auditor := auditor_of(reading.pool)) is None:
            return

        def read() -> tuple[object, Page]:
            version = auditor.trail.version()
            is_same = version is not None and version == self._version
            return version, self._page if is_same else auditor.trail.read(
                _MOST_RECORDS, auditor.is_own
            )

        self._trail_lane.run(read, self._use, self.show_problem, supersede=False)

    def _use(self, answer: tuple[object, Page]) -> None:
        self._version, page = answer
        if page is not self._page and page != self._page:
            if page.warnings[:1] != self._page.warnings[:1] and page.warnings:
                self.say(page.warnings[0])
            self._page = page
            self.rebuild(supersede=False)

    def filter_typed(self, text: str) -> None:
        self.use_filter(words_of(text))

    def prepare(self, request: Request) -> Callable[[], Sheet]:
        records = self._page.records
        return lambda: audit_sheet(records, request.filter, request.folds)

    def detail_of(self, row: Row[Any]) -> Sequence[Line]:
        return record_lines(row.item) if isinstance(row.item, Record) else item_lines(row.item)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("mark", "mark_all") and super().check_action(action, parameters)

    def action_commands(self) -> None:
        if record := self._record:
            self.app.push_screen(Reader("The same change", record_lines(record, in_full=True)))

    async def action_undo(self) -> None:
        if (reading := self.reading) and (record := self._record):
            await self.host.propose([Way(lambda _: preview_undo(reading.pool, record))])
