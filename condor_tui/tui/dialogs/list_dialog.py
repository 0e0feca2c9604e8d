"""A dialog that lists rows, to read or to choose from."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from textual.app import ComposeResult

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.table_data import Folds, Row, TableData, TableRequest
from condor_tui.tui.dialogs.dialog import Dialog, Prompt
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText, content


class ListDialog(Dialog[Row[Any]]):
    """A list that answers with the row that Enter was pressed on. `make` runs off the loop."""

    BINDINGS = key_list(key("enter", "choose", "choose this row", "browse.choose", bar="choose"))
    ON_DOUBLE_CLICK = "choose"

    def __init__(
        self,
        title: str,
        make: Callable[[TableRequest], TableData],
        *lines: Line,
        folds: Folds | None = None,
        start_at: Hashable | None = None,
        now: float = 0,
    ) -> None:
        super().__init__(title)
        self._rows = FilterableTable(
            lambda request: partial(make, request), self.show_table, folds=folds or Folds()
        )
        self._rows.table.set_time(now)
        self._start_at = start_at
        self.body = [PlainText(*lines), self._rows] if lines else [self._rows]
        self.first_focus = self._rows.table

    def on_mount(self) -> None:
        self._rows.go_to(self._start_at)

    @property
    def row(self) -> Row[Any] | None:
        return self._rows.table.row

    async def on_double_clicked(self) -> None:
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


class SavedList(ListDialog):
    """A list of what is kept in the settings file, with keys that change it."""

    def compose(self) -> ComposeResult:
        self.body.append(self.problem_line)
        return super().compose()

    def write(self, work: Callable[[], object]) -> None:
        self.key_task.run(work, self._list_again, self.show_problem)

    def ask(self, title: str, hint: str, save: Callable[[str], object], text: str = "") -> None:
        """Ask for a name, and give it to `save` off the loop."""

        def read(name: str) -> object:
            if not name.strip():
                raise ValueError("type a name")
            return save(name.strip())

        self.app.push_screen(Prompt(title, hint, read, text, is_expression=False), self._list_again)

    def _list_again(self, _: object) -> None:
        self.problem_line.show([])
        self._rows.rebuild()
