"""The checks of settings.toml that need the console: panes' names, expressions and keys."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, permutations

from textual.binding import Binding
from textual.keys import Keys
from textual.widget import Widget

from condor_tui.settings.model import Preferences
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.actions.confirm import ConfirmDialog
from condor_tui.tui.data.table.filters import read_expression
from condor_tui.tui.dialogs.columns import ColumnChoice
from condor_tui.tui.dialogs.pools import SwitchPoolDialog
from condor_tui.tui.dialogs.saved_filters import SavedFilters
from condor_tui.tui.main_screen import MainScreen
from condor_tui.tui.pane_registry import PANES
from condor_tui.tui.panes.list_pane import ListPane
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import KEY_NAMES, MOVING, declared_keys, key_name, types_text
from condor_tui.tui.widgets.table import Table

#: The keys that leave a text box or a dialog cannot be rebound.
_FIXED_KEYS = frozenset({"escape", "enter", "tab", "ctrl+c"})
_SENT_AS = {"ctrl+h": "Backspace", "ctrl+i": "Tab", "ctrl+j": "Enter", "ctrl+m": "Enter"}
_SPELLINGS = {shown.lower(): name for name, shown in KEY_NAMES.items()}
_NAMED_KEYS = {each.value for each in Keys if re.fullmatch(r"[a-z0-9+]+", each.value)} - {"return"}
#: The actions of the first release. A stored file may use the key of any later one for one of them.
_FIRST_ACTIONS = {
    "app": "what-if policy map audit reschedule warnings copy copy-part compare export "
    "pause pools redraw theme palette help quit",
    "pane": "queue slots holds debugger leases users doctor history",
    "table": "up down page-up page-down first last fold unfold",
    "list": "filter sort sort-back invert fold-all debug mark mark-all saved-filters columns",
    "why": "causes fix",
    "job": "logs timeline hold release remove vacate edit priority machine",
    "audit": "undo commands",
    "debugger": "edit new slots swap override time write later earlier undo job no-job",
    "expression": "earlier later",
    "holds": "group",
    "logs": "previous wrap right left",
    "machine": "jobs drain cancel-drain",
    "map": "sort left right up down page-up page-down first last",
    "page": "debug",
    "queue": "group",
    "user": "priority quota usage policy",
}
_SPARE_KEYS = [f"f{number}" for number in range(2, 13)]

#: The widgets whose keys work at the same time.
_ON_THE_CONSOLE: list[tuple[type[Widget], ...]] = [
    (MainScreen, entry.kind, *focus) for entry in PANES for focus in entry.kind.FOCUS_CHAINS
]
_SAVED_LISTS = (SwitchPoolDialog, SavedFilters, ColumnChoice)
_IN_DIALOGS = [(ConfirmDialog, Table), *((each, FilterableTable, Table) for each in _SAVED_LISTS)]


def theme_key(session: SessionSettings) -> str:
    own = session.settings.profiles.get(session.name.lower())
    return f"profiles.{own.name}.theme" if own and own.preferences.theme else "theme"


def preference_problems(session: SessionSettings) -> Iterator[tuple[str, str]]:
    """Yield the TOML key of each bad preference, with what is wrong with it."""
    yield from _problems(session.settings.preferences, "")
    if own := session.settings.profiles.get(session.name.lower()):
        yield from _problems(own.preferences, f"profiles.{own.name}.")


def _problems(preferences: Preferences, prefix: str) -> Iterator[tuple[str, str]]:
    lists = {each.title.lower(): each.kind for each in PANES if issubclass(each.kind, ListPane)}
    for kind in ("columns", "filters", "expressions"):
        known = [name for name, pane in lists.items() if kind != "expressions" or pane.column_ads]
        for pane in getattr(preferences, kind):
            if pane not in known:
                yield f"{prefix}{kind}.{pane}", f"no such pane has {kind}; use {', '.join(known)}"
    for pane, texts in preferences.expressions.items():
        for title, text in texts.items():
            try:
                read_expression(text)
            except ValueError as error:
                yield f"{prefix}expressions.{pane}.{title}", str(error)


def _keys_by_id(kinds: Iterable[type]) -> dict[str, list[str]]:
    return {name: keys for kind in kinds for name, keys in declared_keys(kind).items()}


def rebindable() -> dict[str, list[str]]:
    """The usual keys, by the names that settings.toml may use. The names must never change."""
    every = _keys_by_id(chain(*_ON_THE_CONSOLE))
    return {name: keys for name, keys in every.items() if _FIXED_KEYS.isdisjoint(keys)}


def _read_key(spelling: str) -> str:
    """Textual's name for a key that is spelled as the help spells it, or as Textual does."""
    if spelling.lower() in _SPELLINGS or spelling in (" ", ","):
        name = {" ": "space", ",": "comma"}.get(spelling) or _SPELLINGS[spelling.lower()]
    elif len(spelling) == 1 and spelling.isprintable():
        name = next(iter(Binding.make_bindings([(spelling, "")]))).key
    else:
        *modifiers, last = re.split(r"[-+]", spelling.lower())
        name = "+".join([*sorted(modifiers), _SPELLINGS.get(last, last)])
        if name in _SENT_AS:
            raise ValueError(f"terminals send {key_name(name)} as {_SENT_AS[name]}")
        if name not in _NAMED_KEYS:
            raise ValueError(f'{spelling!r} is not a key; write such as "H", "Ctrl-R" or "F5"')
    if name in _FIXED_KEYS:
        raise ValueError(f"{key_name(name)} keeps its meaning; choose another key")
    return name


