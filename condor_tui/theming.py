"""Themes: TOML files that give a colour to each role."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

from condor_tui.settings import config_folder
from scheduler_core.pools import BadRequest

DEFAULT_THEME = "dark"
COLORS = (
    "background", "surface", "cursor", "foreground", "muted", "accent", "good", "warning", "bad",
    "string", "number", "function",
)  # fmt: skip


@dataclass
class Themes:
    by_name: dict[str, Theme] = field(default_factory=dict)
    #: Why each file that did not load did not, by the theme's name.
    problems: dict[str, str] = field(default_factory=dict)

    def choose(self, name: str | None) -> str:
        wanted = (name or DEFAULT_THEME).lower()
        if wanted in self.by_name:
            return wanted
        known = ", ".join(self.by_name)
        raise BadRequest(self.problems.get(wanted, f"there is no theme {name!r}; use {known}"))


def theme_folders() -> list[Traversable]:
    return [files("condor_tui") / "themes", config_folder() / "themes"]


def load_themes(folders: Iterable[Traversable] | None = None) -> Themes:
    """A theme is named after its file, and replaces one of that name from an earlier folder."""
    themes = Themes()
    for folder in theme_folders() if folders is None else folders:
        try:
            paths = sorted(folder.iterdir(), key=lambda path: path.name) if folder.is_dir() else []
        except OSError as error:
            themes.problems[str(folder)] = f"{folder}: {error.strerror}"
            continue
        for path in paths:
            name, _, suffix = path.name.lower().rpartition(".")
            if suffix == "toml":
                try:
                    themes.by_name[name] = _theme(name, tomllib.loads(path.read_text("utf-8-sig")))
                except (OSError, ValueError) as error:
                    themes.problems[name] = f"{path}: {error}"
    return themes


def _section(name: str, table: object, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table")
    section = {key.lower(): value for key, value in table.items()}
    if unknown := sorted(section.keys() - set(keys)):
        raise ValueError(f"{name} has an unknown key, {unknown[0]}; use {', '.join(keys)}")
    if missing := [key for key in keys if key not in section]:
        raise ValueError(f"{name} lacks {', '.join(missing)}")
    return section


def _color(role: str, value: object) -> str:
    try:
        return Color.parse(str(value).strip().lower()).hex6
    except ColorParseError:
        raise ValueError(f'{role} = {value!r} is not a colour, such as "#6cb6ff"') from None


def _theme(name: str, document: dict[str, Any]) -> Theme:
    top = _section("the theme", document, ("dark", "colors"))
    if not isinstance(top["dark"], bool):
        raise ValueError("dark must be true or false")
    given = _section("[colors]", top["colors"], COLORS)
    colors = {role: _color(role, value) for role, value in given.items()}
    return Theme(
        name=name,
        dark=top["dark"],
        primary=colors["accent"],
        accent=colors["accent"],
        success=colors["good"],
        warning=colors["warning"],
        error=colors["bad"],
        foreground=colors["foreground"],
        background=colors["background"],
        surface=colors["surface"],
        panel=colors["surface"],
        variables=colors,
    )
