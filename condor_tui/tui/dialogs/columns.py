"""Choosing a pane's columns, and defining new ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from condor_tui.columns.column import Column
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line
from condor_tui.settings.model import Preferences, column_title
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.table.filters import read_expression
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from condor_tui.tui.data.table.user_columns import optional_titles, unknown_titles
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.dialogs.list_dialog import SavedList
from condor_tui.tui.widgets.key_bar import key, key_list

_LONGEST_TITLE = 28
_HINT = "TITLE = EXPRESSION, such as SPARE = RequestMemory - MemoryUsage; or an attribute's name."


def _read_column(text: str) -> tuple[str, str]:
    """Parse a title and an expression. An expression with no title is its own title."""
    titled = re.fullmatch(r"([^=<>!\"()\[]+)=(?![=?]|!=)(.*)", text, re.DOTALL)
    title, expression = (titled[1], titled[2].strip()) if titled else (text, text.strip())
    read_expression(expression)
    if not 0 < len(column_title(title)) <= _LONGEST_TITLE:
        raise ValueError(
            f"write TITLE = EXPRESSION, with a title of up to {_LONGEST_TITLE} letters"
        )
    return column_title(title), expression


class ColumnChoice(SavedList):
    """The dialog of a pane's columns, which answers with a row if the choice was saved."""

    BINDINGS = key_list(
        key("enter", "choose", "save the choice", "browse.choose", bar="save"),
        key("space", "tick", "show or hide the column", "columns.tick", bar="show/hide"),
        key("n", "new", "a new column, from an expression", "columns.new", bar="new"),
        key("left_square_bracket", "shift(-1)", "earlier", "columns.earlier", bar="up"),
        key("right_square_bracket", "shift(1)", "later", "columns.later", bar="down"),
        key("e", "edit", "edit its expression", "columns.edit", bar="edit"),
        key("x,delete", "forget", "forget this column", "columns.forget", bar="forget"),
        key("u", "usual", "the usual columns", "columns.usual", bar="usual"),
    )
    ON_DOUBLE_CLICK = "tick"

    def __init__(
        self, session: SessionSettings, pane: str, built_in: Sequence[Column], *, has_ads: bool
    ) -> None:
        super().__init__(f"Columns, for {session.owner}", self._table_data)
        self._session, self._pane, self._built_in, self._has_ads = session, pane, built_in, has_ads
        saved = session.preferences.expressions.get(pane, {}) if has_ads else {}
        self._expressions = {title: saved[title] for title in unknown_titles(built_in, saved)}
        chosen = map(column_title, session.preferences.columns.get(pane, ()))
        ticked = [title for title in chosen if title in self._offered] or self._usual
        order = self._offered if ticked == self._usual else [*ticked, *self._offered]
        self._titles, self._ticked = list(dict.fromkeys(order)), set(ticked)

    @property
    def _offered(self) -> list[str]:
        return [*optional_titles(self._built_in), *self._expressions]

    @property
    def _usual(self) -> list[str]:
        unusual = {column.title for column in self._built_in if not column.is_usual}
        return [title for title in self._offered if title not in unusual]

    def _table_data(self, request: TableRequest) -> TableData:
        ticked, expressions = set(self._ticked), dict(self._expressions)

        def box(title: str, _: float) -> Line:
            return f"[x] {title}" if title in ticked else [(f"[ ] {title}", "muted")]

        def expression(title: str, _: float) -> Line:
            return coloured(expressions.get(title, "")[:300])

        columns = [Column("COLUMN", box, 32), Column("EXPRESSION", expression, 300, 16)]
        rows = [Row(title, title) for title in request.filter.keep(list(self._titles), str.lower)]
        empty = "No column has that title. Esc clears the search."
        return TableData(columns, rows, empty=empty)

    def _show(self, title: str | None) -> None:
        """Make the rows on the loop, so that each key of a burst sees what the last one did."""
        self.problem_line.show([])
        self._rows.table.show(self._table_data(TableRequest(self._rows.filter)), go_to=title)
        self.refresh_bindings()

    def on_cursor_moved(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("edit", "forget"):
            return self.row is not None and self.row.item in self._expressions
        return self._has_ads if action == "new" else True

    def action_tick(self) -> None:
        if row := self.row:
            self._ticked ^= {row.item}
            self._show(row.item)

    def action_shift(self, step: int) -> None:
        if row := self.row:
            at = self._titles.index(row.item)
            self._titles.insert(max(0, at + step), self._titles.pop(at))
            self._show(row.item)

    def action_usual(self) -> None:
        self._titles, self._ticked = self._offered, set(self._usual)
        self._show(None)

    async def action_edit(self) -> None:
        await self.action_new(self.row.item if self.row else None)

    async def action_new(self, old: str | None = None) -> None:
        """Ask for a column, which replaces the one titled `old` if that is given."""

        def read(text: str) -> tuple[str, str]:
            title, expression = _read_column(text)
            is_built_in = not unknown_titles(self._built_in, [title])
            if is_built_in or (title in self._expressions and title != old):
                raise ValueError(f"there is a column {title} already; choose another title")
            return title, expression

        def use(answer: tuple[str, str]) -> None:
            at = self._titles.index(old) if old else self._rows.table.cursor + 1
            self._forget(old)
            title, self._expressions[title] = answer
            self._titles.insert(at, title)
            self._ticked.add(title)
            self._show(title)

        text = f"{old} = {self._expressions[old]}" if old else ""
        await Prompt("A column of your own", _HINT, read, text).open(use)

    def _forget(self, title: str | None) -> None:
        if title:
            del self._expressions[title]
            self._titles.remove(title)

    def action_forget(self) -> None:
        self._forget(self.row.item if self.row else None)
        self._show(None)

    def action_choose(self) -> None:
        if self._rows.handle_enter():
            return
        titles = tuple(title for title in self._titles if title in self._ticked)
        if not titles:
            self.show_problem(f"choose at least one column, with {key_for('columns.tick')}")
            return
        pane, shared = self._pane, self._session.settings.preferences
        inherited = shared.expressions.get(pane, {}) if self._session.name else {}
        own = {t: text for t, text in self._expressions.items() if inherited.get(t) != text}
        # The usual columns are not saved, so that the pane still decides which to drop first.
        has_inherited = self._session.name and pane in shared.columns
        is_usual = list(titles) == self._usual and not has_inherited

        def change(old: Preferences) -> Preferences:
            columns = {**old.columns, pane: () if is_usual else titles}
            return replace(
                old,
                columns={name: each for name, each in columns.items() if each},
                expressions={**old.expressions, pane: own},
            )

        save = partial(self._session.prefer, change)
        self.key_task.run(save, lambda _: self.finish(Row(pane, pane)), self.show_problem)
