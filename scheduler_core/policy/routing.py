"""Handing a job to a real schedd: by which route, and what of its ad goes with it."""

import re
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig, RouteConfig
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
"""
_KEPT = RESERVED | {*_OURS.split(), *map(str.lower, (*CRON_ATTRIBUTES, RUN_TAG, POOL_TAG, UID_TAG))}
_KEPT_PREFIXES = ("periodic", "onexit", "deferral", "cronwindow", "cronpreptime")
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
