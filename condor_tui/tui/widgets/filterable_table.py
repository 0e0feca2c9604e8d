"""A table with a filter, sorting and folding, whose tables are made off the event loop."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import TextArea

from condor_tui.tui.data.table.filters import Filter, words_of
from condor_tui.tui.data.table.table_data import Folds, SortOrder, TableData
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.editor import LineEditor
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import PlainText
from condor_tui.tui.widgets.table import Table
from scheduler_core.model import Job, Slot


@dataclass(frozen=True)
class TableRequest:
    filter: Filter
    folds: Folds
    order: SortOrder


class FilterableTable(Vertical):
    BINDING_GROUP_TITLE = "Lists"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "filter", "filter as you type", "list.filter", bar="filter"),
        key("s,greater_than_sign", "sort(1)", "sort by the next column", "list.sort", bar="sort"),
        key("less_than_sign", "sort(-1)", "sort by the previous column", "list.sort-back"),
        key("i", "invert", "invert the order", "list.invert"),
        key("z", "fold_all", "fold or unfold everything", "list.fold-all"),
    ]
    FILTER_HINT = "words to look for"
    FIRST_ORDER = SortOrder("")

    class Shown(Message):
        """The table has a new table."""

    def __init__(self) -> None:
        super().__init__()
        self.table = Table()
        self.filter = Filter()
        self.folds = Folds()
        self.order = self.FIRST_ORDER
        self._wanted_row: Hashable | None = None
        self._table_lane = LatestTask(self)
        self._editor = LineEditor(placeholder=self.FILTER_HINT)
        self._filter_note = PlainText(classes="note")
        self._filter_bar = Horizontal(
            PlainText([("/", "key")], classes="sign"),
            self._editor,
            self._filter_note,
            classes="filter",
        )
        self._filter_bar.display = False

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._filter_bar

    def prepare(self, request: TableRequest) -> Callable[[], TableData] | None:
        """The work that makes the table. It runs off the loop, so must not read the widget."""
        raise NotImplementedError

    def table_work(self, order: SortOrder) -> Callable[[], TableData] | None:
        return self.prepare(TableRequest(self.filter, self.folds, order))

    def table_to_export(self) -> Callable[[], TableData]:
        """The work that gives it, off the loop."""
        table_data = self.table.table_data
        return lambda: table_data

    def rebuild(self, *, supersede: bool = True) -> None:
        if work := self.table_work(self.order):
            self._table_lane.run(work, self.show_table, self.show_problem, supersede=supersede)

    def show_table(self, table_data: TableData) -> None:
        self.table.show(table_data, go_to=self._wanted_row)
        self._wanted_row = None
        self.refresh_bindings()
        self.post_message(self.Shown())

    def show_problem(self, problem: str) -> None:
        if self._filter_bar.display:
            self.note_on_filter(f"✗ {problem}", "bad")
        else:
            self.table.show(TableData(empty=f"✗ {problem}"))

    def note_on_filter(self, note: str, role: str = "muted") -> None:
        self._filter_note.show([[(note, role)]])

    def go_to(self, row_id: Hashable | None) -> None:
        self._wanted_row = row_id
        self.rebuild()

    @property
    def is_typing(self) -> bool:
        return self.screen.focused is self._editor

    def set_filter_text(self, text: str) -> None:
        self._editor.set_text(text)
        self._filter_bar.display = bool(text)
        self.filter_typed(text)

    def filter_typed(self, text: str) -> None:
        self.filter = words_of(text)
        self.rebuild()

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        self._filter_bar.display = self.is_typing or bool(self._editor.text)
        self.filter_typed(self._editor.text)

    def handle_enter(self) -> bool:
        """Whether Enter ended the typing of a filter, or folded a group."""
        row = self.table.row
        if self.is_typing:
            self.screen.set_focus(self.table)
            self._filter_bar.display = bool(self._editor.text)
        elif row and row.children and not isinstance(row.item, Job | Slot):
            self._fold(row.id, is_open=not self.folds.is_open(row.id))
        else:
            return False
        return True

    def clear_filter(self) -> bool:
        """Whether there was one."""
        if not self._filter_bar.display:
            return False
        self.screen.set_focus(self.table)
        self.set_filter_text("")
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.table.table_data.order is not None if action in ("sort", "invert") else True

    def action_filter(self) -> None:
        self._filter_bar.display = True
        self.screen.set_focus(self._editor)
        self._editor.move_cursor(self._editor.document.end)

    def action_sort(self, step: int) -> None:
        titles = self.table.sortable_titles
        at = titles.index(self.order.title) if self.order.title in titles else -step
        if titles:
            self._sort(SortOrder(titles[(at + step) % len(titles)]))

    def action_invert(self) -> None:
        self._sort(SortOrder(self.order.title, not self.order.is_descending))

    def on_table_sort_wanted(self, event: Table.SortWanted) -> None:
        self._sort(SortOrder(event.title, self.order == SortOrder(event.title)))

    def _sort(self, order: SortOrder) -> None:
        self.order = order
        self.rebuild()

    def action_fold_all(self) -> None:
        is_any_open = len(self.table.table_data.rows) > len(self.table.table_data.roots)
        self.folds = Folds(open_by_default=not is_any_open)
        self.rebuild()

    def on_table_fold_wanted(self, event: Table.FoldWanted) -> None:
        self._fold(event.row_id, is_open=event.is_open)

    def _fold(self, row_id: Hashable, *, is_open: bool) -> None:
        self.folds = self.folds.setting([row_id], is_open=is_open)
        self.rebuild()
