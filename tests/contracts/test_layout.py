"""The rules of CONTRIBUTING.md on where code goes and what it is called."""

import ast
import re
from collections import Counter, defaultdict

from tests.support.paths import DOCS, ROOT

PACKAGES = [ROOT / "condor_tui", ROOT / "scheduler_core"]
MODULES = [path for package in PACKAGES for path in package.rglob("*.py")]
FOLDERS = {path.parent for path in MODULES}


def test_no_folder_has_more_than_15_modules():
    sizes = Counter(path.parent for path in MODULES if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}


def test_a_class_name_is_defined_once():
    homes = defaultdict(list)
    for path in MODULES:
        for name in re.findall(r"^ *class (\w+)[(:]", path.read_text(), re.M):
            homes[name].append(path.relative_to(ROOT))
    assert "Snapshot" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_each_folder_says_what_it_is_for():
    docstrings = {
        folder: ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
        for folder in FOLDERS
    }
    assert [folder for folder, docstring in docstrings.items() if not docstring] == []


def test_the_unit_tests_mirror_the_source():
    unit = ROOT / "tests" / "unit"
    mirrors = {
        folder.relative_to(each)
        for each in PACKAGES
        for folder in FOLDERS
        if folder.is_relative_to(each)
    }
    tested = {path.parent.relative_to(unit) for path in unit.rglob("test_*.py")}
    assert tested
    assert tested <= mirrors


def test_the_diagram_names_each_folder_of_the_top_two_levels_and_no_other():
    diagram = (DOCS / "architecture.md").read_text().split("```")[1]
    paths = [folder.relative_to(ROOT).parts for folder in FOLDERS]
    folders = {parts[-1] for parts in paths if len(parts) in (2, 3)}
    assert set(re.findall(r"(\w+)/", diagram)) == folders


def test_no_bounded_cache_escapes_the_consoles_clearing():
    users = {path.name for path in MODULES if "lru_cache" in path.read_text()}
    # A reader's cache goes with the reader, at the end of one file.
    assert users == {"caching.py", "layout_cache.py"}
