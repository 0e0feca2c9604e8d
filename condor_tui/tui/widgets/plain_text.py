"""The only way that text reaches the screen: controls made visible, and nothing read as markup."""

from collections.abc import Callable, Iterable
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Line, Span, plain, spans


def content(line: Line) -> Content:
    styles = {"": "", "strong": "bold", "key": "bold $accent", "alarm": "bold reverse $bad"}
    return Content.assemble(
        *[(escape_controls(text), styles.get(role, f"${role}")) for text, role in spans(line)]
    )


def rich_style(widget: Widget, role: str) -> Style:
    """A role's style, for widgets that draw their own lines."""
    color = widget.app.theme_variables.get("accent" if role == "key" else role)
    return Style(color=color, bold=role in ("strong", "key") or None)


def width_of(line: Line) -> int:
    text = plain(line)
    return len(text) if text.isascii() else cell_len(escape_controls(text))


def merged(line: Iterable[Span]) -> list[Span]:
    """Join spans that look alike, since each costs Textual time at every paint."""
    fewer: list[Span] = []
    for text, role in line:
        if fewer and (role == fewer[-1][1] or not text.strip(" ")):
            fewer[-1] = fewer[-1][0] + text, fewer[-1][1]
        else:
            fewer.append((text, role))
    return fewer


def clipped(line: Line, width: int) -> list[Span]:
    """Escape the line's controls, and cut it with an ellipsis if it is wider than `width`."""
    parts = [(escape_controls(text), role) for text, role in spans(line)]
    if cell_len(plain(parts)) <= width:
        return parts
    kept: list[Span] = []
    room = width - 1
    for text, role in parts:
        if cell_len(text) > room:
            return [*kept, (set_cell_size(text, room) + "…", role)] if room >= 0 else []
        kept.append((text, role))
        room -= cell_len(text)
    return kept


def spread(left: Line, right: Line, width: int, least_gap: int = 2) -> list[Span]:
    """A line with `left` and `right` at its ends. If they do not fit, `right` is cut."""
    right = clipped(right, width - width_of(left) - least_gap)
    return [*spans(left), (" " * (width - width_of(left) - width_of(right)), ""), *right]


class PlainText(Static):
    """Lines of text that wrap."""

    def __init__(self, *lines: Line, id: str | None = None, classes: str | None = None) -> None:
        self._shown = list(lines)
        super().__init__(self._content(), markup=False, id=id, classes=classes)

    def _content(self) -> Content:
        return Content("\n").join(map(content, self._shown))

    def show(self, lines: Iterable[Line]) -> None:
        if (lines := list(lines)) != self._shown:
            self._shown = lines
            height = self.styles.height
            self.update(self._content(), layout=height is None or height.is_auto)

    def show_or_hide(self, lines: Iterable[Line]) -> None:
        self.show(filter(plain, lines))
        self.display = bool(self._shown)


class DetailPanel(PlainText):
    """More about the item on the cursor's row, below a list."""

    def __init__(self, lines_of: Callable[[Any], Iterable[Line]]) -> None:
        super().__init__(classes="detail")
        self._lines_of = lines_of

    def follow(self, item: object) -> None:
        self.show([] if item is None else self._lines_of(item))
