"""The command palette: everything that can be done now, found by typing."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from textual.binding import ActiveBinding

from condor_tui.columns.column import Column
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from condor_tui.tui.dialogs.dialog import Dialog
from condor_tui.tui.widgets.editor import LineEditor
from condor_tui.tui.widgets.key_bar import MOVING, by_action, key, key_list, names_of
from condor_tui.tui.widgets.table import Table


@dataclass(frozen=True)
class PaletteCommand:
    text: str
    #: May return an awaitable.
    run: Callable[[], object]
    keys: str = ""
    #: The command's name in settings.toml, if its key can be changed.
    name: str = ""


def bound_commands(active: Iterable[ActiveBinding], names: Container[str]) -> list[PaletteCommand]:
    """The commands of the keys that work now. `names` are the ids that can be rebound."""
    commands = []
    for keys in by_action(active):
        node, binding = keys[0].node, keys[0].binding
        if node.BINDING_GROUP_TITLE != MOVING:
            run = partial(node.app.run_action, binding.action, node)
            name = str(binding.id) if binding.id in names else ""
            commands.append(PaletteCommand(binding.tooltip, run, names_of(keys), name))
    return commands


def matching(commands: Sequence[PaletteCommand], typed: str) -> Sequence[PaletteCommand]:
    """The commands that have all the typed words. An exact name comes first."""
    words = tuple(typed.lower().split())
    phrase = " ".join(words)

    def rank(command: PaletteCommand) -> tuple[bool, bool, int]:
        text = command.text.lower()
        is_named = phrase in (text, command.name, command.name.partition(".")[2])
        partial_words = set(words).difference(re.findall(r"[\w-]+", text))
        return not is_named, not text.startswith(phrase), len(partial_words)

    found = Filter(words).keep(commands, lambda each: f"{each.text} {each.name}".lower())
    return sorted(found, key=rank) if phrase else found


_COLUMNS = (
    Column("KEY", lambda command, _: [(command.keys, "key")]),
    Column("COMMAND", lambda command, _: command.text, 70, 44),
    Column("NAME", lambda command, _: [(command.name, "muted")], expendable=1),
)


class Palette(Dialog[PaletteCommand]):
    BINDINGS = key_list(
        key("enter", "choose", "do it", "palette.choose", bar="do it"),
        key("up,ctrl+p", "move(-1)", "up", "palette.up"),
        key("down,ctrl+n,tab", "move(1)", "down", "palette.down"),
        key("pageup", "move(-10)", "a page up", "palette.page-up"),
        key("pagedown", "move(10)", "a page down", "palette.page-down"),
    )
    CLOSES_ON_A_CLICK_OUTSIDE = True

    def __init__(self, commands: Sequence[PaletteCommand]) -> None:
        super().__init__("Commands")
        self._commands = commands
        self._editor = LineEditor(placeholder="type to find an action, a pane, a theme or a pool")
        self._table = Table(has_titles=False)
        self._table.can_focus = False
        self._listed_for: str | None = None
        self.body, self.first_focus = [self._editor, self._table], self._editor

    def on_mount(self) -> None:
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        if (typed := self._editor.text) != self._listed_for:
            self._listed_for = typed
            rows = [Row(each, each) for each in matching(self._commands, typed)]
            empty = "Nothing like that can be done here. Try fewer words."
            self._table.show(TableData(_COLUMNS, rows, empty=empty), afresh=True)

    def action_move(self, lines: int) -> None:
        self.on_text_area_changed()
        self._table.action_move(lines)

    def action_choose(self) -> None:
        self.on_text_area_changed()
        if row := self._table.row:
            self.finish(row.item)

    def on_double_clicked(self) -> None:
        self.action_choose()
