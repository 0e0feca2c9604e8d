"""Machines, with their partitionable and dynamic slots as a tree."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any

from condor_tui.columns.column import Column, by_kind
from condor_tui.columns.jobs_and_slots import has_several_schedds, job_text
from condor_tui.columns.slots import machine_state, share_cell, slot_state
from condor_tui.common.styled_text import Line, bar, joined, plain
from condor_tui.tui.data.pool_state import PoolState, why_no_slots
from condor_tui.tui.data.subjects import MachineId, natural
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, SortOrder, TableData, sorted_rows
from scheduler_core.classad import BudgetExceeded, ClassAd, Context, holds
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model import Machine, Slot, units
from scheduler_core.support.cancel import cancellable

BY_NAME = SortOrder("NAME")


def _address(slot: Slot, _: float) -> Line:
    return slot.ad.string("EC2InstanceAddress")


def _running_time(slot: Slot, now: float) -> Line:
    started = slot.ad.integer("JobStart") if slot.is_instance else 0
    return units.duration(max(0, now - started)) if started else ""


def _bar(resource: str) -> Callable[[Any, float], Line]:
    def cell(machine: Machine, _: float) -> Line:
        total = machine.total(resource)
        return bar(machine.in_use(resource), total, 6) if total else ""

    return by_kind({Machine: cell})


def _share(resource: str) -> Callable[[Machine], float]:
    return lambda machine: machine.in_use(resource) / (machine.total(resource) or 1)


def _last_heard(machine: Machine) -> int:
    return max((slot.ad.integer("LastHeardFrom") for slot in machine.slots), default=0)


def _heard(machine: Machine, now: float) -> Line:
    heard = _last_heard(machine)
    return [(units.duration(max(0, now - heard)), "muted")] if heard else ""


def _work(slot: Slot, _: float, *, with_schedd: bool) -> Line:
    user = slot.ad.string("RemoteUser").partition("@")[0]
    return (
        [(job_text(slot, with_schedd=with_schedd), ""), (f" {user}", "muted")]
        if slot.is_claimed
        else ""
    )


def _first_ad(machine: Machine) -> ClassAd:
    """A drained machine may have no slots left."""
    return machine.slots[0].ad if machine.slots else ClassAd()


def _load(item: Machine | Slot, _: float) -> Line:
    if isinstance(item, Machine):
        load = _first_ad(item).number("TotalLoadAvg")
    else:
        load = item.ad.number("LoadAvg") if item.is_claimed else None
    return "" if load is None else f"{load:.2f}"


def _system(machine: Machine, _: float) -> Line:
    ad = _first_ad(machine)
    return [
        (f"{ad.string('OpSysAndVer') or ad.string('OpSys')} {ad.string('Arch')}".strip(), "muted")
    ]


def _columns(silent: Collection[str], *, is_stale: bool, with_schedd: bool) -> list[Column]:
    def state(machine: Machine, _: float = 0) -> Line:
        return [("! silent", "bad")] if machine.name in silent else machine_state(machine)

    names = {
        Machine: lambda machine, _: [(machine.name, "strong")],
        Slot: lambda slot, _: slot.name.partition("@")[0],
    }
    states = by_kind({Machine: state, Slot: slot_state})
    return [
        Column("NAME", by_kind(names), 48, 16, sort_key=lambda machine: natural(machine.name)),
        Column("DATA", lambda *_: [("stale", "bad")] if is_stale else "", is_passing=True),
        Column("STATE", states, sort_key=lambda machine: plain(state(machine))),
        Column("ADDRESS", by_kind({Slot: _address})),
        Column("UP", by_kind({Slot: _running_time}), is_numeric=True),
        Column("CPUS", share_cell("Cpus"), is_numeric=True, sort_key=_share("Cpus")),
        Column("", _bar("Cpus"), expendable=1),
        Column("MEMORY", share_cell("Memory"), is_numeric=True, sort_key=_share("Memory")),
        Column("", _bar("Memory"), expendable=3),
        Column("GPUS", share_cell("GPUs"), is_numeric=True, expendable=4, sort_key=_share("GPUs")),
        Column("DISK", share_cell("Disk"), is_numeric=True, expendable=8, sort_key=_share("Disk")),
        Column("LOAD", _load, is_numeric=True, expendable=6),
        Column(
            "JOB", by_kind({Slot: partial(_work, with_schedd=with_schedd)}), 48, 10, expendable=2
        ),
        Column(
            "HEARD",
            by_kind({Machine: _heard}),
            is_numeric=True,
            expendable=5,
            sort_key=lambda machine: -_last_heard(machine),
        ),
        Column("SYSTEM", by_kind({Machine: _system}), expendable=7),
    ]


def _machine_row(machine: Machine) -> Row[Machine]:
    rows = {slot.name: Row(slot.name, slot) for slot in machine.slots}
    outermost = []
    for name in sorted(rows, key=natural):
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
            result.append(Row(row.id, row.item, children, row.members))
    return result


def slot_text(slot: Slot) -> str:
    words = ("State", "Activity", "RemoteUser", "OpSysAndVer", "EC2InstanceAddress")
    return " ".join(
        [slot.name, job_text(slot, with_schedd=True), *map(slot.ad.string, words)]
    ).lower()


class SlotTables:
    def __init__(self) -> None:
        self._slots: Sequence[Slot] = ()
        self._rows: list[Row[Machine]] = []
        self._texts: dict[str, str] = {}
        self._with_schedd = False

    def make(
        self, pool_state: PoolState, order: SortOrder, wanted: Filter, folds: Folds
    ) -> TableData:
        snapshot = pool_state.snapshot
        if snapshot.slots is not self._slots or len(snapshot.machines) != len(self._rows):
            self._rows = [_machine_row(machine) for machine in cancellable(snapshot.machines, 200)]
            self._texts = {slot.name: slot_text(slot) for slot in cancellable(snapshot.slots)}
            self._with_schedd = has_several_schedds(snapshot)
            self._slots = snapshot.slots
        shown_columns = _columns(
            Liveness(snapshot).silent,
            is_stale=pool_state.has_stale_slots,
            with_schedd=self._with_schedd,
        )
        roots = sorted_rows(self._rows, shown_columns, order)
        slots = units.pluralize(len(self._slots), "slot")
        caption: Line = joined([slots, units.pluralize(len(roots), "machine")])
        empty = why_no_slots(pool_state)
        if wanted:
            kept = self._passing(wanted, snapshot.context)
            roots = _pruned(roots, kept)
            caption = f"{len(kept):,} of {slots}"
            empty = "No slot passes the filter. Esc clears it."
        return TableData(shown_columns, roots, folds, order, empty, caption)

    def _passing(self, wanted: Filter, context: Context) -> set[str]:
        slots = wanted.keep(self._slots, lambda slot: self._texts[slot.name])
        if (test := wanted.constraint) is None:
            return {slot.name for slot in slots}
        try:
            return {
                slot.name for slot in cancellable(slots, 20) if holds(test, slot.ad, None, context)
            }
        except BudgetExceeded as error:
            raise ValueError(f"the constraint was stopped: {error}") from None
