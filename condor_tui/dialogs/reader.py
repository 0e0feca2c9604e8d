"""Dialogs that are only read: the keys, and what went wrong."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType
from textual.containers import VerticalScroll

from condor_tui.dialogs.dialog import Dialog
from condor_tui.views.styled import Line
from condor_tui.widgets.keys import by_action, key, names_of
from condor_tui.widgets.paint import Prose


class Reader(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("q,question_mark,enter", "close", "close", "reader.close"),
        key("down,j", "scroll(1)", "down", "reader.down", bar="more"),
        key("up,k", "scroll(-1)", "up", "reader.up"),
        key("space", "scroll(10)", "further down", "reader.further"),
    ]

    def __init__(self, title: str, lines: Sequence[Line]) -> None:
        super().__init__(title)
        self._scroller = VerticalScroll(Prose(*lines))

    def compose_body(self) -> ComposeResult:
        yield self._scroller

    def on_resize(self) -> None:
        self.call_after_refresh(self.refresh_bindings)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "scroll" or self._scroller.max_scroll_y > 0

    def action_scroll(self, lines: int) -> None:
        self._scroller.scroll_relative(y=lines, animate=False)


def help_lines(active: Iterable[ActiveBinding]) -> list[Line]:
    """The keys that work now, from the bindings themselves. Moving comes last."""
    sections: dict[str, list[Line]] = {}
    actions = by_action(active)
    width = max(len(names_of(keys)) for keys in actions) + 2
    for keys in actions:
        line = [(f"  {names_of(keys):<{width}}", "key"), (keys[0].binding.tooltip, "")]
        sections.setdefault(keys[0].node.BINDING_GROUP_TITLE or "", []).append(line)
    lines: list[Line] = []
    for title in sorted(sections, key=lambda title: title == "Moving"):
        lines += [[(title, "strong")], *sections[title], ""]
    return lines[:-1]
