"""Declaring keys, and the bar that lists them."""

from collections.abc import Iterable

from textual.binding import ActiveBinding, Binding
from textual.content import Content
from textual.keys import format_key
from textual.widget import Widget

from condor_tui.views.styled import Span
from condor_tui.widgets.paint import content, spread, width_of

_KEY_NAMES = {
    "up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "space": "Space",
    "enter": "Enter", "tab": "Tab", "pageup": "PgUp", "pagedown": "PgDn", "delete": "Del",
}  # fmt: skip
_ALWAYS_SHOWN = "app.help"
# These come last in the bar, in this order, and so are the first to be left out.
_LESSER = (
    "why.causes",
    "list.debug",
    "list.mark",
    "queue.group",
    "list.sort",
    "dialog.close",
    "app.back",
    "app.quit",
)


def key(keys: str, action: str, help: str, id: str, *, bar: str = "") -> Binding:
    """`bar` is a word for the key bar. Keys with none are listed only in the help.

    Priority bindings run in the order typed. Others wait in a widget's queue, and over a slow link
    the letters after `/` would overtake it and miss the filter.
    """
    return Binding(keys, action, bar, show=bool(bar), tooltip=help, id=id, priority=True)


def key_name(name: str) -> str:
    if name in _KEY_NAMES:
        return _KEY_NAMES[name]
    shown = format_key(name)
    return shown if len(shown) == 1 else name.title().replace("+", "-")


def key_of(widget: Widget, binding_id: str) -> str:
    """The key that does this now; "" if none does."""
    active = widget.screen.active_bindings.values()
    return next(
        (key_name(each.binding.key) for each in active if each.binding.id == binding_id), ""
    )


def by_action(active: Iterable[ActiveBinding]) -> list[list[ActiveBinding]]:
    """Our own bindings, with the keys that do one thing together."""
    groups: dict[str, list[ActiveBinding]] = {}
    for each in active:
        if each.binding.id:
            groups.setdefault(each.binding.id, []).append(each)
    return list(groups.values())


class KeyBar(Widget):
    """As many of the keys that work now as fit."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        hints: dict[str | None, list[Span]] = {
            binding.id: [(key_name(binding.key), "key"), (f" {binding.description}", "muted")]
            for binding in (
                keys[0].binding for keys in by_action(self.screen.active_bindings.values())
            )
            if binding.show
        }
        last = hints.pop(_ALWAYS_SHOWN, [])
        line: list[Span] = []
        lesser = [hints.pop(each) for each in _LESSER if each in hints]
        for hint in [*hints.values(), *lesser]:
            if width_of([*line, *hint, *last]) + 2 * bool(last) > self.size.width:
                break
            line += [*hint, ("  ", "")]
        return content(spread(line[:-1], last, self.size.width))
