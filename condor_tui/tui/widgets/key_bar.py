"""Declaring keys, and the bar that lists them."""

from collections.abc import Iterable
from functools import cache

from textual import events
from textual.binding import ActiveBinding, Binding, BindingType
from textual.content import Content
from textual.keys import format_key
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import TextArea

from condor_tui.common.styled_text import Span
from condor_tui.tui.data.keymap import USUAL_KEYS
from condor_tui.tui.runtime.ascii_fallback import takes_only_ascii
from condor_tui.tui.widgets.plain_text import content, width_of

KEY_NAMES = {
    "up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "space": "Space",
    "enter": "Enter", "tab": "Tab", "pageup": "PgUp", "pagedown": "PgDn", "delete": "Del",
}  # fmt: skip
#: The BINDING_GROUP_TITLE of a widget whose keys move a cursor.
MOVING = "Moving"
_ALWAYS_SHOWN = ("app.palette", "app.help")
_WORDS_WHILE_TYPING: dict[str | None, str] = {"list.open": "keep the filter"}
_GAP = 2
# The keys that come last in the bar, in this order, and so are the first to be left out.
_LAST_IN_BAR = (
    "app.back",
    "why.causes",
    "list.debug",
    "job.logs",
    "list.open",
    "job.timeline",
    "list.mark",
    "queue.group",
    "time.back",
    "list.sort",
    "dialog.close",
    "app.quit",
)


def key(keys: str, action: str, help: str, id: str, *, bar: str = "") -> Binding:
    """Declare a key. `bar` is its word in the key bar; a key with none is only in the help.

    Priority bindings run in the order typed. Others wait in a widget's queue, and over a slow link
    the letters after `/` would overtake it and miss the filter.
    """
    USUAL_KEYS[id] = key_name(keys.partition(",")[0])
    return Binding(keys, action, bar, show=bool(bar), tooltip=help, id=id, priority=True)


def key_list(*keys: Binding) -> list[BindingType]:
    """A widget's BINDINGS. The key bar, the help and the palette list the keys in this order."""
    return list(keys)


def key_name(name: str) -> str:
    if name in KEY_NAMES:
        # In ASCII an arrow would become v, < or >, which are other keys.
        is_shown = KEY_NAMES[name].isascii() or not takes_only_ascii()
        return KEY_NAMES[name] if is_shown else name.title()
    shown = format_key(name)
    return shown if len(shown) == 1 else name.title().replace("+", "-")


def names_of(keys: Iterable[ActiveBinding]) -> str:
    return " ".join(key_name(each.binding.key) for each in keys)


def types_text(name: str) -> bool:
    """Whether a text box needs this key. Textual's own test misses some, such as `/`."""
    shown = format_key(name)
    return name in ("space", "delete") or (len(shown) == 1 and shown.isascii())


def key_of(widget: Widget, binding_id: str) -> str:
    """The key that is bound to this id and works now, or ""."""
    active = widget.screen.active_bindings.values()
    names = (key_name(each.binding.key) for each in active if each.binding.id == binding_id)
    return next(names, "")


@cache
def declared_keys(kind: type) -> dict[str, list[str]]:
    """The usual keys of a widget's own bindings, by id, those of its bases first."""
    declared = (each for base in reversed(kind.__mro__) for each in vars(base).get("BINDINGS", ()))
    keys: dict[str, list[str]] = {}
    for binding in Binding.make_bindings(declared):
        if binding.id and binding.key not in keys.setdefault(binding.id, []):
            keys[binding.id].append(binding.key)
    return keys


def by_action(active: Iterable[ActiveBinding]) -> list[list[ActiveBinding]]:
    """Our own bindings, with the keys that do one thing together. Rebinding keeps their order."""
    by_kind: dict[type, dict[str, list[ActiveBinding]]] = {}
    for each in active:
        if each.binding.id:
            by_kind.setdefault(type(each.node), {}).setdefault(each.binding.id, []).append(each)
    return [
        groups[name]
        for kind, groups in by_kind.items()
        for name in declared_keys(kind)
        if name in groups
    ]


def _hint(active: ActiveBinding) -> list[Span]:
    binding, is_typing = active.binding, isinstance(active.node.screen.focused, TextArea)
    word = _WORDS_WHILE_TYPING.get(binding.id, "") if is_typing else ""
    return [(key_name(binding.key), "key"), (f" {word or binding.description}", "muted")]


class KeyBar(Widget):
    """Shows as many of the keys that work now as fit. A click on a key presses it."""

    ALLOW_SELECT = False
    #: The ids of keys that work, but are not worth a hint just now.
    left_out: reactive[tuple[str, ...]] = reactive(())

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def _placed(self) -> list[tuple[int, ActiveBinding]]:
        """The keys that are shown, with the columns at which they start."""
        firsts = (keys[0] for keys in by_action(self.screen.active_bindings.values()))
        shown = {each.binding.id: each for each in firsts if each.binding.show}
        shown = {name: each for name, each in shown.items() if name not in self.left_out}
        last = [shown.pop(each) for each in _ALWAYS_SHOWN if each in shown]
        lesser = [shown.pop(each) for each in _LAST_IN_BAR if each in shown]
        room = self.size.width - sum(width_of(_hint(each)) + _GAP for each in last)
        placed, column = [], 0
        for each in [*shown.values(), *lesser]:
            if column + width_of(_hint(each)) > room:
                break
            placed.append((column, each))
            column += width_of(_hint(each)) + _GAP
        for each in last:
            placed.append((room + _GAP, each))
            room += width_of(_hint(each)) + _GAP
        return placed

    def render(self) -> Content:
        line: list[Span] = []
        for column, each in self._placed():
            line += [(" " * (column - width_of(line)), ""), *_hint(each)]
        return content(line)

    async def on_click(self, event: events.Click) -> None:
        at = event.x - self.gutter.left
        for column, each in self._placed():
            # A double click must not also answer whatever its first half brought up.
            if event.chain == 1 and column <= at < column + width_of(_hint(each)):
                await self.app.run_action(each.binding.action, each.node)
