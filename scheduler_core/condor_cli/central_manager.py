"""Asking the collector and the negotiator."""

from collections.abc import Sequence

from scheduler_core.classad import ClassAd, Expr, to_text
from scheduler_core.condor_cli.constraints import constraint_words
from scheduler_core.condor_cli.tools import BRIEF, Tools, ads_in
from scheduler_core.model import Slot
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_ads import STARTD_ATTRIBUTES, by_daemon, startd_ad
from scheduler_core.model.needs import EVERY_SLOT, NOT_DYNAMIC

# Left to themselves, the tools wait a minute for a silent collector.
_COLLECTOR_SECONDS = 20
_SLOTS_SECONDS = 120
# There is a master and a startd on every machine, so only these two kinds are projected.
_MASTER_ATTRIBUTES = (
    "Name", "MyType", "DaemonLastReconfigTime", *STARTD_ATTRIBUTES,
    *(f"{kind.upper()}{number or ''}_StartTime" for kind in DaemonKind for number in range(10)),
)  # fmt: skip
_FIRST_SLOTS = f"{NOT_DYNAMIC} && (SlotID =?= 1 || SlotID =?= undefined) && Offline =!= true"


def schedd_ads(tools: Tools) -> list[ClassAd]:
    return tools.ads("condor_status", "-schedd", seconds=BRIEF)


def master_ads(tools: Tools, constraint: Expr | None, attributes: Sequence[str]) -> list[ClassAd]:
    words = ("-master", *constraint_words(constraint))
    return tools.ads("condor_status", *words, attributes=attributes, seconds=_COLLECTOR_SECONDS)


def daemon_ads(tools: Tools, kind: DaemonKind, machine: str = "") -> dict[DaemonId, ClassAd]:
    """The collector's ads of this kind of daemon, on one machine or on all."""
    where = f"Machine == {to_text(machine)}" if machine else "true"
    if kind is DaemonKind.STARTD:
        firsts = slot_ads(tools, f"{_FIRST_SLOTS} && {where}", ("Name", *STARTD_ATTRIBUTES))
        return by_daemon(startd_ad(Slot.of(ad)) for ad in firsts)
    words = (f"-{kind}", "-constraint", Expr(where).old_text)
    names = _MASTER_ATTRIBUTES if kind is DaemonKind.MASTER else ()
    ads = tools.ads("condor_status", *words, attributes=names, seconds=_COLLECTOR_SECONDS)
    return by_daemon(ads, kind)


def own_schedd_ad(tools: Tools, address: str) -> ClassAd | None:
    """The ad that a schedd gives when asked directly, with the time spent on each caller."""
    words = ("-schedd", "-direct", address, "-statistics", "DC:2")
    return next(iter(tools.ads("condor_status", *words, seconds=BRIEF)), None)


def submitter_ads(tools: Tools, schedd: str) -> list[ClassAd]:
    names = ("Name", "IdleJobs", "RunningJobs", "HeldJobs", "RecentJobsStarted")
    words = ("-submitters", "-constraint", Expr(f"ScheddName == {to_text(schedd)}").old_text)
    return tools.ads("condor_status", *words, attributes=names, seconds=_COLLECTOR_SECONDS)


def slots(tools: Tools, constraint: Expr | None = None, names: Sequence[str] = ()) -> list[Slot]:
    return [
        Slot.of(ad) for ad in slot_ads(tools, constraint.text if constraint else EVERY_SLOT, names)
    ]


def slot_ads(
    tools: Tools, where: str, names: Sequence[str] = (), *, limit: int = 0
) -> list[ClassAd]:
    """`where` is a constraint that we wrote. Unlike a typed one, it seldom needs the parser."""
    words = () if where == EVERY_SLOT else ("-constraint", Expr(where).old_text)
    most = ("-limit", str(limit)) if limit else ()
    return tools.ads("condor_status", *words, *most, attributes=names, seconds=_SLOTS_SECONDS)


def slot_values(tools: Tools, names: Sequence[str]) -> list[tuple[str, ...]]:
    """These plain attributes of each slot, as text. It is far quicker to read than ads are."""
    lines = tools.text("condor_status", "-af:t", *names, seconds=_SLOTS_SECONDS).splitlines()
    rows = (tuple(line.split("\t")) for line in lines)
    return [row for row in rows if len(row) == len(names)]


def user_ads(tools: Tools, *, from_collector: bool = False) -> list[ClassAd]:
    """Users as the negotiator has them: the collector's copy lags, and omits unused records."""
    words = ("-collector" if from_collector else "-negotiator", "-allusers", "-long", "-modular")
    ads = ads_in(tools.text("condor_userprio", *words, seconds=BRIEF), "condor_userprio")
    return [ad for ad in ads if "Name" in ad]


def negotiator_ads(tools: Tools, address: str = "") -> list[ClassAd]:
    """The negotiators' ads from the collector or, given an address, from that negotiator."""
    direct = ("-direct", address) if address else ()
    return tools.ads("condor_status", "-negotiator", *direct, seconds=BRIEF)


def absent_ads(tools: Tools) -> list[ClassAd]:
    """Expired ads, which a collector keeps only if its ABSENT_REQUIREMENTS says so."""
    names = ("Name", "Machine", "MyAddress", "LastHeardFrom", "SlotType", "Cpus", "TotalSlotCpus")
    return tools.ads("condor_status", "-absent", attributes=names, seconds=_COLLECTOR_SECONDS)


def addresses(tools: Tools, kind: str) -> dict[str, str]:
    """The address of each "collector", "negotiator", "schedd", "master" or "startd", by name."""
    names = ("Name", "MyAddress", "LastHeardFrom", "Offline")
    choice = () if kind == "startd" else (f"-{kind}",)
    ads = tools.ads("condor_status", *choice, attributes=names, seconds=_COLLECTOR_SECONDS)
    return {
        Slot.of(ad).startd if kind == "startd" else ad.string("Name"): ad.string("MyAddress")
        for ad in sorted(ads, key=lambda ad: ad.integer("LastHeardFrom"))
        if "MyAddress" in ad and not ad.flag("Offline")
    }
