"""Machines, with their partitionable and dynamic slots as a tree."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from condor_tui.columns.jobs_and_slots import has_several_schedds, job_text
from condor_tui.tui.data.job_rows import by_kind
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.common.styled_text import Line, bar, joined, plain
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import (
    Folds,
    Row,
    SortOrder,
    TableColumn,
    TableData,
    sorted_rows,
)
from scheduler_core.classad import BudgetExceeded, ClassAd, Context, holds
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model import Job, JobId, Machine, Slot, Snapshot, units
from scheduler_core.support.cancel import cancellable

BY_NAME = SortOrder("NAME")
_STATE_LOOKS = {
    "Claimed": ("●", "good"),
    "Matched": ("»", "good"),
    "Unclaimed": ("○", ""),
    "Owner": ("■", "warning"),
    "Preempting": ("‖", "warning"),
    "Drained": ("▽", "warning"),
}


class MachineId(NamedTuple):
    name: str


@lru_cache(maxsize=65_536)
def natural(name: str) -> str:
    """A sort key that puts node9 before node10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name.lower())


def slot_state(slot: Slot, _: float = 0) -> Line:
    sign, role = _STATE_LOOKS.get(slot.state, ("?", "muted"))
    if slot.is_instance:
        return _instance_state(slot)
    is_usual = slot.activity == ("Busy" if slot.state == "Claimed" else "Idle")
    return [(f"{sign} {slot.state}" + ("" if is_usual else f"/{slot.activity}"), role)]


def _instance_state(slot: Slot) -> Line:
    state = slot.ad.string("GridJobStatus")
    if "LeaseProblem" in slot.ad:
        return [(f"? silent, was {state}", "bad")]
    if slot.state == "Preempting":
        return [("‖ terminating", "warning")]
    return [("● running", "good")] if state == "running" else [(f"» {state}", "warning")]


def _address(slot: Slot, _: float) -> Line:
    return slot.ad.string("EC2InstanceAddress")


def _running_time(slot: Slot, now: float) -> Line:
    started = slot.ad.integer("JobStart") if slot.is_instance else 0
    return units.duration(max(0, now - started)) if started else ""


def machine_state(machine: Machine, _: float = 0) -> Line:
    busy = sum(slot.is_claimed for slot in machine.slots)
    if machine.slots and machine.slots[0].is_instance:
        return [(f"● {units.pluralize(busy, 'instance')}", "good")]
    if machine.is_safe_to_reboot:
        return [("✓ safe to reboot", "accent")]
    if machine.is_draining:
        return [(f"▽ draining, {busy} left", "warning")]
    if busy or machine.in_use("Cpus"):
        return [(f"● {busy} busy" if busy else "● in use", "good")]
    is_owner = all(slot.state == "Owner" for slot in machine.slots)
    return [("■ owner", "warning")] if is_owner else "○ free"


def share_cell(resource: str) -> Callable[[Machine | Slot, float], Line]:
    def cell(item: Machine | Slot, _: float) -> Line:
        total, used = item.total(resource), item.in_use(resource)
        if not total:
            return ""
        whole = units.readable(resource, total, 0) or f"{total:g}"
        if isinstance(item, Slot) and not item.is_partitionable:
            return whole
        number = float(whole.partition(" ")[0])
        return [(f"{round(used / total * number, 1):g}", ""), (f"/{whole}", "muted")]

    return cell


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


def _columns(silent: Collection[str], *, is_stale: bool, with_schedd: bool) -> list[TableColumn]:
    def state(machine: Machine, _: float = 0) -> Line:
        return [("! silent", "bad")] if machine.name in silent else machine_state(machine)

    names = {
        Machine: lambda machine, _: [(machine.name, "strong")],
        Slot: lambda slot, _: slot.name.partition("@")[0],
    }
    states = by_kind({Machine: state, Slot: slot_state})
    return [
        TableColumn("NAME", by_kind(names), 48, 16, sort_key=lambda machine: natural(machine.name)),
        TableColumn("DATA", lambda *_: [("stale", "bad")] if is_stale else "", is_passing=True),
        TableColumn("STATE", states, sort_key=lambda machine: plain(state(machine))),
        TableColumn("ADDRESS", by_kind({Slot: _address})),
        TableColumn("UP", by_kind({Slot: _running_time}), is_numeric=True),
        TableColumn("CPUS", share_cell("Cpus"), is_numeric=True, sort_key=_share("Cpus")),
        TableColumn("", _bar("Cpus"), expendable=1),
        TableColumn("MEMORY", share_cell("Memory"), is_numeric=True, sort_key=_share("Memory")),
        TableColumn("", _bar("Memory"), expendable=3),
        TableColumn(
            "GPUS", share_cell("GPUs"), is_numeric=True, expendable=4, sort_key=_share("GPUs")
        ),
        TableColumn(
            "DISK", share_cell("Disk"), is_numeric=True, expendable=8, sort_key=_share("Disk")
        ),
        TableColumn("LOAD", _load, is_numeric=True, expendable=6),
        TableColumn(
            "JOB", by_kind({Slot: partial(_work, with_schedd=with_schedd)}), 48, 10, expendable=2
        ),
        TableColumn(
            "HEARD",
            by_kind({Machine: _heard}),
            is_numeric=True,
            expendable=5,
            sort_key=lambda machine: -_last_heard(machine),
        ),
        TableColumn("SYSTEM", by_kind({Machine: _system}), expendable=7),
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


def why_no_slots(pool_state: PoolState) -> str:
    if not pool_state.is_complete:
        return "The slots have not been read yet."
    return "The pool has no slots. Is a startd running, and can it reach the collector?"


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


def slot_of(job: Job, snapshot: Snapshot) -> Slot | None:
    """Where the job runs, or last ran. A dynamic slot that has gone gives way to its parent."""
    name = job.ad.string("RemoteHost") or job.ad.string("LastRemoteHost")
    parent = re.sub(r"^([^@]*)_\d+(?=@|$)", r"\1", name)
    is_there = job.status.is_on_a_slot and name in snapshot.slot_by_name
    return snapshot.slot_by_name.get(name if is_there else parent)


def job_on(slot: Slot, snapshot: Snapshot) -> JobId | None:
    """Reads every job."""
    running = (job for job in cancellable(snapshot.jobs) if job.status.is_on_a_slot)
    return next((job.id for job in running if job.ad.string("RemoteHost") == slot.name), None)
