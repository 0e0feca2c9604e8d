"""The line that shows, while the console is in the past, where in the recording it is."""

from itertools import pairwise, starmap

from textual import events
from textual.content import Content
from textual.widget import Widget

from condor_tui.common.styled_text import Line, Span, joined, spans
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.trends import Moments, column_of, in_columns, time_of_day
from condor_tui.tui.runtime.rewinder import Rewinder
from condor_tui.tui.widgets.plain_text import content, merged, width_of

_LEAST_WIDTH_FOR_ALL_HINTS = 150


def _sign(before: Moments, column: Moments) -> Span:
    """A gap that is shorter than a column shows at the moment that ends it."""
    has_first_shown = not (before and column) or column[0] is before[-1]
    if not column or any(each.is_after_gap for each in column[has_first_shown:]):
        return "·", "muted"
    return ("╌", "warning") if any(each.has_silent_feed for each in column) else ("━", "accent")


class TimeBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, rewinder: Rewinder) -> None:
        super().__init__()
        self._rewinder = rewinder
        self.display = False

    def _hints(self) -> Line:
        def hint(words: str, *names: str) -> Line:
            keys = " ".join(key_for(f"time.{name}") for name in names)
            return [(keys, "key"), (f" {words}", "muted")]

        rewinder = self._rewinder
        play = hint("stop" if rewinder.is_playing else "play", "play")
        latest = hint("now" if rewinder.has_present else "newest", "now")
        more = [hint("jump", "jump-back", "jump-on"), hint("change", "last-change", "next-change")]
        if self.size.width < _LEAST_WIDTH_FOR_ALL_HINTS:
            more = []
        return joined([hint("step", "back", "on"), *more, hint("time", "go"), play, latest], "  ")

    @property
    def _range(self) -> tuple[float, float]:
        """It opens just before the first moment, so that the first column has that."""
        return self._rewinder.moments[0].time - 0.001, self._rewinder.end

    def _parts(self) -> tuple[str, list[Moments], Line]:
        """The label on the left, the moments of each column, and the text on the right."""
        rewinder = self._rewinder
        first, end = rewinder.moments[0].time, rewinder.end
        left = f"{time_of_day(first, rewinder.now, '%H:%M')} ◂"
        last = "now" if rewinder.has_present else time_of_day(end, rewinder.now, "%H:%M")
        right = joined([[(f"▸ {last}", "muted")], self._hints()], "  ")
        width = max(1, self.size.width - len(left) - width_of(right))
        return left, in_columns(rewinder.moments, *self._range, width), right

    def render(self) -> Content:
        rewinder = self._rewinder
        if not (rewinder.moments and rewinder.time):
            return Content()
        left, columns, right = self._parts()
        signs = list(starmap(_sign, pairwise([(), *columns])))
        here = column_of(rewinder.time, *self._range, len(signs))
        signs[here] = "▶" if rewinder.is_playing else "●", "strong"
        return content([(left, "muted"), *merged(signs), *spans(right)])

    def on_click(self, event: events.Click) -> None:
        if self._rewinder.moments:
            left, columns, _ = self._parts()
            at = event.x - self.gutter.left - len(left)
            if 0 <= at < len(columns) and columns[at]:
                self._rewinder.go_to(columns[at][0].time)
