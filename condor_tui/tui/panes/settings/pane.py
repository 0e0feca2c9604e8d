"""The Settings page: a daemon's configuration, or how it differs from another's."""

from collections.abc import Sequence
from operator import attrgetter

from condor_tui.columns.settings import settings_table, shown_value
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest, TableWork
from condor_tui.tui.dialogs.dialog import Prompt, TextDialog
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel, PlainText
from scheduler_core.model.daemon import DaemonId
from scheduler_core.model.daemon_config import DaemonConfig, DaemonSetting, SettingPair
from scheduler_core.model.units import pluralize
from scheduler_core.pools.compare_config import config_to_compare


def _table(one: DaemonConfig, other: DaemonConfig | None, request: TableRequest) -> TableData:
    columns, every = settings_table(one, other)
    shown = request.filter.keep(every, attrgetter("text"))
    changed = sum(each.is_changed for each in shown)
    empty = "No setting differs." if other else "No setting is known."
    return TableData(
        columns,
        [Row(each.knob, each) for each in shown],
        empty="No setting has those words. Esc clears them." if every else empty,
        caption=pluralize(len(shown), "knob") + f", {changed:,} changed" * (not one.gap),
    )


def _facts(setting: DaemonSetting) -> dict[str, str]:
    """The source comes first, since a long value would push it out of the panel."""
    facts = {"set at": setting.source, "value": setting.value or "(empty)"}
    others = {"written": setting.raw, "default": setting.default or ""}
    facts |= {name: text for name, text in others.items() if text != setting.value}
    return {name: text for name, text in facts.items() if text}


class SettingsPane(Pane):
    BINDINGS = key_list(
        key("enter", "open", "read the setting in full", "settings.open", bar="in full"),
        key("c", "compare", "compare with another machine", "settings.compare", bar="compare"),
        key("r", "read", "ask the daemon again", "settings.read", bar="read again"),
    )
    view: FilterableTable

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        hint = "words in a knob, its value or its file"
        self.view = FilterableTable(self._prepare, self.show_table, hint=hint)
        self.first_focus = self.view.table
        self.heading: PlainText = PlainText(classes="heading")
        self.detail: DetailPanel = DetailPanel(self._brief_lines)
        self._read_task = LatestTask(self)
        self._daemon: DaemonId | None = None
        self._one: DaemonConfig | None = None
        self._other: DaemonConfig | None = None
        self._is_unread = False

    def open(self, subject: DaemonId) -> None:
        self._daemon, self._one, self._other, self._is_unread = subject, None, None, True
        self.view.set_filter_text("")
        self.view.table.show(TableData(empty="Reading…"), afresh=True)

    def forget_answers(self) -> None:
        self._one, self._is_unread = None, True

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._is_unread:
            self.action_read()

    def action_read(self) -> None:
        """The page never polls, since the tool sends the daemon a request for each knob."""
        if not (self.pool_state and self._daemon):
            return
        pool, daemon, other = self.pool_state.pool, self._daemon, self._other

        def read() -> tuple[DaemonConfig, DaemonConfig | None]:
            one = pool.daemon_config(daemon)
            return one, other and config_to_compare(pool, one, other.name)

        self._is_unread = False
        self._read_task.run(read, lambda both: self._show(*both), self.view.show_problem)

    def _show(self, one: DaemonConfig, other: DaemonConfig | None) -> None:
        if (other is None) != (self._other is None):
            self.view.table.show(TableData(), afresh=True)
        self._one, self._other = one, other
        self.view.rebuild()

    def _prepare(self, request: TableRequest) -> TableWork | None:
        one, other = self._one, self._other
        return (lambda: _table(one, other, request)) if one else None

    def follow_subject(self) -> None:
        one, other = self._one, self._other
        name = f"{one.daemon} {one.name}" if one else self._daemon
        about = f"only those that differ on {other.name}" if other else "changed ones first"
        note = [(f"! {one.gap}.", "warning")] if one and one.gap else [(about, "muted")]
        self.heading.show([joined([[(f"Settings of {name}", "key")], note])])
        self.detail.follow(self.view.item)

    def _sides(self, item: DaemonSetting | SettingPair) -> list[tuple[str, DaemonSetting | None]]:
        if isinstance(item, DaemonSetting):
            return [("", item)]
        names = (side.name if side else "" for side in (self._one, self._other))
        return list(zip(names, (item.one, item.other), strict=True))

    def _brief_lines(self, item: DaemonSetting | SettingPair) -> Sequence[Line]:
        if isinstance(item, DaemonSetting):
            facts = _facts(item).items()
            return [[(f"{name:8}", "muted"), (shown_value(text), "")] for name, text in facts]
        return [
            joined(
                [
                    [(name, "strong")],
                    each.source if each else "",
                    shown_value(each.raw if each else None),
                ]
            )
            for name, each in self._sides(item)
        ]

    def action_open(self) -> None:
        if self.view.handle_enter() or (item := self.view.item) is None:
            return
        lines: list[Line] = []
        for daemon, setting in self._sides(item):
            lines += [[(daemon, "key")]] * bool(daemon)
            for name, text in (_facts(setting) if setting else {"value": "(not defined)"}).items():
                first, *rest = text.split("\n")
                lines += [[(f"{name:8}", "muted"), (first, "")], *(" " * 8 + each for each in rest)]
        self.app.push_screen(TextDialog(item.knob, lines))

    async def action_compare(self) -> None:
        if self.pool_state and (one := self._one):
            pool, hint = self.pool_state.pool, f"The name or the machine of another {one.daemon}."
            prompt = Prompt(
                "Compare", hint, lambda name: config_to_compare(pool, one, name.strip()),
                is_expression=False,
            )  # fmt: skip
            await prompt.open(lambda other: self._show(one, other))

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if was_comparing := bool(self._one and self._other):
            self._other = None
            self.view.rebuild()
        return was_comparing

    def text_to_copy(self) -> str:
        item = self.view.item
        if not isinstance(item, DaemonSetting):
            return item.knob if item else ""
        if "\n" in item.raw:
            return f"{item.knob} @=end\n{item.raw}\n@end"
        return f"{item.knob} = {item.raw}"
