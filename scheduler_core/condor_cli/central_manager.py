"""Asking the collector and the negotiator."""

from collections.abc import Sequence

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.condor_cli.tools import BRIEF, Tools, ads_in, constraint_words
from scheduler_core.model import Slot

# Left to themselves, the tools wait a minute for a silent collector.
_COLLECTOR_SECONDS = 20
_SLOTS_SECONDS = 120


def schedd_ads(tools: Tools) -> list[ClassAd]:
    return tools.ads("condor_status", "-schedd", seconds=BRIEF)


def master_ads(tools: Tools, constraint: Expr | None, attributes: Sequence[str]) -> list[ClassAd]:
    words = ("-master", *constraint_words(constraint))
    return tools.ads("condor_status", *words, attributes=attributes, seconds=_COLLECTOR_SECONDS)


def slots(
    tools: Tools, constraint: Expr | None = None, attributes: Sequence[str] = ()
) -> list[Slot]:
    words = constraint_words(constraint)
    ads = tools.ads("condor_status", *words, attributes=attributes, seconds=_SLOTS_SECONDS)
    return [Slot.of(ad) for ad in ads]


def user_ads(tools: Tools) -> list[ClassAd]:
    """From the negotiator itself: the collector's copy lags, and omits users with no usage."""
    words = ("-negotiator", "-allusers", "-long", "-modular")
    ads = ads_in(tools.text("condor_userprio", *words, seconds=BRIEF), "condor_userprio")
    return [ad for ad in ads if "Name" in ad]
