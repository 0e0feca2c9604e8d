"""Two jobs or slots, attribute by attribute."""

from functools import partial

from condor_tui.common.styled_text import spans
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.panes.ad.rows import Pair, comparison_table
from condor_tui.tui.widgets.plain_text import PlainText

_LONGEST_SHARED_START = 80


class CompareDialog(ListDialog):
    def __init__(self, names: tuple[str, str], pairs: list[Pair], now: float) -> None:
        super().__init__(" and ".join(names), partial(comparison_table, names, pairs), now=now)
        self._names, self._now = names, now
        self._sides = PlainText(classes="side"), PlainText(classes="side")
        self.body += self._sides

    def show_table(self, table_data: TableData) -> None:
        super().show_table(table_data)
        self.on_cursor_moved()

    def on_cursor_moved(self) -> None:
        """Show below the table the values that are too long for their row."""
        pair, indent = self.row and self.row.item, max(map(len, self._names)) + 2
        room = min(map(self._rows.table.width_of_column, (1, 2)))
        is_cut = pair and max(len(text or "") for text in pair.texts) > room
        for index, side in enumerate(self._sides):
            value = pair.side(index, self._now, _LONGEST_SHARED_START) if pair and is_cut else ""
            name = (self._names[index].ljust(indent), "key")
            side.show_or_hide([[name, *spans(value)]] if value else [])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose" or self._rows.is_typing
