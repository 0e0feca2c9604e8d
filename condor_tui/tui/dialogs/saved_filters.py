"""A pane's saved filters."""

from dataclasses import replace

from condor_tui.columns.column import Column
from condor_tui.settings.model import Preferences, Settings
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from condor_tui.tui.dialogs.list_dialog import SavedList
from condor_tui.tui.widgets.key_bar import key, key_list


class SavedFilters(SavedList):
    """A list that answers with a row whose item is a name and a filter's text."""

    BINDINGS = key_list(
        key("enter", "choose", "use this filter", "browse.choose", bar="use"),
        key("w", "save", "save the filter in use", "filters.save", bar="save the one in use"),
        key("x,delete", "forget", "forget this filter", "filters.forget", bar="forget"),
    )

    def __init__(self, session: SessionSettings, pane: str, typed: str) -> None:
        super().__init__(f"Saved filters, for {session.owner}", self._table_data)
        self._session, self._pane, self._typed = session, pane, typed

    def _table_data(self, request: TableRequest) -> TableData:
        saved = sorted(self._session.preferences.filters.get(self._pane, {}).items())
        kept = request.filter.keep(saved, lambda each: " ".join(each).lower())
        columns = [
            Column("NAME", lambda each, _: each[0]),
            Column("FILTER", lambda each, _: each[1], 200, 16),
        ]
        typing, listing = key_for("list.filter"), key_for("list.saved-filters")
        none_yet = f"None yet. Type a filter with {typing}, then press {listing} and w."
        empty = "No filter has that text. Esc clears it." if saved else none_yet
        return TableData(columns, [Row(each[0], each) for each in kept], empty=empty)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "save" or bool(self._typed.strip())

    def _setting(self, old: Preferences, name: str, text: str) -> Preferences:
        """The preferences with this filter saved, or forgotten if it has no text."""
        filters = {**old.filters.get(self._pane, {}), name: text}
        kept = {name: text for name, text in filters.items() if text}
        return replace(old, filters={**old.filters, self._pane: kept})

    def action_save(self) -> None:
        def save(name: str) -> None:
            self._session.prefer(lambda old: self._setting(old, name, self._typed))

        self.ask("Save the filter", f"A name for: {self._typed}", save)

    def action_forget(self) -> None:
        if (row := self.row) is None:
            return
        name = row.item[0]

        def forget(settings: Settings) -> Settings:
            own = settings.profiles.get(self._session.name.lower())
            is_own = own and name in own.preferences.filters.get(self._pane, {})
            holder = self._session.name if is_own else ""
            return settings.preferring(holder, lambda old: self._setting(old, name, ""))

        self.write(lambda: self._session.change(forget))
