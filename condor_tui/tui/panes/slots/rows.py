"""Machines, with their partitionable and dynamic slots as a tree."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from condor_tui.columns.column import with_stale_column
from condor_tui.columns.formats import name_order
from condor_tui.columns.slots import has_several_schedds, job_text, machine_columns
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.pool_state import MachineId, PoolState, why_no_slots
from condor_tui.tui.data.table.export import items_of
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest
from scheduler_core.classad import BudgetExceeded, Context, holds
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model import Machine, Slot, units
from scheduler_core.model.identity import are_same
from scheduler_core.support.cancel import cancellable

BY_NAME = SortOrder("NAME")


def _machine_row(machine: Machine) -> Row[Machine]:
    rows = {slot.name: Row(slot.name, slot) for slot in machine.slots}
    outermost = [*rows.values()] if len(rows) == 1 else []
    for name in () if outermost else sorted(rows, key=name_order):
        parent = rows.get(rows[name].item.parent_name or "")
        if parent and not parent.item.is_dynamic:
            parent.children = [*parent.children, rows[name]]
        else:
            outermost.append(rows[name])
    return Row(MachineId(machine.name), machine, outermost, [MachineId(machine.name)])


def _pruned(rows: Sequence[Row[Any]], kept: Collection[Hashable]) -> list[Row[Any]]:
    """The rows that are kept, and those that lead to them."""
    result = []
    for row in rows:
        children = _pruned(row.children, kept) if row.children else ()
        if children or row.id in kept:
            is_whole = are_same(children, row.children)
            result.append(row if is_whole else Row(row.id, row.item, children, row.members))
    return result


def _search_text(slot: Slot) -> str:
    attributes = ("State", "Activity", "RemoteUser", "OpSysAndVer", "EC2InstanceAddress")
    words = [slot.name, job_text(slot, with_schedd=True), *map(slot.ad.string, attributes)]
    return " ".join(words).lower()


class SlotTables:
    def __init__(self) -> None:
        self._slots: Sequence[Slot] = ()
        self._rows: list[Row[Machine]] = []
        #: Each machine's row, and its slots' texts for a filter, are kept while it stays the same.
        self._made: dict[str, tuple[Row[Machine], dict[str, str]]] = {}
        self._sorted: list[Row[Any]] = []
        self._sorted_from: Sequence[object] = ()
        self._order = BY_NAME
        self._with_schedd = False
        self._sources: list[object] = []
        self._silent: Collection[str] = ()

    def make(self, pool_state: PoolState, request: TableRequest) -> TableData:
        wanted, folds, order = request
        snapshot = pool_state.snapshot
        if snapshot.slots is not self._slots or len(snapshot.machines) != len(self._rows):
            machines = cancellable(snapshot.machines, 200)
            self._made = {machine.name: self._made_of(machine) for machine in machines}
            self._rows = [row for row, _ in self._made.values()]
            self._with_schedd = has_several_schedds(snapshot)
            self._slots = snapshot.slots
        if not are_same(pool_state.slot_sources, self._sources):
            self._silent, self._sources = Liveness(snapshot).silent, pool_state.slot_sources
        tree = machine_columns(self._silent, with_schedd=self._with_schedd)
        is_stale = pool_state.has_stale_slots
        columns = with_stale_column(tree, lambda _: is_stale)
        if not (are_same(self._sorted_from, (self._rows, self._silent)) and order == self._order):
            self._sorted, self._order = order.sorted(self._rows, columns), order
            self._sorted_from = (self._rows, self._silent)
        roots = self._sorted
        slots = units.pluralize(len(self._slots), "slot")
        caption: Line = joined([slots, units.pluralize(len(roots), "machine")])
        empty = why_no_slots(pool_state)
        if wanted:
            kept = self._passing(wanted, snapshot.context)
            roots = _pruned(roots, kept)
            caption = f"{len(kept):,} of {slots}"
            empty = "No slot passes the filter. Esc clears it."
        return TableData(columns, roots, folds, order, empty, caption, exported=items_of(Slot))

    def _made_of(self, machine: Machine) -> tuple[Row[Machine], dict[str, str]]:
        made = self._made.get(machine.name)
        return made if made and made[0].item is machine else (_machine_row(machine), {})

    def _text_of(self, slot: Slot) -> str:
        texts = self._made[slot.startd][1]
        return texts.get(slot.name) or texts.setdefault(slot.name, _search_text(slot))

    def _passing(self, wanted: Filter, context: Context) -> set[str]:
        slots = wanted.keep(self._slots, self._text_of)
        if (test := wanted.constraint) is None:
            return {slot.name for slot in slots}
        try:
            return {s.name for s in cancellable(slots, 20) if holds(test, s.ad, None, context)}
        except BudgetExceeded as error:
            raise ValueError(f"the constraint was stopped: {error}") from None
