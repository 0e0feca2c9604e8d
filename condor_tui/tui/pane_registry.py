"""Every pane, named once. The tabs, keys, help, palette and settings checks come from here."""

from typing import NamedTuple

from textual.binding import Binding

from condor_tui.tui.panes.ad.pane import AdPane
from condor_tui.tui.panes.audit.pane import AuditPane
from condor_tui.tui.panes.daemons.pane import DaemonsPane
from condor_tui.tui.panes.dag.pane import DagPane
from condor_tui.tui.panes.debugger.pane import DebuggerPane
from condor_tui.tui.panes.doctor.pane import DoctorPane
from condor_tui.tui.panes.events.pane import EventsPane
from condor_tui.tui.panes.heat_map.pane import HeatPane
from condor_tui.tui.panes.history.pane import HistoryPane
from condor_tui.tui.panes.holds.pane import HoldsPane
from condor_tui.tui.panes.leases.pane import LeasesPane
from condor_tui.tui.panes.limits.pane import LimitsPane
from condor_tui.tui.panes.log.pane import LogPane
from condor_tui.tui.panes.output.pane import OutputPane
from condor_tui.tui.panes.overview.pane import OverviewPane
from condor_tui.tui.panes.pane import Pane
from condor_tui.tui.panes.queue.pane import QueuePane
from condor_tui.tui.panes.settings.pane import SettingsPane
from condor_tui.tui.panes.slots.pane import SlotsPane
from condor_tui.tui.panes.timeline.pane import TimelinePane
from condor_tui.tui.panes.usage.pane import UsagePane
from condor_tui.tui.panes.users.pane import UsersPane
from condor_tui.tui.widgets.key_bar import key


class PaneEntry(NamedTuple):
    kind: type[Pane]
    #: In lower case, the title is the pane's name in settings.toml, and so must never change.
    title: str
    #: A digit gives the pane a tab. Any other pane is a page, from which Esc leads back.
    key: str = ""
    #: What the help and the palette say about a page's key.
    help: str = ""
    needs_live_pool: bool = False

    @property
    def has_tab(self) -> bool:
        return self.key.isdigit()

    @property
    def binding(self) -> Binding:
        name, action = self.title.lower(), f"show_pane({self.title!r})"
        if self.has_tab:
            return key(self.key, action, f"{self.title} pane", f"pane.{name}")
        return key(self.key, action, f"{name}: {self.help}", f"app.{name}")


#: The tabs stand in this order, and the console opens on the first.
PANES = (
    PaneEntry(OverviewPane, "Overview", "0"),
    PaneEntry(QueuePane, "Queue", "1"),
    PaneEntry(SlotsPane, "Slots", "2"),
    PaneEntry(HoldsPane, "Holds", "3"),
    PaneEntry(DebuggerPane, "Debugger", "4"),
    PaneEntry(LeasesPane, "Leases", "5"),
    PaneEntry(UsersPane, "Users", "6"),
    PaneEntry(DoctorPane, "Doctor", "7"),
    PaneEntry(HistoryPane, "History", "8"),
    PaneEntry(DaemonsPane, "Daemons", "9"),
    PaneEntry(AdPane, "Job or slot"),
    PaneEntry(OutputPane, "Output"),
    PaneEntry(TimelinePane, "Timeline"),
    PaneEntry(LogPane, "Log"),
    PaneEntry(SettingsPane, "Settings"),
    PaneEntry(LimitsPane, "Limits"),
    PaneEntry(UsagePane, "Usage"),
    PaneEntry(EventsPane, "Events"),
    PaneEntry(DagPane, "DAG"),
    PaneEntry(HeatPane, "Map", "M", "a heat map of the machines"),
    PaneEntry(
        AuditPane, "Audit", "A", "the changes that were made, and undo", needs_live_pool=True
    ),
)
TABS = {entry.title: entry for entry in PANES if entry.has_tab}
