import re

from tests.support.paths import ROOT


def test_no_pattern_has_a_possessive_group():
    """Debian 12's Python, 3.11.2, matches these wrongly. An atomic group does the same job."""
    sources = [
        path
        for package in ("condor_tui", "scheduler_core")
        for kind in ("py", "lark")
        for path in (ROOT / package).rglob(f"*.{kind}")
    ]
    assert len(sources) > 100
    assert [path for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []
