"""Handing a job to a real schedd: by which route, and what of its ad goes with it."""

import re
from os.path import normpath
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig, RouteConfig
from scheduler_core.files.submit.arguments import file_list, remap_table, transfer_plugins
from scheduler_core.policy.deferral import CRON_ATTRIBUTES
from scheduler_core.policy.protected_attributes import RESERVED

#: The first word of such a job's GridResource.
HAND_OFF = "condor"
#: In our ad: the route whose `when` chose the job.
ROUTE = "HandOffRoute"
#: In the remote job's ad: which run it is, of which of our pools, and who may remove it.
RUN_TAG, POOL_TAG, UID_TAG = "CondorTuiRun", "CondorTuiPool", "CondorTuiUid"

_OURS = """
    jobuniverse gridresource jobprio leavejobinqueue jobleaseduration jobmaxretries
    jobsuccessexitcode timerremove allowedjobduration allowedexecuteduration userlog
    submiteventnotes submiteventusernotes filesystemdomain jobmaterializelimit jobmaterializemaxidle
    retryrequestmemory retryrequestdisk jobstatusonrelease submit_iwd stageinstart stageinfinish
    stageoutstart stageoutfinish spooledoutputfiles
"""
_KEPT = RESERVED | {*_OURS.split(), *map(str.lower, (*CRON_ATTRIBUTES, RUN_TAG, POOL_TAG, UID_TAG))}
_KEPT_PREFIXES = ("periodic", "onexit", "deferral", "cronwindow", "cronpreptime")
# The schedd drops a spooled job's remap that has one of these, so its file would go astray.
_BREAKS_REMAP = re.compile(r"[ =;]")
_GRID_JOB_ID = re.compile(r".* (\d+)\.(\d+)")


class RouteTarget(NamedTuple):
    schedd: str
    #: The collector that lists the schedd.
    pool: str

    @classmethod
    def of(cls, resource: str) -> "RouteTarget | None":
        """Parse a GridResource. None if it does not name a schedd."""
        kind, *names = resource.split() or [""]
        are_names = len(names) == len(cls._fields) and not any(n.startswith("-") for n in names)
        return cls(*names) if kind.lower() == HAND_OFF and are_names else None

    def __str__(self) -> str:
        return f"{HAND_OFF} {self.schedd} {self.pool}"


def resource_of(route: RouteConfig) -> str:
    """The GridResource of a job that takes this route."""
    return str(RouteTarget(route.schedd, route.pool))


def routes_to(resource: str, config: PoolConfig) -> list[RouteConfig]:
    wanted = resource.lower().split()
    return [r for r in config.routes.values() if resource_of(r).lower().split() == wanted]


def route_of(ad: ClassAd, config: PoolConfig) -> RouteConfig | None:
    """The route that chose the job or, failing that, the first that leads to its schedd."""
    chosen = config.routes.get(ad.string(ROUTE))
    return chosen or next(iter(routes_to(ad.string("GridResource"), config)), None)


def remote_id(ad: ClassAd) -> tuple[int, int] | None:
    """The cluster and proc in a GridJobId, which is the GridResource followed by the job's id."""
    match = _GRID_JOB_ID.fullmatch(ad.string("GridJobId"))
    return (int(match[1]), int(match[2])) if match else None


def is_forwarded(attribute: str) -> bool:
    """Whether an attribute goes to the schedd. Order, timing and policy would be applied twice."""
    key = attribute.lower()
    return key not in _KEPT and not key.startswith(_KEPT_PREFIXES)


def why_not_spoolable(ad: ClassAd) -> str:
    """What HTCondor would get wrong if it spooled this job, or empty. Raises ValueError."""
    remaps = remap_table(ad.string("TransferOutputRemaps"))
    streams = [ad.string("Out"), ad.string("Err")]
    # condor_submit makes a remap for a stream that goes to another folder.
    remapped = [*remaps, *remaps.values(), *(path for path in streams if "/" in path)]
    breaks = filter(None, map(_BREAKS_REMAP.search, remapped))
    plugins = transfer_plugins(ad.string("TransferPlugins")).values()
    obstacles = [
        *["should_transfer_files = NO"] * (ad.string("ShouldTransferFiles").upper() == "NO"),
        *["output_directory"] * bool(ad.string("OutputDirectory")),
        *(f"'/' in the plug-in's path {path}" for path in plugins if "/" in path),
        *(f"$$() in the output path {path}" for path in (*streams, *remapped) if "$$(" in path),
        *(f"{found[0]!r} in the output path {found.string}" for found in breaks),
        *(f"preserve_relative_paths with input and output in {it}/" for it in _mixed_folders(ad)),
    ]
    return f"its route spools files, which rules out {obstacles[0]}" if obstacles else ""


def _mixed_folders(ad: ClassAd) -> list[str]:
    """Such a folder comes back from the spool whole, so old copies would replace its inputs."""
    inputs, outputs = (
        {normpath(path).partition("/")[0] for path in file_list(ad.string(name)) if "/" in path}
        for name in ("TransferInput", "TransferOutput")
    )
    return sorted(inputs & outputs - {"", "."}) if ad.flag("PreserveRelativePaths") else []
