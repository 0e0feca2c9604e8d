"""The columns of slots and machines."""

from collections.abc import Callable

from condor_tui.common.styled_text import Line
from scheduler_core.model import Machine, Slot, units

_STATE_LOOKS = {
    "Claimed": ("●", "good"),
    "Matched": ("»", "good"),
    "Unclaimed": ("○", ""),
    "Owner": ("■", "warning"),
    "Preempting": ("‖", "warning"),
    "Drained": ("▽", "warning"),
}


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
