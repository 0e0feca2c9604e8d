"""What a job asks of each GPU that it gets."""

import re

from scheduler_core.classad import Expr
from scheduler_core.classad.references import names_in
from scheduler_core.files.submit.description import Attributes, Description, MaybeStorable, given
from scheduler_core.model.units import MB

#: By the job's attribute: its key, and the device's property that it bounds.
_BOUNDS = {
    "GPUsMinCapability": ("gpus_minimum_capability", "Capability", ">="),
    "GPUsMaxCapability": ("gpus_maximum_capability", "Capability", "<="),
    "GPUsMinMemory": ("gpus_minimum_memory", "GlobalMemoryMb", ">="),
    "GPUsMinRuntime": ("gpus_minimum_runtime", "MaxSupportedVersion", ">="),
}
_VERSION = re.compile(r"([0-9]{1,3})(?:\.([0-9]{1,2}))?")


def _bound(job: Description, attribute: str) -> MaybeStorable:
    keys = (_BOUNDS[attribute][0], attribute.lower())
    if attribute == "GPUsMinMemory":
        return job.size(MB, *keys)
    if attribute == "GPUsMinRuntime" and (version := _VERSION.fullmatch(job.text(*keys))):
        return int(version[1]) * 1000 + int(version[2] or 0) * 10
    return job.expr(*keys)


def gpu_properties(job: Description) -> Attributes:
    own = job.expr("require_gpus", "requiregpus")
    bounds = given(**{attribute: _bound(job, attribute) for attribute in _BOUNDS})
    if not job.text("request_gpus", "requestgpus", "my.requestgpus"):
        for key in ("require_gpus", *(key for key, _, _ in _BOUNDS.values())):
            if job.text(key):
                job.warn((key,), "it has no effect without request_gpus")
        return {}
    # As in condor_submit, require_gpus has the last word on any property that it names.
    clauses = [
        f"{name} {operator} {attribute}"
        for attribute, (_, name, operator) in _BOUNDS.items()
        if attribute in bounds and not (own and name.lower() in names_in(own))
    ]
    if not clauses:
        return bounds | given(RequireGPUs=own)
    return bounds | {"RequireGPUs": Expr(" && ".join([f"({own})", *clauses] if own else clauses))}
