"""Sending only changed cells leaves the terminal as sending everything would."""

import random

from rich.segment import Segment
from rich.style import Style
from textual._compositor import LayoutUpdate
from textual.geometry import Region
from textual.strip import Strip

from condor_tui.tui.runtime.changed_cells import ShownCells

WIDTH = 8
SIGNS = ["a", "b", " ", "─", "漢", "字", "e\u0301"]
STYLES = [Style(), Style(bold=True)]


def drawn(line, x, segments):
    """As a terminal does it: writing on half of a wide character blanks the other half."""
    line = list(line)
    for text, style, _ in segments:
        for character in text:
            width = Segment(character).cell_length
            if not width:
                line[x - 1] = (line[x - 1][0] + character, style)
                continue
            if line[x] == "half":
                line[x - 1] = "blank"
            if line[x + width : x + width + 1] == ["half"]:
                line[x + width] = "blank"
            line[x : x + width] = [(character, style), "half"][:width]
            x += width
    return line


def test_random_lines_one_after_another():
    chance, shown, line = random.Random(7), ShownCells(), ["blank"] * WIDTH
    parts = [Segment("a", STYLES[0])] * 4
    for _ in range(3000):
        text = "".join(chance.choices(SIGNS, k=chance.randint(1, 2)))
        parts[chance.randrange(4)] = Segment(text, chance.choice(STYLES))
        strip = Strip(parts).adjust_cell_length(WIDTH, STYLES[0])
        update = LayoutUpdate([[strip]], Region(0, 0, WIDTH, 1))
        for x, _, segments in shown.changes(update):
            line = drawn(line, x, segments)
        assert line == drawn(["blank"] * WIDTH, 0, strip)
        assert not list(shown.changes(update))
