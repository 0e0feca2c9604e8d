"""A table with a filter, sorting and folding, whose rows are made off the event loop."""

from collections.abc import Callable, Hashable
from typing import Any

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import TextArea

from condor_tui.tui.data.table.filters import Filter, words_of
from condor_tui.tui.data.table.table_data import (
    UNSORTED,
    Folds,
    SortOrder,
    TableData,
    TableRequest,
    TableWork,
)
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.editor import LineEditor
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from condor_tui.tui.widgets.table import Table
from scheduler_core.model import Job, Slot

# Rows that are replaced sooner than this are left, so that the table does not flash at each step.
_SECONDS_BEFORE_BLANKING = 0.3


class FilterableTable(Vertical):
    BINDINGS = key_list(
        key("slash", "filter", "filter as you type", "list.filter", bar="filter"),
        key("s,greater_than_sign", "sort(1)", "sort by the next column", "list.sort", bar="sort"),
        key("less_than_sign", "sort(-1)", "sort by the previous column", "list.sort-back"),
        key("i", "invert", "invert the order", "list.invert"),
        key("z", "fold_all", "fold or unfold everything", "list.fold-all"),
    )

    def __init__(
        self,
        prepare: Callable[[TableRequest], TableWork | None],
        show: Callable[[TableData], None],
        filter_typed: Callable[[str], None] | None = None,
        *,
        hint: str = "words to look for",
        order: SortOrder = UNSORTED,
        folds: Folds | None = None,
        has_titles: bool = True,
    ) -> None:
        """The owner's `show` gets each new table, and passes it on to our `show`.

        A filter is words, unless the owner reads it in `filter_typed`. A table with no groups has
        no `folds`.
        """
        super().__init__()
        self.table = Table(has_titles=has_titles)
        self.editor = LineEditor(placeholder=hint)
        self.filter, self.folds, self.order = Filter(), folds or Folds(), order
        #: The id of the row that the cursor goes to in the next table.
        self.wanted_row: Hashable | None = None
        self._prepare, self._show, self._has_groups = prepare, show, folds is not None
        self._filter_typed = filter_typed or self._filter_by_words
        self._build_task = LatestTask(self)
        self.is_of_another_moment = False
        self._filter_note = PlainText(classes="note")
        sign = PlainText([("/", "key")], classes="sign")
        self._filter_bar = Horizontal(sign, self.editor, self._filter_note, classes="filter")
        self._filter_bar.display = False

    def compose(self) -> ComposeResult:
        yield from (self.table, self._filter_bar)

    @property
    def item(self) -> Any:
        """What the cursor's row stands for, or None if there are no rows."""
        return self.table.row.item if self.table.row else None

    def rebuild(self, *, supersede: bool = True) -> None:
        if work := self._prepare(TableRequest(self.filter, self.folds, self.order)):
            self._build_task.run(work, self._show, self.show_problem, supersede=supersede)

    def refresh_rows(self) -> None:
        """Rebuild for new data, and let the table that is being made finish first.

        The first table of a moment is waited for, as if a key had asked for it.
        """
        self.rebuild(supersede=self.is_of_another_moment)

    def show(self, table_data: TableData) -> None:
        self.table.show(table_data, go_to=self.wanted_row)
        self.wanted_row, self.is_of_another_moment = None, False
        self.refresh_bindings()

    def forget_answers(self, *, is_shown: bool) -> None:
        """Take the rows away, unless new ones are about to come."""
        outdated = self.table.table_data

        def blank() -> None:
            if self.table.table_data is outdated:
                self._show(TableData(empty="Reading…"))
                self.is_of_another_moment = True

        self.is_of_another_moment = True
        self.note_filter_kind()
        self.table.keep_place()
        if is_shown:
            self.set_timer(_SECONDS_BEFORE_BLANKING, blank)
        elif outdated.rows:
            self.table.show(TableData(empty="Reading…"))

    def show_problem(self, problem: str) -> None:
        if self._filter_bar.display:
            self.note_on_filter(f"✗ {problem}", "bad")
        if self.is_of_another_moment or not self._filter_bar.display:
            self.table.show(TableData(empty=f"✗ {problem}"))

    def note_on_filter(self, note: str, role: str = "muted") -> None:
        self._filter_note.show([[(note, role)]])

    def note_filter_kind(self) -> None:
        self.note_on_filter("constraint" if self.filter.constraint else "text" * bool(self.filter))

    def go_to(self, row_id: Hashable | None) -> None:
        self.wanted_row = row_id
        self.rebuild()

    @property
    def is_typing(self) -> bool:
        return self.screen.focused is self.editor

    def set_filter_text(self, text: str) -> None:
        self.editor.set_text(text)
        self._filter_bar.display = bool(text)
        self._filter_typed(text)

    def _filter_by_words(self, text: str) -> None:
        self.filter = words_of(text)
        self.rebuild()

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        self._filter_bar.display = self.is_typing or bool(self.editor.text)
        self._filter_typed(self.editor.text)

    def handle_enter(self) -> bool:
        """End the typing of a filter, or fold a group. Return whether there was either to do."""
        row = self.table.row
        if self.is_typing:
            self.screen.set_focus(self.table)
            self._filter_bar.display = bool(self.editor.text)
        elif row and row.children and not isinstance(row.item, Job | Slot):
            self._fold(row.id, is_open=not self.folds.is_open(row.id))
        else:
            return False
        return True

    def clear_filter(self) -> bool:
        """Return whether there was a filter to clear."""
        if not self._filter_bar.display:
            return False
        self.screen.set_focus(self.table)
        self.set_filter_text("")
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("sort", "invert"):
            return self.table.table_data.order is not None
        return action != "fold_all" or self._has_groups

    def action_filter(self) -> None:
        self._filter_bar.display = True
        self.screen.set_focus(self.editor)
        self.editor.move_cursor(self.editor.document.end)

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
