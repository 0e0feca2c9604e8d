"""Taking what a pane shows elsewhere: to the clipboard, to a file, or beside another ad."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from condor_tui.columns.column import Column
from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import spans
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import Subject
from condor_tui.tui.data.table.export import copied_text, export, read_path
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.panes.ad.rows import Pair, comparison_table, pairs_of
from condor_tui.tui.panes.pane import Pane
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.classad import write_ads
from scheduler_core.files.macros.lines import excerpt
from scheduler_core.model.units import pluralize

_CHOICE_COLUMNS = (
    Column("WHAT", lambda choice, _: choice[0], 32),
    Column("TEXT", lambda choice, _: [(choice[1][:300], "muted")], 300, 16),
)
_LONGEST_SHARED_START = 80


def can_export(pane: Pane) -> bool:
    return pane.view is not None and pane.view.table.table_data.is_exportable


def copy(pane: Pane, text: str, called: str = "") -> None:
    # A job's text must not be able to send keys to the terminal that it is pasted into.
    pieces = (escape_controls(piece, keep_lines=True) for piece in text.split("\t"))
    pane.app.copy_to_clipboard("\t".join(pieces))
    pane.tell(f"Copied {called or excerpt(text)}")


async def copy_part(pane: Pane) -> None:
    subject, choices = pane.subject, list[tuple[str, str]]()
    recorded = "recorded " * pane.is_past
    if subject:
        choices.append(("the whole ad", f"every {recorded}attribute of {subject}"))
    if pane.view and can_export(pane) and (row := pane.view.table.row):
        titled = (column for column in pane.view.table.table_data.columns if column.title)
        texts = ((column.title, copied_text(column, row.item, pane.now)) for column in titled)
        cells = [(title, text) for title, text in texts if text]
        choices += [("the row", "  ".join(text for _, text in cells)), *cells]

    def table_data(request: TableRequest) -> TableData:
        kept = request.filter.keep(choices, lambda choice: " ".join(choice).lower())
        empty = "No cell has that text. Esc clears the search."
        return TableData(_CHOICE_COLUMNS, [Row(each, each) for each in kept], empty=empty)

    def use(row: Row[tuple[str, str]]) -> None:
        if subject and row.item is choices[0]:
            read = pane.reader_of(subject)
            then = partial(copy, pane, called=f"the {recorded}ad of {subject}")
            task = pane.navigator.read_task
            task.run(lambda: "".join(write_ads([read().ad.projected(None)])), then, pane.warn)
        else:
            copy(pane, row.item[1])

    if choices:
        await ListDialog("Copy", table_data).open(use)


async def export_list(pane: Pane) -> None:
    assert pane.view
    make, now = pane.table_to_export(pane.view.table.table_data), pane.now

    def write(text: str) -> str:
        path = read_path(text)
        count = export(make(), now, path)
        return f"Wrote {pluralize(count, 'row')} to {path}"

    name = f"{pane.title.split()[0].lower()}-{time.strftime('%Y%m%d-%H%M%S')}.csv"
    hint = "A new .csv or .json file, for every row that passes the filter."
    await Prompt("Export", hint, write, name, is_expression=False).open(pane.tell)


class AdComparison:
    def __init__(self) -> None:
        #: The first of the two to be compared, and the work that reads its ad.
        self._first: tuple[Subject, Callable[[], Any]] | None = None

    def forget(self) -> None:
        self._first = None

    def choose(self, pane: Pane) -> None:
        """Compare the two marked rows; or else the subject, and the one that is chosen next."""
        marked, subject, first = pane.marked_subjects(), pane.subject, self._first
        self._first = None
        if len(marked) == 2:
            self._show_pair(pane, *[(each, pane.reader_of(each)) for each in marked])
        elif subject and first and first[0] != subject:
            self._show_pair(pane, first, (subject, pane.reader_of(subject)))
        elif subject and first:
            pane.tell(f"{subject} is no longer chosen for comparing.")
        elif subject:
            self._first = subject, pane.reader_of(subject)
            pane.tell(f"To compare {subject}, go to another and press {key_for('app.compare')}.")

    def _show_pair(self, pane: Pane, *sides: tuple[Subject, Callable[[], Any]]) -> None:
        (one, read_one), (other, read_other) = sides

        def show(pairs: list[Pair]) -> None:
            if pane.screen.is_active:
                pane.app.clear_notifications()
                pane.app.push_screen(CompareDialog((str(one), str(other)), pairs, pane.now))

        task = pane.navigator.read_task
        compare = partial(pairs_of, is_recorded=pane.is_past)
        task.run(lambda: compare(read_one().ad, read_other().ad), show, pane.warn)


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
