"""The checks of the preferences that need the console: panes' names, and expressions."""

from collections.abc import Iterator

from condor_tui.settings.model import Preferences
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.data.table.filters import read_expression
from condor_tui.tui.pane_registry import PANES
from condor_tui.tui.panes.list_pane import ListPane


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
