"""The manual's examples do what the manual says."""

import re
import shlex

import pytest

from condor_tui.settings.file import load_settings
from scheduler_core.files.pool_toml.file import parse_pool_config
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"^\$ condor-tui ((?:--snapshot tests/|eval ).*)\n((?:(?!\$ |```).*\n)*)", re.M
)


@pytest.mark.parametrize(
    ("command", "shown"), [found for page in PAGES for found in EXAMPLE.findall(page.read_text())]
)
def test_an_example_prints_what_is_shown(cli, monkeypatch, command, shown):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("COLUMNS", "100")
    ran = cli(*shlex.split(command))
    assert shown.strip() in (ran.out.strip(), (ran.err + ran.out).strip())


def blocks(language, pages):
    block = re.compile(rf"```{language}\n(.*?)```", re.S)
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in pages
        for number, text in enumerate(block.findall(page.read_text()))
    ]


@pytest.mark.parametrize("code", blocks("python", PAGES))
def test_a_program_prints_what_its_comments_say(capsys, monkeypatch, tmp_path, code):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    (tmp_path / "slots.ads").symlink_to(ROOT / "tests/data/snapshots/mixed/slots.ads")
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^ *print.*# (.*)", code, re.M)


@pytest.mark.parametrize(
    "text", blocks("toml", [ROOT / "docs" / f"{name}.md" for name in ("daemon", "ec2", "hand-off")])
)
def test_a_pool_toml_is_valid_and_has_an_effect(text):
    assert parse_pool_config(text) != parse_pool_config("")


@pytest.mark.parametrize("text", blocks("toml", [ROOT / "docs/profiles.md"]))
def test_a_settings_file_is_valid_and_has_an_effect(monkeypatch, tmp_path, text):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    empty = load_settings()
    (tmp_path / "condor-tui").mkdir()
    (tmp_path / "condor-tui/settings.toml").write_text(text)
    assert load_settings() != empty


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_paths_on_a_page_exist(page):
    paths = re.findall(r"`((?:condor_tui|scheduler_core|tests|tools)/[\w./-]*)", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []
