"""Which keys can be rebound, and to what."""

import re

import pytest

from condor_tui.tui.data.keymap import USUAL_KEYS
from condor_tui.tui.settings_check import checked_keys, rebindable
from tests.support.paths import ROOT


def test_the_manual_lists_exactly_the_names_that_can_be_rebound():
    section = (ROOT / "docs" / "profiles.md").read_text().partition("## Keys")[2]
    rows = re.findall(r"^\| `(\w+)\.` \| (.*) \|$", section, re.MULTILINE)
    listed = {f"{area}.{name}" for area, names in rows for name in re.findall(r"`(.+?)`", names)}
    assert listed == set(rebindable())


def test_every_hint_names_a_real_binding():
    source = "".join(path.read_text() for path in (ROOT / "condor_tui").rglob("*.py"))
    assert set() < set(re.findall(r"key_for\(['\"](.+?)['\"]\)", source)) <= set(USUAL_KEYS)


def test_no_key_of_a_pane_is_left_out_of_rebinding():
    console = ROOT / "condor_tui/tui"
    dialogs = [
        *console.glob("dialogs/**/*.py"),
        *console.glob("actions/*.py"),
        *console.rglob("*dialog.py"),
    ]
    in_dialogs = "".join(path.read_text() for path in dialogs)
    others = {name for name in USUAL_KEYS.keys() - rebindable() if f'"{name}"' not in in_dialogs}
    assert {USUAL_KEYS[name] for name in others} == {"Esc", "Enter", "Tab", "Ctrl-C"}


def test_keys_are_spelled_as_the_help_or_as_textual_does():
    given = {"job.hold": ["Ctrl-R", "F5", ",", "%"], "table.page-up": ["pgup", "ctrl+B"]}
    assert checked_keys(given) == (
        {
            "job.hold": ["ctrl+r", "f5", "comma", "percent_sign"],
            "table.page-up": ["pageup", "ctrl+b"],
            "time.back": ["f2"],
        },
        {},
    )


@pytest.mark.parametrize(
    ("name", "key", "problem"),
    [
        ("job.hld", "H", "did you mean job.hold?"),
        ("confirm.accept", "H", "no action of this name can be rebound"),
        ("job.hold", "hh", "'hh' is not a key"),
        ("job.hold", "Esc", "Esc keeps its meaning"),
        ("job.hold", "ctrl+h", "as Backspace"),
        ("job.hold", "q", "q is also the key of app.quit"),
        ("job.remove", "y", "y says yes to a preview"),
        ("table.down", "n", "n is also the key of"),
        ("app.redraw", "L", "it works while you type"),
    ],
)
def test_a_key_that_will_not_do_is_refused_and_the_rest_are_kept(name, key, problem):
    chosen, problems = checked_keys({name: [key], "app.theme": ["F9"]})
    assert chosen == {"app.theme": ["f9"]}
    assert problem in problems[name]


def test_keys_may_be_swapped_unless_one_side_is_refused():
    assert checked_keys({"job.hold": ["r"], "job.release": ["h"]})[1] == {}
    assert checked_keys({"job.hold": ["r"], "job.release": ["q"]})[0] == {}


def test_a_key_that_was_free_when_it_was_chosen_is_kept_and_the_later_action_moves():
    given = {"pane.slots": ["0"], "app.help": ["F2"]}
    expected = {"pane.slots": ["0"], "app.help": ["f2"], "pane.overview": ["f3"]}
    assert checked_keys(given) == (expected, {})
