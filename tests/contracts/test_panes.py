"""What stops a half-made pane."""

import ast
import pkgutil
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest
from textual.binding import Binding

from condor_tui.tui import panes
from condor_tui.tui.main_screen import MainScreen
from condor_tui.tui.pane_registry import PANES
from condor_tui.tui.panes.pane import Pane
from scheduler_core.model.actions import ACTIONS, TargetKind

FOLDER = Path(panes.__file__).parent
PANE_FOLDERS = {path.parent.name for path in FOLDER.glob("*/__init__.py")}
each_pane = pytest.mark.parametrize("kind", [entry.kind for entry in PANES])


def bindings_of(kind):
    return list(Binding.make_bindings(vars(kind).get("BINDINGS", ())))


def final_subclasses(kind):
    return [leaf for each in kind.__subclasses__() for leaf in final_subclasses(each) or [each]]


def test_every_pane_is_registered_once():
    for module in pkgutil.walk_packages(panes.__path__, f"{panes.__name__}."):
        import_module(module.name)
    assert Counter(entry.kind for entry in PANES) == Counter(final_subclasses(Pane))
    assert len({entry.title.lower() for entry in PANES}) == len(PANES)


def test_the_key_of_a_pane_is_one_key_that_does_nothing_else():
    everywhere = [each.key for each in bindings_of(MainScreen)]
    own = {each.key for entry in PANES for each in bindings_of(entry.kind)}
    for key in filter(None, (entry.key for entry in PANES)):
        assert len(key) == 1 and everywhere.count(key) == 1 and key not in own


@each_pane
def test_a_pane_has_a_short_chain_of_bases_and_inherits_no_key(kind):
    bases = [base for base in kind.__mro__[1:] if base.__module__.startswith("condor_tui")]
    assert bases in ([Pane], [kind.__base__, Pane])
    assert all(issubclass(kind.__base__, base) for base in bases)
    assert not any(map(bindings_of, bases))


@each_pane
def test_each_key_of_a_pane_is_bound_once_and_has_an_action(kind):
    bindings = bindings_of(kind)
    assert len({each.key for each in bindings}) == len(bindings)
    actions = {each.action.partition("(")[0] for each in bindings}
    assert all(hasattr(kind, f"action_{name}") for name in actions if "." not in name)
    assert kind.NEEDS.keys() <= actions


def test_only_its_own_files_under_panes_import_a_pane_folder():
    for path in FOLDER.rglob("*.py"):
        nodes = [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)]
        names = [f"{node.module}.{each.name}" for node in nodes for each in node.names]
        used = {name.split(".")[3] for name in names if name.startswith(f"{panes.__name__}.")}
        assert used & PANE_FOLDERS <= {path.parent.name}, path


def test_a_pane_hides_the_key_of_each_action_on_machines_and_users_from_a_pool_without_it():
    needed = {ability for entry in PANES for ability in entry.kind.NEEDS.values()}
    chosen_in_a_pane = (TargetKind.MACHINE, TargetKind.USER)
    assert {kind.ability for kind in ACTIONS.values() if kind.target in chosen_in_a_pane} <= needed
