import math
import os
from itertools import combinations
from operator import mul
from pathlib import Path

import pytest
from textual.color import Color, rgb_to_lab

from condor_tui.tui.themes import COLORS, load_themes
from scheduler_core.pools import BadRequest
from tests.support.paths import ROOT
from tests.support.tui import running

DARK = (ROOT / "themes" / "dark.toml").read_text()


def luminance(color):
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in color.normalized]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(one, other):
    low, high = sorted(map(luminance, (one, other)))
    return (high + 0.05) / (low + 0.05)


LEAST_CONTRAST = {"dark": 4.5, "light": 4.5, "colour-blind-safe": 4.5, "high-contrast": 7}
GROUNDS = ("background", "surface", "cursor")


@pytest.mark.parametrize(("name", "least"), LEAST_CONTRAST.items())
def test_text_has_the_contrast_that_wcag_asks_for(name, least):
    colors = {role: Color.parse(hex) for role, hex in load_themes().by_name[name].variables.items()}
    ratios = {
        (role, ground): round(contrast(colors[role], colors[ground]), 2)
        for role in set(COLORS) - set(GROUNDS)
        for ground in GROUNDS
    }
    assert {pair: ratio for pair, ratio in ratios.items() if ratio < least} == {}


def faint_text(terminal, least):
    screen = terminal.app.screen
    box = getattr(screen, "frame", screen).region
    strips = screen._compositor.render_strips()[box.y : box.bottom]
    return {
        each.text
        for strip in strips
        for each in strip.crop(box.x, box.right)
        if any(map(str.isalnum, each.text))
        and contrast(*map(Color.from_rich_color, (each.style.color, each.style.bgcolor))) < least
    }


@pytest.mark.parametrize("name", ["light", "high-contrast"])
async def test_no_screen_has_text_that_is_fainter_than_its_theme(name):
    steps = [
        ("", "14 jobs"), ("y", "Copied"), ("/", "a constraint such"), ("\r2", "machine"),
        ("3", "held"), ("M", "tenths"), ("6", "RUNNING"),
        ("7", "PROBLEM"), ("1G\r", "ATTRIBUTE"), ("4", "Requirements"),
        ("1:", "Commands"), ("columns\r", "[x]"), ("n", "TITLE ="),
    ]  # fmt: skip
    async with running("snapshots/mixed", theme=name) as terminal:
        for keys, text in steps:
            await terminal.type(keys)
            await terminal.sees(text)
            # The debugger dims its rows for as long as they are out of date.
            await terminal.until(
                lambda: not faint_text(terminal, LEAST_CONTRAST[name]), "clear text"
            )


# Machado, Oliveira and Fernandes (2009): what is seen without one kind of cone, in linear RGB.
WITHOUT_A_CONE = [
    [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
]


@pytest.mark.parametrize("matrix", WITHOUT_A_CONE)
def test_the_colour_blind_can_tell_good_from_warning_from_bad(matrix):
    def seen(role):
        color = Color.parse(load_themes().by_name["colour-blind-safe"].variables[role])
        mixed = (sum(map(mul, row, (c**2.2 for c in color.normalized))) for row in matrix)
        return rgb_to_lab(Color(*(round(255 * min(1, max(0, c)) ** (1 / 2.2)) for c in mixed)))

    for pair in combinations(("good", "warning", "bad", "foreground"), 2):
        assert math.dist(*map(seen, pair)) > 20, pair


def test_a_file_as_another_editor_saves_it_is_the_same_theme(tmp_path):
    (tmp_path / "Mine.TOML").write_bytes(
        b"\xef\xbb\xbf" + DARK.replace("\n", "\r\n").replace("accent", "Accent").strip().encode()
    )
    assert (
        load_themes([tmp_path]).by_name["mine"].variables == load_themes().by_name["dark"].variables
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"dark = ", "Invalid value"),
        (
            DARK.replace("#6cb6ff", "skyish").encode(),
            ":10: colors.accent: 'skyish' is not a solid colour",
        ),
        (
            DARK.replace("muted", "mutted").encode(),
            ":9: colors.mutted: unknown key; did you mean muted",
        ),
        (DARK.replace("true", '"yes"').encode(), ":2: dark: expected true or false"),
        (b"dark = true\ncolors = 3", ":2: colors: expected a table"),
        (DARK.replace("#6cb6ff", "transparent").encode(), "not a solid colour"),
        (b"", "lacks dark, colors"),
        (DARK.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_theme_is_named_with_its_fault(tmp_path, data, message):
    (tmp_path / "bad.toml").write_bytes(data)
    with pytest.raises(BadRequest, match=rf"bad\.toml.*{message}"):
        load_themes([tmp_path]).choose("bad")


async def test_a_users_bad_theme_is_reported_and_the_rest_load():
    folder = Path(os.environ["XDG_CONFIG_HOME"], "condor-tui", "themes")
    folder.mkdir(parents=True)
    (folder / "bad.toml").write_text("dark = true")
    (folder / "mine.toml").write_text(DARK)
    async with running("snapshots/mixed", (250, 30), theme="Mine") as terminal:
        await terminal.sees("bad.toml: it lacks colors", "14 jobs")
        seen = {terminal.app.theme}
        for _ in range(4):
            await terminal.press("T")
            seen.add(terminal.app.theme)
        assert seen == {"mine", "dark", "light", "high-contrast", "colour-blind-safe"}
