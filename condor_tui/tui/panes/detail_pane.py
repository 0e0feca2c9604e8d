"""A list of things other than jobs and slots, with more about the cursor's row below it."""

from collections.abc import Sequence
from typing import Any

from textual.app import ComposeResult

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.table_data import Row
from condor_tui.tui.panes.list_pane import ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.plain_text import PlainText


class DetailedPane(ListPane):
    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.why.display = False
        self._detail = PlainText(classes="detail")

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._detail

    def detail_of(self, row: Row[Any]) -> Sequence[Line]:
        raise NotImplementedError

    def follow_subject(self) -> None:
        self._detail.show(self.detail_of(self.table.row) if self.table.row else [])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("why", "debug") and super().check_action(action, parameters)
