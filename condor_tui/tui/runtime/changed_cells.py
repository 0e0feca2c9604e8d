"""Sending a terminal only the cells that have changed.

Textual sends all of a widget that was refreshed, which for a table of ages is the whole screen
every second. It has no public hook here, so this reads its compositor's two kinds of update.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from rich.console import Console
from rich.control import Control
from rich.segment import Segment
from rich.style import Style
from textual._compositor import ChopsUpdate, CompositorUpdate, LayoutUpdate
from textual.color import Color
from textual.geometry import Region
from textual.strip import Strip

from scheduler_core.support.caching import bounded_cache

#: Text with wide or combining characters is kept whole in its first cell; the rest have none.
_Cell = tuple[str, Style | None]
Update = LayoutUpdate | ChopsUpdate


class ShownCells:
    """What the terminal shows now."""

    def __init__(self) -> None:
        self._lines: dict[int, list[_Cell | None]] = {}
        self._region = Region()

    def forget(self) -> None:
        self._lines.clear()

    def changes(self, update: Update) -> Iterator[tuple[int, int, list[Segment]]]:
        if isinstance(update, LayoutUpdate) and update.region != self._region:
            self._region = update.region
            self.forget()
        for x, y, strip in _pieces(update):
            new, line = _cells(strip), self._lines.setdefault(y, [])
            line += [None] * (x + len(new) - len(line))
            old, line[x : x + len(new)] = line[x : x + len(new)], new
            if old == new:
                continue
            changed = [at for at, cell in enumerate(new) if cell != old[at]]
            first = next(at for at in range(changed[0], -1, -1) if new[at][0] or not at)
            runs = groupby(new[first : changed[-1] + 1], itemgetter(1))
            yield x + first, y, [Segment("".join(c[0] for c in run), style) for style, run in runs]


def _pieces(update: Update) -> Iterator[tuple[int, int, Iterable[Segment]]]:
    if isinstance(update, LayoutUpdate):
        for y, strips in enumerate(update.strips, update.region.y):
            yield update.region.x, y, Strip.join(strips)
        return
    for y, left, right in update.spans:
        for end, (x, strip) in zip(update.chop_ends[y], update.chops[y].items(), strict=False):
            if strip is not None and x < right and end > left:
                yield x, y, strip


def _cells(segments: Iterable[Segment]) -> list[_Cell]:
    cells: list[_Cell] = []
    for segment in segments:
        text, style, _ = segment
        if text.isascii() or all(map(_is_narrow, text)):
            cells += [(character, style) for character in text]
        elif width := segment.cell_length:
            cells += [(text, style), *[("", style)] * (width - 1)]
    return cells


@bounded_cache(4096)
def _is_narrow(character: str) -> bool:
    return Segment(character).cell_length == 1


@bounded_cache(1024)
def _colourless(style: Style | None, is_dark: bool) -> Style:
    """A style for NO_COLOR, where Textual would use greys. A text cursor shows in reverse."""
    style = style or Style()
    ink, paper = (Color.from_rich_color(each).brightness for each in (style.color, style.bgcolor))
    is_swapped = bool(style.color and style.bgcolor) and (ink < paper if is_dark else ink > paper)
    return Style(bold=style.bold, underline=style.underline, reverse=style.reverse or is_swapped)


class ChangedCellsUpdate(CompositorUpdate):
    def __init__(self, update: Update, shown: ShownCells, *, no_color: bool, is_dark: bool) -> None:
        self._update, self._shown = update, shown
        self._no_color, self._is_dark = no_color, is_dark

    def render_segments(self, console: Console) -> str:
        """Textual calls this only when it goes on to write the result."""
        sequences = []
        for x, y, segments in self._shown.changes(self._update):
            if self._no_color:
                segments = [Segment(s.text, _colourless(s.style, self._is_dark)) for s in segments]
            sequences += [Control.move_to(x, y).segment.text, Strip(segments).render(console)]
        return "".join(sequences)
