"""A dialog that lists rows, to read or to choose from."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from condor_tui.tui.dialogs.dialog import Dialog
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import PlainText, content


class ListDialog(Dialog[Row[Any]]):
    """Its answer is the row that Enter was pressed on. `make` runs off the loop."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "choose", "choose this row", "browse.choose", bar="choose"),
    ]
    ON_DOUBLE_CLICK = "choose"

    def __init__(
        self,
        title: str,
        make: Callable[[Filter, Folds], TableData],
        *lines: Line,
        folds: Folds | None = None,
        start_at: Hashable | None = None,
        now: float = 0,
    ) -> None:
        super().__init__(title)
        self._lines = lines
        self._rows = FilterableTable(
            lambda request: partial(make, request.filter, request.folds),
            self.show_table,
            folds=folds or Folds(),
        )
        self._rows.table.set_time(now)
        self._start_at = start_at

    def compose_body(self) -> ComposeResult:
        if self._lines:
            yield PlainText(*self._lines)
        yield self._rows

    def on_mount(self) -> None:
        self.set_focus(self._rows.table)
        self._rows.go_to(self._start_at)

    @property
    def row(self) -> Row[Any] | None:
        return self._rows.table.row

    async def on_table_double_clicked(self) -> None:
        await self.run_action(self.ON_DOUBLE_CLICK)

    def show_table(self, table_data: TableData) -> None:
        self._rows.show(table_data)
        self.frame.border_subtitle = content(table_data.caption)

    def action_choose(self) -> None:
        if not self._rows.handle_enter() and (row := self.row):
            self.finish(row)

    def action_close(self) -> None:
        if not self._rows.clear_filter():
            self.finish()
