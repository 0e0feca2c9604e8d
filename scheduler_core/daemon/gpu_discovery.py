"""The host's GPUs, from nvidia-smi, with their properties named as by condor_gpu_discovery."""

import logging
import re
import shutil
from contextlib import suppress

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.daemon.startd_cron import output_of

_log = logging.getLogger(__name__)
_PROGRAM = "nvidia-smi"
_SECONDS = 60
#: The name comes last, as it may have a comma in it.
_FIELDS = ("index", "uuid", "compute_cap", "memory.total", "driver_version", "name")
_CUDA_VERSION = re.compile(r"CUDA Version *: *(\d+)\.(\d+)")


async def discover_gpus() -> dict[str, ClassAd]:
    """Each GPU's properties, by its number. A failure is logged, and gives none."""
    if shutil.which(_PROGRAM) is None:
        return {}
    query = [_PROGRAM, f"--query-gpu={','.join(_FIELDS)}", "--format=csv,noheader,nounits"]
    try:
        listing = await output_of(query, _SECONDS)
    except ValueError as error:
        _log.warning("%s lists no GPUs: %s", _PROGRAM, error)
        return {}
    shared: dict[str, Storable] = {}
    # Only the summary has the version of CUDA that the driver supports.
    with suppress(ValueError):
        if cuda := _CUDA_VERSION.search(await output_of([_PROGRAM], _SECONDS)):
            shared["DriverVersion"] = float(f"{cuda[1]}.{cuda[2]}")
            shared["MaxSupportedVersion"] = int(cuda[1]) * 1000 + int(cuda[2]) * 10
    rows = (
        re.split(", *", line.strip(), maxsplit=len(_FIELDS) - 1) for line in listing.splitlines()
    )
    gpus = [row for row in rows if len(row) == len(_FIELDS) and row[0].isdecimal()]
    return {index: _properties(*rest).updated(shared) for index, *rest in gpus}


def _properties(uuid: str, capability: str, memory: str, driver: str, name: str) -> ClassAd:
    values: dict[str, Storable] = {"DeviceName": name, "DeviceUuid": uuid, "NvidiaDriver": driver}
    # What a device cannot tell is printed as [N/A].
    with suppress(ValueError):
        values["Capability"] = float(capability)
    with suppress(ValueError):
        values["GlobalMemoryMb"] = int(memory)
    return ClassAd(values)