def _read_keys(name: str, spellings: Sequence[str]) -> list[str]:
    usual = rebindable()
    if name not in usual:
        close = difflib.get_close_matches(name, usual, n=1, cutoff=0.75)
        advice = f"did you mean {close[0]}?" if close else "the command palette lists the names"
        raise ValueError(f"no action of this name can be rebound; {advice}")
    keys = list(dict.fromkeys(map(_read_key, spellings)))
    if "y" in keys and not name.startswith("app.copy"):
        raise ValueError(
            "y says yes to a preview, so holding it down could act; choose another key"
        )
    # Textual lets a text box have a key by the binding's usual key, not by its new one.
    cursors = (kind for kind in chain(*_ON_THE_CONSOLE) if kind.BINDING_GROUP_TITLE == MOVING)
    works_while_typing = name not in _keys_by_id(cursors) and not all(map(types_text, usual[name]))
    if works_while_typing and not all(re.match(r"ctrl\+|f\d", each) for each in keys):
        raise ValueError("it works while you type, so it needs a key such as Ctrl-R or F5")
    return keys


def _clashes(chosen: Mapping[str, list[str]]) -> Iterator[tuple[str, str, str]]:
    """Yield an action, a key that was chosen for it, and another action that has that key."""
    for usual in map(_keys_by_id, (*_ON_THE_CONSOLE, *_IN_DIALOGS) if chosen else ()):
        for name, other in permutations(usual, 2):
            new = [each for each in chosen.get(name, ()) if each not in usual[name]]
            yield from ((name, k, other) for k in new if k in chosen.get(other, usual[other]))


def _make_way(chosen: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Function keys for the later actions whose usual keys were chosen for something else."""
    taken = set(chain(*chosen.values()))
    later = [
        other
        for _, _, other in _clashes(chosen)
        if other not in chosen and other in rebindable() and not _is_of_first_release(other)
    ]
    spare = ([each] for each in _SPARE_KEYS if each not in taken)
    return dict(zip(dict.fromkeys(later), spare, strict=False))


def _is_of_first_release(name: str) -> bool:
    area, _, action = name.partition(".")
    return action in _FIRST_ACTIONS.get(area, "").split()


def checked_keys(given: Mapping[str, Sequence[str]]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The keys that can be used, and what is wrong with the others; both by the action's name."""
    chosen, problems = {}, {}
    for name, spellings in given.items():
        try:
            chosen[name] = _read_keys(name, spellings)
        except ValueError as error:
            problems[name] = str(error)
    # An action that is refused keeps its usual key, which may then clash in its turn.
    while clashes := list(_clashes(moved := chosen | _make_way(chosen))):
        for name, shared, other in clashes:
            problems.setdefault(name, f"{key_name(shared)} is also the key of {other}")
            chosen.pop(name, None)
    return moved, problems
