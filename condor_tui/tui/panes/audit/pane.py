"""The Audit page: the changes that were made to this pool, newest first."""

import time
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from condor_tui.columns import audit
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.pool_toml import change_line
from condor_tui.previews.undo import preview_undo
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Folds, Row, TableData, TableRequest, TableWork
from condor_tui.tui.dialogs.dialog import TextDialog
from condor_tui.tui.panes.list_pane import OPEN_KEY, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.audit.log_file import AuditPage
from scheduler_core.audit.pool import auditor_of
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.audit.undo import plan_undo
from scheduler_core.model import Ability
from scheduler_core.model.units import pluralize

_MOST_RECORDS = 500
_NOT_IN_THE_PAST = "The audit is of the present. The events, from History, list earlier changes."
_NO_CHANGES = "No change to this pool has been made from this account. Esc goes back."


def _audited_items(rows: Sequence[Row[AuditRecord]]) -> list[audit.AuditedItem]:
    return [audit.AuditedItem(row.item, item) for row in rows for item in row.item.items]


def audit_table(records: Sequence[AuditRecord], request: TableRequest) -> TableData:
    def text(record: AuditRecord) -> str:
        items = (f"{i.subject} {i.owner} {i.old} {i.new} {i.outcome}" for i in record.items)
        head = (record.id, record.user, record.action, record.attribute, record.reason, record.note)
        return " ".join([*head, *items]).lower()

    rows = [
        Row(each.id, each, [Row((each.id, n), item) for n, item in enumerate(each.items)])
        for each in request.filter.keep(records, text)
    ]
    return TableData(
        audit.AUDIT_TREE_COLUMNS,
        rows,
        request.folds,
        empty="No change passes the filter. Esc clears it." if request.filter else _NO_CHANGES,
        caption=joined([[("Audit", "key")], pluralize(len(rows), "change")]),
        exported=_audited_items,
    )


def _record_lines(record: AuditRecord, *, in_full: bool = False) -> list[Line]:
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(record.time))
    who = record.user + (f" as {record.identity}" if record.identity else "")
    commands = record.commands if in_full else [each[:400] for each in record.commands[:1]]
    more = len(record.commands) - len(commands)
    prompt = "like $ " if record.kind == "embedded" else "$ "
    rest = pluralize(more, "more command") if more else ""
    return [
        joined([[(record.id, "strong")], when, who, record.note, rest]),
        *([(prompt, "muted"), (command, "accent")] for command in commands),
    ]


def _detail_lines(item: AuditRecord | AuditItem) -> list[Line]:
    if isinstance(item, AuditRecord):
        return _record_lines(item)
    return [change_line(item.subject, item.old, item.new), [(item.message, "muted")]]


class AuditPane(ListPane):
    BINDINGS = key_list(
        OPEN_KEY,
        *SETTINGS_KEYS,
        key("u", "undo", "undo the change, after a preview", "audit.undo", bar="undo"),
        key("c", "commands", "its condor_* commands, in full", "audit.commands", bar="commands"),
    )
    NEEDS: ClassVar[dict[str, Ability]] = {"undo": Ability.EDIT}
    FILTER_HINT = "words in a change: a job, a user, an attribute or a value"
    FIRST_FOLDS = Folds(open_by_default=False)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(_detail_lines)
        self._page = AuditPage()
        self._version: object = None
        self._read_task = LatestTask(self)

    @property
    def _record(self) -> AuditRecord | None:
        """The change on the cursor's row, or the change that the row's job is part of."""
        table_data = self.table.table_data
        parent = table_data.parent(self.table.cursor) if table_data.rows else None
        row = self.table.row if parent is None else table_data.rows[parent]
        return row.item if row else None

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._page]

    def forget_answers(self) -> None:
        super().forget_answers()
        self._page, self._version = AuditPage(), None

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if (auditor := auditor_of(pool_state.pool)) is None:
            return

        def read() -> tuple[object, AuditPage]:
            version = auditor.trail.version()
            if version is not None and version == self._version:
                return version, self._page
            return version, auditor.trail.read(_MOST_RECORDS, auditor.is_own)

        self._read_task.run(read, self._use, self.view.show_problem, supersede=False)

    def _use(self, answer: tuple[object, AuditPage]) -> None:
        self._version, page = answer
        if page is not self._page and page != self._page:
            if page.warnings[:1] != self._page.warnings[:1] and page.warnings:
                self.warn(page.warnings[0])
            self._page = page
            self.view.refresh_rows()

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        if not pool_state.pool.info.is_live:
            return partial(TableData, empty=_NOT_IN_THE_PAST)
        records = self._page.records
        return lambda: audit_table(records, request)

    def action_commands(self) -> None:
        if record := self._record:
            self.app.push_screen(TextDialog("The same change", _record_lines(record, in_full=True)))

    async def action_undo(self) -> None:
        if (pool := self.pool_state and self.pool_state.pool) and (record := self._record):
            await self.propose(ActionOption(lambda _: preview_undo(pool, plan_undo(pool, record))))
