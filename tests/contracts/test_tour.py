import re

from textual.binding import Binding

from condor_tui.tui.actions.confirm import ConfirmDialog
from condor_tui.tui.main_screen import MainScreen
from condor_tui.tui.pane_registry import TABS
from condor_tui.tui.panes.ad.pane import AdPane
from condor_tui.tui.panes.debugger.expression_box import ExpressionBox
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key_name
from condor_tui.tui.widgets.table import Table
from tests.support.paths import DOCS

TOUR = (DOCS / "tour.md").read_text()


def test_the_tour_names_every_key():
    panes = [*(tab.kind for tab in TABS.values()), AdPane]
    kinds = (MainScreen, *panes, FilterableTable, Table, ExpressionBox, ConfirmDialog)
    ours = {base for kind in kinds for base in kind.__mro__ if "condor_tui" in base.__module__}
    bindings = list(
        Binding.make_bindings(b for base in ours for b in vars(base).get("BINDINGS", ()))
    )
    assert all(binding.id for binding in bindings)
    names = {key_name(binding.key) for binding in bindings if not binding.key.isdigit()}
    assert {name for name in names if f"`{name}`" not in TOUR} == set()


def test_the_tour_shows_exactly_the_pictures_that_there_are():
    shown = set(re.findall(r"\(images/(.+?)\)", TOUR))
    assert shown == {path.name for path in (DOCS / "images").iterdir()}
