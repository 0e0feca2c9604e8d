import os
from pathlib import Path

import pytest
from textual.color import Color

from condor_tui.theming import COLORS, load_themes
from scheduler_core.pools import BadRequest
from tests.support.tui import running

DARK = (Path(__file__).parents[2] / "themes" / "dark.toml").read_text()


def luminance(color):
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in color.normalized]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize(
    ("name", "least"),
    [("dark", 4.5), ("light", 4.5), ("colour-blind-safe", 4.5), ("high-contrast", 7)],
)
def test_text_has_the_contrast_that_wcag_asks_for(name, least):
    colors = load_themes().by_name[name].variables
    for role in set(COLORS) - {"background", "surface", "cursor"}:
        low, high = sorted(luminance(Color.parse(colors[each])) for each in (role, "background"))
        assert (high + 0.05) / (low + 0.05) >= least, role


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
        (DARK.replace("#6cb6ff", "skyish").encode(), "accent = 'skyish' is not a colour"),
        (DARK.replace("muted", "mutted").encode(), "unknown key, mutted"),
        (DARK.replace("true", '"yes"').encode(), "dark must be true or false"),
        (b"dark = true\ncolors = 3", "must be a table"),
        (b"", "lacks dark, colors"),
        (DARK.encode("utf-16"), "utf-8"),
    ],
)
def test_a_bad_theme_is_named_with_its_fault(tmp_path, data, message):
    (tmp_path / "bad.toml").write_bytes(data)
    with pytest.raises(BadRequest, match=rf"bad\.toml: .*{message}"):
        load_themes([tmp_path]).choose("bad")


async def test_a_users_bad_theme_is_reported_and_the_rest_load():
    folder = Path(os.environ["XDG_CONFIG_HOME"], "condor-tui", "themes")
    folder.mkdir(parents=True)
    (folder / "bad.toml").write_text("dark = true")
    (folder / "mine.toml").write_text(DARK)
    async with running("snapshots/mixed", (250, 30), theme="Mine") as terminal:
        await terminal.sees("bad.toml: the theme lacks colors", "14 jobs")
        seen = {terminal.app.theme}
        for _ in range(4):
            await terminal.press("T")
            seen.add(terminal.app.theme)
        assert seen == {"mine", "dark", "light", "high-contrast", "colour-blind-safe"}
