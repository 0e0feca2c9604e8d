"""Themes: TOML files that give a colour to each role."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from textual.color import BLACK, WHITE, Color, ColorParseError
from textual.theme import Theme

from condor_tui.common.paths import config_folder
from scheduler_core.files.toml import fields as read
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import parse_toml, read_toml_text
from scheduler_core.pools import BadRequest

DEFAULT_THEME = "dark"
COLORS = (
    "background", "surface", "cursor", "foreground", "muted", "accent", "good", "warning", "bad",
    "string", "number", "function",
)  # fmt: skip

_MOST_CONTRAST_NEEDED = 7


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


def _contrast(*pair: Color) -> float:
    """The contrast ratio of two colours, as WCAG defines it."""
    linear = (
        [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in color.normalized]
        for color in pair
    )
    low, high = sorted(0.2126 * r + 0.7152 * g + 0.0722 * b for r, g, b in linear)
    return (high + 0.05) / (low + 0.05)


def legible_on(tint: Color, colors: Mapping[str, str]) -> tuple[Color, Color]:
    """A text colour for `tint`, and `tint` shifted until that text is as legible as the theme's."""
    least_contrast = _contrast(Color.parse(colors["muted"]), Color.parse(colors["cursor"]))
    opposite, text_color = sorted((BLACK, WHITE), key=partial(_contrast, tint))
    while _contrast(tint, text_color) < min(least_contrast, _MOST_CONTRAST_NEEDED):
        tint = tint.blend(opposite, 0.05)
    return text_color, tint


def load_themes(folders: Sequence[Path] = ()) -> Themes:
    """A theme is named after its file, and replaces one of that name from an earlier folder."""
    themes = Themes()
    for folder in folders or (Path(__file__).parents[1] / "themes", config_folder() / "themes"):
        try:
            paths = sorted(folder.iterdir()) if folder.is_dir() else []
        except OSError as error:
            themes.problems[str(folder)] = f"{folder}: {error.strerror}"
            continue
        for path in paths:
            # Editors and file managers leave hidden files beside those that they touch.
            if path.suffix.lower() == ".toml" and not path.name.startswith("."):
                name = path.stem.lower()
                build = partial(_theme, name)
                try:
                    themes.by_name[name] = parse_toml(read_toml_text(path), path, build)
                except TomlFileError as error:
                    themes.problems[name] = str(error)
    return themes


def _whole_table(table: object, where: str, readers: Mapping[str, read.Reader]) -> dict[str, Any]:
    values = read.read_table(table, where, readers)
    if missing := ", ".join(key for key in readers if key not in values):
        raise TomlFileError(f"it lacks {missing}", where)
    return values


def _color(value: object) -> str:
    with suppress(ColorParseError, ValueError):
        color = Color.parse(read.text(value).strip().lower())
        if color.ansi is None and color.a == 1:
            return color.clamped.hex6
    raise ValueError(f'{value!r} is not a solid colour, such as "#6cb6ff"')


def _theme(name: str, document: dict[str, Any]) -> Theme:
    read_colors = partial(_whole_table, where="colors", readers=dict.fromkeys(COLORS, _color))
    top = _whole_table(document, "", {"dark": read.flag, "colors": read_colors})
    colors = top["colors"]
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
