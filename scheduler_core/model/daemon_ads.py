"""The ads of a pool's daemons, wherever in a snapshot they are."""

import re
from collections.abc import Iterable
from enum import StrEnum

from scheduler_core.classad import ClassAd
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.slot import Slot

_TYPES = {
    DaemonKind.MASTER: "DaemonMaster",
    DaemonKind.COLLECTOR: "Collector",
    DaemonKind.NEGOTIATOR: "Negotiator",
    DaemonKind.SCHEDD: "Scheduler",
    DaemonKind.STARTD: "StartD",
}
_KINDS = {name.lower(): kind for kind, name in _TYPES.items()}
#: What a slot's ad says of its startd.
STARTD_ATTRIBUTES = (
    "Machine", "MyAddress", "CondorVersion", "DaemonStartTime", "RecentDaemonCoreDutyCycle",
    "MonitorSelfResidentSetSize", "LastHeardFrom", "MyCurrentTime",
)  # fmt: skip
#: A schedd below this duty cycle is not worth asking who loads it.
NOTABLE_LOAD = 0.1
# By default, each daemon advertises itself every five minutes.
_REFILL_SECONDS = 360


class ChildState(StrEnum):
    """What a master says of one of its daemons. We put it in that daemon's ad as ChildState."""

    ALIVE = "alive"
    STARTING = "starting"
    STOPPING = "stopping"
    HUNG = "hung"
    #: It has exited, and the master will start it again.
    DEAD = "dead"
    OFF = "off"
    #: It stands by for another, waits its turn, or cannot be executed.
    UNSTARTED = "unstarted"


NOT_RUNNING = (ChildState.DEAD, ChildState.OFF, ChildState.UNSTARTED)


def blank_ad(daemon: DaemonId) -> ClassAd:
    return ClassAd({"MyType": _TYPES[daemon.kind], "Name": daemon.name})


def startd_ad(slot: Slot) -> ClassAd:
    """Every release has slot ads, whereas a startd has had an ad of its own only since 23.2."""
    shared = {name: slot.ad[name] for name in STARTD_ATTRIBUTES if name in slot.ad}
    return blank_ad(DaemonId(DaemonKind.STARTD, slot.startd)).updated(shared)


def by_daemon(ads: Iterable[ClassAd], kind: DaemonKind | None = None) -> dict[DaemonId, ClassAd]:
    """The ads of this kind of daemon, or of whichever kind each one's MyType names."""
    kinds = ((kind or _KINDS.get(ad.string("MyType").lower()), ad) for ad in ads)
    return {DaemonId(each, ad.string("Name")): ad for each, ad in kinds if each}


def version_of(ad: ClassAd) -> str:
    return "".join(re.findall(r"\d+\.\d[\w.]*", ad.string("CondorVersion"))[:1])


def start_of(ad: ClassAd) -> int:
    """When the daemon started; 0 if that is not known. A collector gives only its age."""
    by_age = ad.integer("MonitorSelfTime") - ad.integer("MonitorSelfAge")
    return ad.integer("DaemonStartTime") or max(0, by_age)


def is_refilling(daemons: Iterable[ClassAd] | None, since: float, now: float) -> bool:
    """Whether a collector has restarted since then, and may not yet have every ad again."""
    collectors = (ad for ad in daemons or () if ad.string("MyType") == _TYPES[DaemonKind.COLLECTOR])
    return any(start_of(ad) >= max(since, now - _REFILL_SECONDS) for ad in collectors)


def child_starts(master: ClassAd) -> dict[str, int]:
    """When each entry of DAEMON_LIST started, by a master's ad; 0 for one that is not running."""
    names = (name for name in master if name.endswith("_StartTime"))
    return {name.removesuffix("_StartTime"): master.integer(name) for name in names}
