"""The keys that work now, from the bindings themselves."""

from collections.abc import Iterable
from itertools import zip_longest

from textual.binding import ActiveBinding

from condor_tui.common.styled_text import Line, spans
from condor_tui.tui.dialogs.dialog import TextDialog
from condor_tui.tui.widgets.key_bar import MOVING, by_action, names_of
from condor_tui.tui.widgets.plain_text import width_of

#: The sections in order, by the first part of a binding's id. Other keys are the pane's own.
_SECTIONS = {"list": "Lists", "time": "The past", "app": "Everywhere", "pane": "Panes"}
_GAP = 3
_FRAME_WIDTH = 10


def _lines(active: Iterable[ActiveBinding], pane: str) -> list[Line]:
    sections: dict[str, list[Line]] = {title: [] for title in (pane, *_SECTIONS.values(), MOVING)}
    actions = by_action(active)
    width = max(len(names_of(keys)) for keys in actions) + 2
    for keys in actions:
        binding = keys[0].binding
        title = _SECTIONS.get(str(binding.id).partition(".")[0], pane)
        if keys[0].node.BINDING_GROUP_TITLE == MOVING:
            title = MOVING
        sections[title].append([(f" {names_of(keys):<{width}}", "key"), (binding.tooltip, "")])
    lines: list[Line] = []
    for title, section in sections.items():
        lines += [[(title, "strong")], *section, ""] if section else []
    return lines[:-1]


def _side_by_side(lines: list[Line], room: int) -> list[Line]:
    width = max(map(width_of, lines)) + _GAP
    height = -(-len(lines) // max(1, (room + _GAP) // width))
    columns = (lines[start : start + height] for start in range(0, len(lines), height))

    def padded(line: Line) -> Line:
        return [*spans(line), (" " * (width - width_of(line)), "")]

    return [
        [span for part in (*map(padded, row[:-1]), row[-1]) for span in spans(part)]
        for row in zip_longest(*columns, fillvalue="")
    ]


class Help(TextDialog):
    def __init__(self, active: Iterable[ActiveBinding], pane: str, screen_width: int) -> None:
        lines = _side_by_side(_lines(active, pane), screen_width - _FRAME_WIDTH)
        super().__init__("Keys", lines)
        self.frame.styles.max_width = max(map(width_of, lines)) + _FRAME_WIDTH
