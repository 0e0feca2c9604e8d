"""A machine's GPUs in its slot ads, with a nested ad for each, as a startd gives them."""

from collections.abc import Sequence

from scheduler_core.classad import ClassAd, Expr, Storable
from scheduler_core.files.pool_toml.model import MachineConfig
from scheduler_core.scheduler.step import Host

_DEVICE = "GPUs_GPU"


def gpu_attributes(machine: MachineConfig, host: Host) -> dict[str, Storable]:
    """Each device's ad and, as `GPUs_NAME`, each property that all of them share."""
    devices = [_properties(machine, host, gpu) for gpu in machine.gpus]
    values: dict[str, Storable] = {f"{_DEVICE}{at}": ad for at, ad in enumerate(devices)}
    for name, expr in devices[0].pairs() if devices else ():
        if all(each.get(name) == expr for each in devices):
            values[f"GPUs_{name}"] = expr
    return values


def _properties(machine: MachineConfig, host: Host, gpu: str) -> ClassAd:
    # CUDA takes a device's number, or any beginning of its UUID.
    by_uuid = (ad for ad in host.gpus.values() if ad.string("DeviceUuid").startswith(gpu))
    detected = host.gpus.get(gpu) or next(by_uuid, ClassAd())
    configured = machine.gpu_properties.get(gpu, ClassAd())
    return detected.updated({**dict(configured.pairs()), "Id": gpu})


def assigned_gpus(machine: MachineConfig, gpus: Sequence[str]) -> dict[str, Storable]:
    """What a slot says of these GPUs. A run may hold one that has since left pool.toml."""
    values: dict[str, Storable] = {"AssignedGPUs": ",".join(gpus)} if gpus else {}
    if machine.gpus:
        names = (f"{_DEVICE}{at}" for at, gpu in enumerate(machine.gpus) if gpu in gpus)
        values["AvailableGPUs"] = Expr(f"{{{','.join(names)}}}")
    return values


def gpus_in(slot: ClassAd) -> dict[str, ClassAd]:
    """The properties of each GPU of the slot's machine, by its id."""
    devices = (slot.value(f"{_DEVICE}{at}") for at in range(slot.integer("TotalGPUs")))
    return {each.string("Id"): each for each in devices if isinstance(each, ClassAd)}
