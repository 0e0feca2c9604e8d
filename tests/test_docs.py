"""The manual's console examples give what the manual says."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
