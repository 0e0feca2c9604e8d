"""The Overview's charts: which part of the recording they cover, and how they are drawn."""

from collections.abc import Container, Sequence
from operator import attrgetter
from typing import NamedTuple

from condor_tui.common.styled_text import Line, Span
from condor_tui.tui.data.trends import Moments, column_of, in_columns, time_of_day
from condor_tui.tui.widgets.plain_text import spread
from scheduler_core.model import units
from scheduler_core.recording.moment import Moment

_BLOCKS = " ▁▂▃▄▅▆▇█"
#: The times that a chart may cover, in seconds.
_SPANS = (120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)


class ChartWindow(NamedTuple):
    moments: Moments
    start: float
    end: float
    #: The time of the moment that is shown; None in the present.
    shown: int | None
    now: float

    @classmethod
    def of(cls, moments: Moments, latest: float, shown: int | None, now: float) -> "ChartWindow":
        """The last hours, or as many whole spans before those as it takes to reach `shown`."""
        span = next((each for each in _SPANS if each > latest - moments[0].time), _SPANS[-1])
        end = latest - max(0, latest - (shown or latest)) // span * span
        return cls(moments, end - span, end, shown, now)

    def peaks(self, figure: str, width: int) -> list[Moment | None]:
        """For each column, the moment with the highest value."""
        columns, value = in_columns(self.moments, self.start, self.end, width), f"figures.{figure}"
        return [max(column, key=attrgetter(value), default=None) for column in columns]

    def marked(self, width: int) -> int | None:
        return self.shown and column_of(self.shown, self.start, self.end, width)

    def axis(self, width: int) -> Line:
        if self.shown is None:
            span = units.duration(self.end - self.start)
            return spread([(f"{span} ago", "muted")], [("now", "muted")], width)
        times = self.start, self.shown, self.end
        first, shown, last = (time_of_day(each, self.now, "%H:%M") for each in times)
        at = column_of(self.shown, self.start, self.end, width)
        mark, at = (f"▲{shown}", at) if at + len(shown) < width else (f"{shown}▲", at - len(shown))
        rest = width - at - len(mark)
        before, after = first * (len(first) < at), last * (len(last) < rest)
        return [(before.ljust(at), "muted"), (mark, "strong"), (after.rjust(rest), "muted")]


def area_chart(
    values: Sequence[float | None],
    top: float,
    height: int,
    role: str,
    silent: Container[int] = (),
    marked: int | None = None,
) -> list[Line]:
    """A column for each value. Dots mark the top, and a zero; a time that was not read is blank.

    The `silent` columns are shaded, and a line stands above the `marked` one.
    """
    steps = len(_BLOCKS) - 1
    levels = [max(1, round(height * steps * value / top)) if value else 0 for value in values]

    def cell(at: int, row: int) -> Span:
        fill = max(0, min(steps, levels[at] - row * steps))
        if at == marked:
            return _BLOCKS[fill] if fill else "│", "strong"
        if at in silent and (fill or not row):
            return "░", "muted"
        if values[at] is not None and not fill and row in (0, height - 1):
            return "·", "muted"
        return _BLOCKS[fill], role

    return [[cell(at, row) for at in range(len(values))] for row in reversed(range(height))]
