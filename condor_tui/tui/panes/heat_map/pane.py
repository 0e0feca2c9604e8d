"""The heat map of the pool's machines."""

from functools import partial

from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.pool_state import PoolState, Subject, why_no_slots
from condor_tui.tui.panes.heat_map.tiles import HeatMapBuilder, HeatMapData, Measure, tile_line
from condor_tui.tui.panes.heat_map.widget import HeatMap
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.model import units
from scheduler_core.model.identity import are_same


class HeatPane(Pane):
    BINDINGS = key_list(
        key("enter", "open", "go to the machine's slots", "map.open", bar="its slots"),
        key("tab", "measure", "by cores, memory or state", "map.measure", bar="cores/memory/state"),
        key("s", "sort", "sort by name, or the most pressing first", "map.sort", bar="sort"),
    )
    FOCUS_CHAINS = ((HeatMap,),)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.map = self.first_focus = HeatMap()
        self._measure, self._by_name = Measure.CORES, True
        self._builder = HeatMapBuilder()
        self._sources: list[object] = []
        self._build_task = LatestTask(self)
        self.heading: PlainText = PlainText(classes="heading")
        self.detail: PlainText = PlainText(classes="detail")

    @property
    def caption(self) -> Line:
        return units.pluralize(len(self.map.heat.tiles), "machine")

    @property
    def subject(self) -> Subject | None:
        """The machine's first slot."""
        slots = self.map.tile.machine.slots if self.map.tile else ()
        return min((slot.name for slot in slots), default=None)

    def forget_answers(self) -> None:
        self._sources = []
        if not self.display:
            self.map.empty = "Reading…"
            self.map.show(HeatMapData())

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        sources = [*pool_state.slot_sources, pool_state.has_stale_slots, pool_state.is_complete]
        if not are_same(sources, self._sources):
            self._sources = sources
            self._rebuild(supersede=False)

    def _rebuild(self, *, supersede: bool = True) -> None:
        if (pool_state := self.pool_state) is None:
            return
        measure, by_name = self._measure, self._by_name

        def show(heat: HeatMapData) -> None:
            tabs = [[(f"[{m}]", "key") if m is measure else (f" {m} ", "muted")] for m in Measure]
            order = [("by name" if by_name else "the most pressing first", "muted")]
            stale = [("stale", "bad")] if pool_state.has_stale_slots else ""
            self.heading.show([joined(["Machines", joined(tabs, ""), order, stale], "  ")])
            if heat is not self.map.heat or not heat.tiles:
                self.map.empty = why_no_slots(pool_state)
                self.map.show(heat)
                self.post_message(self.Changed())

        make = partial(self._builder.make, pool_state.snapshot, measure, by_name=by_name)
        self._build_task.run(make, show, supersede=supersede)

    def follow_subject(self) -> None:
        self.detail.show_or_hide([tile_line(self.map.tile)] if self.map.tile else [])

    def on_double_clicked(self) -> None:
        self.action_open()

    def text_to_copy(self) -> str:
        return self.map.tile.machine.name if self.map.tile else ""

    def action_open(self) -> None:
        if isinstance(self.subject, str):
            self.navigator.show_slot(self.subject)
        elif self.map.tile:
            self.warn(f"{self.map.tile.machine.name} is switched off, and has no slots.")

    def action_measure(self) -> None:
        measures = list(Measure)
        self._measure = measures[(measures.index(self._measure) + 1) % len(measures)]
        self._rebuild()

    def action_sort(self) -> None:
        self._by_name = not self._by_name
        self._rebuild()
