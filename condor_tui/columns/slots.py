"""The columns of slots and machines."""

from collections.abc import Collection
from functools import partial

from condor_tui.columns import column
from condor_tui.columns.column import (
    Cell,
    Column,
    ExactValue,
    Field,
    TimeField,
    ad_number,
    by_kind,
    member,
)
from condor_tui.columns.formats import amount, name_order, since
from condor_tui.common.styled_text import Line, bar, plain
from scheduler_core.classad import ClassAd
from scheduler_core.classad.bulk_lookup import strings_across
from scheduler_core.model import Machine, Slot, Snapshot, units

_SIGNS = {
    "Claimed": ("●", "good"),
    "Matched": ("»", "good"),
    "Unclaimed": ("○", ""),
    "Owner": ("■", "warning"),
    "Preempting": ("‖", "warning"),
    "Drained": ("▽", "warning"),
}


def slot_state(slot: Slot, _: float = 0) -> Line:
    if slot.is_instance:
        state = slot.ad.string("GridJobStatus")
        if "LeaseProblem" in slot.ad:
            return [(f"? silent, was {state}", "bad")]
        if slot.state == "Preempting":
            return [("‖ terminating", "warning")]
        return [("● running", "good")] if state == "running" else [(f"» {state}", "warning")]
    sign, role = _SIGNS.get(slot.state, ("?", "muted"))
    is_usual = slot.activity == ("Busy" if slot.state == "Claimed" else "Idle")
    return [(f"{sign} {slot.state}" + ("" if is_usual else f"/{slot.activity}"), role)]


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


def share_cell(resource: str) -> Cell[Machine | Slot]:
    def cell(item: Machine | Slot, _: float) -> Line:
        total, used = item.total(resource), item.in_use(resource)
        if not total:
            return ""
        whole = amount(resource, total)
        if isinstance(item, Slot) and not item.is_partitionable:
            return whole
        number = float(whole.partition(" ")[0])
        return [(f"{round(used / total * number, 1):g}", ""), (f"/{whole}", "muted")]

    return cell


def _use_in_words(resource: str, slot: Slot, _: float) -> str:
    total = slot.total(resource)
    if (resource == "GPUs" and not total) or slot.is_instance:
        return ""
    if slot.is_partitionable:
        return f"{amount(resource, slot.in_use(resource))}/{amount(resource, total)} used"
    return amount(resource, total)


def _resource_column(resource: str, fields: dict[str, Field], expendable: int = 0) -> Column:
    return Column(
        resource.upper(),
        share_cell(resource),
        cli_cell=partial(_use_in_words, resource),
        is_numeric=True,
        expendable=expendable,
        sort_key=lambda machine: machine.in_use(resource) / (machine.total(resource) or 1),
        fields=fields,
    )


def _bar_column(resource: str, expendable: int) -> Column:
    def cell(machine: Machine, _: float) -> Line:
        total = machine.total(resource)
        return bar(machine.in_use(resource), total, 6) if total else ""

    return Column("", by_kind({Machine: cell}), expendable=expendable)


def _last_heard(machine: Machine) -> int:
    return max((slot.ad.integer("LastHeardFrom") for slot in machine.slots), default=0)


def _first_ad(machine: Machine) -> ClassAd:
    """A drained machine may have no slots left."""
    return machine.slots[0].ad if machine.slots else ClassAd()


def _load(item: Machine | Slot, _: float) -> Line:
    if isinstance(item, Machine):
        load = _first_ad(item).number("TotalLoadAvg")
    else:
        load = item.ad.number("LoadAvg") if item.is_claimed else None
    return "" if load is None else f"{load:.2f}"


def _instance(slot: Slot, now: float) -> str:
    if not slot.is_instance:
        return ""
    state, address = map(slot.ad.string, ("GridJobStatus", "EC2InstanceAddress"))
    return ", ".join(filter(None, (state, address, since(_up_since(slot), now))))


def _up_since(slot: Slot, _: float = 0) -> float | None:
    return slot.ad.number("JobStart") if slot.is_instance else None


def _slot_type(slot: Slot, _: float) -> str:
    return "partitionable" if slot.is_partitionable else "dynamic" if slot.is_dynamic else "static"


def _os_name(ad: ClassAd) -> str:
    return ad.string("OpSysAndVer") or ad.string("OpSys")


def _system(machine: Machine, _: float) -> Line:
    ad = _first_ad(machine)
    return [(f"{_os_name(ad)} {ad.string('Arch')}".strip(), "muted")]


def _schedd_of(global_job_id: str) -> str:
    return global_job_id.partition("#")[0]


def has_several_schedds(snapshot: Snapshot) -> bool:
    """Slots may also run the jobs of schedds that the source does not cover."""
    ads = [slot.ad for slot in snapshot.slots] + [job.ad for job in snapshot.jobs[:1]]
    names = set(map(_schedd_of, strings_across(ads, "GlobalJobId"))) - {""}
    is_labelled = any(job.id.schedd for job in snapshot.jobs[:1])
    return len(names) > 1 or len(snapshot.schedds) > 1 or is_labelled


