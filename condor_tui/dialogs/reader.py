"""Dialogs that are only read: the keys, and what went wrong."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType
from textual.containers import VerticalScroll

from condor_tui.dialogs.dialog import Dialog
from condor_tui.views.styled import Line
from condor_tui.widgets.keys import by_action, key, key_name
from condor_tui.widgets.paint import Prose


class Reader(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("q,question_mark,enter", "close", "close", "reader.close"),
    ]

    def __init__(self, title: str, lines: Sequence[Line]) -> None:
        super().__init__(title)
        self._lines = lines

    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(Prose(*self._lines))


def help_lines(active: Iterable[ActiveBinding]) -> list[Line]:
    """The keys that work now, from the bindings themselves. Moving comes last."""
    sections: dict[str, list[Line]] = {}
    for keys in by_action(active):
        names = " ".join(key_name(each.binding.key) for each in keys)
        line = [(f"  {names:<10}", "key"), (keys[0].binding.tooltip, "")]
        sections.setdefault(keys[0].node.BINDING_GROUP_TITLE or "", []).append(line)
    lines: list[Line] = []
    for title in sorted(sections, key=lambda title: title == "Moving"):
        lines += [[(title, "strong")], *sections[title], ""]
    return lines[:-1]
