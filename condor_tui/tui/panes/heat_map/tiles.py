"""The heat map's tiles: a mark for each machine, by its use or its state."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from condor_tui.columns.formats import name_order
from condor_tui.columns.slots import machine_state, share_cell
from condor_tui.common.styled_text import Line, joined, plain
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model import Machine, Slot, Snapshot
from scheduler_core.support.cancel import cancellable


class Measure(StrEnum):
    CORES = "cores"
    MEMORY = "memory"
    STATE = "state"


class Mark(NamedTuple):
    sign: str
    meaning: str
    role: str
    #: How strongly the tile is coloured, from 0 to 1.
    heat: float


_SILENT = Mark("!", "silent", "bad", 1)
_DRAINING = Mark("▽", "draining", "warning", 1)
_DRAINED = Mark("✓", "drained", "warning", 0.35)
_OWNER = Mark("■", "owner", "warning", 0.35)
_FREE = Mark("○", "free", "good", 0.3)
_BUSY = Mark("●", "busy", "accent", 0.8)
_UNUSED = Mark("·", "unused", "accent", 0.08)
_FULL = Mark("#", "full", "accent", 1)
_TENTHS = [Mark(str(n), "tenths", "accent", 0.12 + 0.08 * n) for n in range(1, 10)]
#: All marks, the most urgent first.
_MARKS = [_SILENT, _DRAINING, _DRAINED, _OWNER, _FULL, *_TENTHS[::-1], _BUSY, _FREE, _UNUSED]
_RESOURCES = {Measure.CORES: "Cpus", Measure.MEMORY: "Memory"}


class Tile(NamedTuple):
    machine: Machine
    mark: Mark


@dataclass(frozen=True)
class HeatMapData:
    tiles: Sequence[Tile] = ()
    #: The marks, each with its count of machines. The tenths are counted together.
    legend: Sequence[tuple[Sequence[Mark], int]] = ()
    #: The machines' names, without the domain if they all have the same.
    labels: Sequence[str] = ()
    measure: Measure = Measure.CORES

    def figure(self, index: int) -> str:
        machine, mark = self.tiles[index]
        if self.measure is Measure.STATE or mark in (_SILENT, _DRAINED):
            return mark.meaning
        return plain(share_cell(_RESOURCES[self.measure])(machine, 0))


def _mark(machine: Machine, measure: Measure) -> Mark:
    if machine.is_draining:
        return _DRAINED if machine.is_safe_to_reboot else _DRAINING
    used = machine.in_use(_RESOURCES.get(measure, "Cpus"))
    if not used and all(slot.state == "Owner" for slot in machine.slots):
        return _OWNER
    if measure is Measure.STATE:
        return _BUSY if used else _FREE
    share = used / (machine.total(_RESOURCES[measure]) or 1)
    if not 0 < share < 1:
        return _FULL if share >= 1 else _UNUSED
    return _TENTHS[min(9, max(1, round(share * 10))) - 1]


class HeatMapBuilder:
    """Keeps the map for as long as the slots stay the same."""

    def __init__(self) -> None:
        self._slots: Sequence[Slot] | None = None
        self._choices: object = None
        self._heat = HeatMapData()

    def make(self, snapshot: Snapshot, measure: Measure, *, by_name: bool) -> HeatMapData:
        silent = set(Liveness(snapshot).silent)
        choices = (measure, by_name, silent, snapshot.stopped_machines)
        if snapshot.slots is not self._slots or choices != self._choices:
            self._heat = _heat(snapshot.machines, silent, measure, by_name=by_name)
            self._slots, self._choices = snapshot.slots, choices
        return self._heat


def _heat(
    machines: Sequence[Machine], silent: Collection[str], measure: Measure, *, by_name: bool
) -> HeatMapData:
    in_order = cancellable(sorted(machines, key=lambda machine: name_order(machine.name)), 20)
    tiles = [Tile(m, _SILENT if m.name in silent else _mark(m, measure)) for m in in_order]
    if not by_name:
        tiles.sort(key=lambda tile: _MARKS.index(tile.mark))
    counts = Counter(tile.mark for tile in tiles)
    usual = [[_FREE], [_BUSY]] if measure is Measure.STATE else [[_UNUSED], _TENTHS, [_FULL]]
    unusual = [[mark] for mark in (_OWNER, _DRAINED, _DRAINING, _SILENT) if counts[mark]]
    legend = [(marks, sum(counts[mark] for mark in marks)) for marks in (*usual, *unusual)]
    names = [tile.machine.name for tile in tiles]
    has_one_domain = len({name.partition(".")[2] for name in names}) == 1
    labels = [name.partition(".")[0] for name in names] if has_one_domain else names
    return HeatMapData(tiles, legend, labels, measure)


def tile_line(tile: Tile) -> Line:
    machine = tile.machine
    state = [("! silent", "bad")] if tile.mark is _SILENT else machine_state(machine)
    amounts = [
        joined([[(word, "muted")], share_cell(resource)(machine, 0)], " ")
        for word, resource in (("cores", "Cpus"), ("memory", "Memory"), ("GPUs", "GPUs"))
        if machine.total(resource)
    ]
    return joined([[(machine.name, "key")], state, *amounts])