def job_text(slot: Slot, *, with_schedd: bool) -> str:
    number = slot.ad.string("JobId")
    schedd = _schedd_of(slot.ad.string("GlobalJobId")) if with_schedd and number else ""
    return f"{schedd}#{number}" if schedd else number


def _job_column(with_schedd: bool) -> Column:
    def cell(slot: Slot, _: float) -> Line:
        job, user = job_text(slot, with_schedd=with_schedd), slot.ad.string("RemoteUser")
        return [(job, ""), (f" {user.partition('@')[0]}", "muted")] if slot.is_claimed else ""

    return Column(
        "JOB",
        by_kind({Slot: cell}),
        widest=48,
        narrowest=10,
        cli_cell=lambda slot, _: job_text(slot, with_schedd=with_schedd),
        expendable=2,
        fields={
            "job": column.ad_string("JobId"),
            "global_job_id": column.ad_string("GlobalJobId"),
            "user": column.ad_string("RemoteUser"),
        },
    )


def _state_column(silent: Collection[str]) -> Column:
    def state(machine: Machine, _: float = 0) -> Line:
        return [("! silent", "bad")] if machine.name in silent else machine_state(machine)

    return Column(
        "STATE",
        by_kind({Machine: state, Slot: slot_state}),
        cli_cell=member("state"),
        has_sign=True,
        sort_key=lambda machine: plain(state(machine)),
        fields=column.members("state", "activity", "is_draining"),
    )


def _name(item: Machine | Slot, _: float) -> Line:
    return [(item.name, "strong")] if isinstance(item, Machine) else item.name.partition("@")[0]


_NAME = Column(
    "NAME",
    _name,
    widest=48,
    narrowest=16,
    sort_key=lambda machine: name_order(machine.name),
    fields={"slot": member("name"), "machine": member("machine"), "type": _slot_type},
)
_address = column.ad_string("EC2InstanceAddress")
_ADDRESS = Column("ADDRESS", by_kind({Slot: _address}), fields={"address": _address})
_UP = Column(
    "UP",
    by_kind({Slot: lambda slot, now: since(_up_since(slot), now)}),
    is_numeric=True,
    fields={"up_since": TimeField(_up_since)},
)
_CPUS = _resource_column("Cpus", {"cpus": ad_number("Cpus")})
_MEMORY = _resource_column("Memory", {"memory_mb": ad_number("Memory")})
_GPUS = _resource_column("GPUs", {"gpus": lambda slot, _: slot.ad.number("GPUs") or 0}, 4)
_HEARD: Column = Column(
    "HEARD",
    by_kind({Machine: lambda machine, now: [(since(_last_heard(machine), now), "muted")]}),
    cli_cell=lambda slot, now: since(slot.ad.number("LastHeardFrom"), now),
    is_numeric=True,
    expendable=5,
    sort_key=lambda machine: -_last_heard(machine),
    fields={"last_heard": TimeField(ad_number("LastHeardFrom"))},
)
_SYSTEM = Column(
    "SYSTEM",
    by_kind({Machine: _system}),
    expendable=7,
    fields={"system": lambda slot, _: _os_name(slot.ad), "arch": column.ad_string("Arch")},
)


def _note_field(name: str) -> Field:
    def field(slot: Slot, _: float) -> ExactValue:
        note = Machine(slot.startd, (slot,)).drain_note
        return getattr(note, name) or None if note else None

    return field


_DRAIN = Column(
    "DRAIN",
    by_kind({Machine: Machine.why_draining}),
    widest=80,
    narrowest=20,
    is_transient=True,
    fields={
        "drain_reason": _note_field("reason"),
        "drained_by": _note_field("who"),
        "drain_since": TimeField(_note_field("since")),
    },
)


def slot_columns(snapshot: Snapshot) -> list[Column[Slot]]:
    """The command line's table, which has a line for each slot."""
    return [
        Column("SLOT", member("name")),
        _state_column(()),
        Column("ACTIVITY", member("activity")),
        Column("INSTANCE", _instance),
        _CPUS,
        _MEMORY,
        _GPUS,
        _job_column(has_several_schedds(snapshot)),
        Column("USER", column.ad_string("RemoteUser")),
        _HEARD,
    ]


def machine_columns(silent: Collection[str], *, with_schedd: bool) -> list[Column]:
    """The Slots pane's tree. Sort keys are given machines, and fields are given slots."""
    return [
        _NAME,
        _state_column(silent),
        _DRAIN,
        _ADDRESS,
        _UP,
        _CPUS,
        _bar_column("Cpus", expendable=1),
        _MEMORY,
        _bar_column("Memory", expendable=3),
        _GPUS,
        _resource_column("Disk", {"disk_kb": ad_number("Disk")}, expendable=8),
        Column("LOAD", _load, is_numeric=True, expendable=6, fields={"load": ad_number("LoadAvg")}),
        _job_column(with_schedd),
        _HEARD,
        _SYSTEM,
    ]
