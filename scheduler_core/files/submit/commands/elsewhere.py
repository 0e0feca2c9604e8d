"""What condor_submit demands of the jobs that the embedded scheduler does not run."""

from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.submit.commands.executable import (
    GRID_RESOURCE,
    UNIVERSE,
    grid_type,
    universe_name,
)
from scheduler_core.files.submit.description import Attributes, Description, SubmitStep

_NODES = ("machine_count", "node_count", "nodecount", "my.maxhosts")
#: The keys of which a universe needs one.
_NEEDED = {
    "parallel": _NODES,
    "java": ("arguments", "args"),
    "grid": (*GRID_RESOURCE, "my.gridresource"),
}
_GRID_TYPES = ("arc", "azure", "batch", "condor", "ec2", "gce")
_BATCH_SYSTEMS = ("blah", "lsf", "naregi", "nqs", "pbs", "sge")


def _universe(job: Description) -> Attributes:
    name = universe_name(job)
    if (needed := _NEEDED.get(name)) and set(needed).isdisjoint(job.given_keys()):
        raise job.error(UNIVERSE, f"a {name} job needs {needed[0]}")
    kind = grid_type(job)
    if kind and kind not in (*_GRID_TYPES, *_BATCH_SYSTEMS):
        raise job.error(GRID_RESOURCE, f"{excerpt(kind)} is not one of {', '.join(_GRID_TYPES)}")
    return {}


def _notification(job: Description) -> Attributes:
    job.choice(("NEVER", "ALWAYS", "COMPLETE", "START", "ERROR"), "notification")
    return {}


CHECKS: list[SubmitStep] = [_universe, _notification]
