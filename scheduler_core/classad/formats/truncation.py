"""Whether a `-long` text was cut inside its last ad.

The tools end each ad with a blank line, but an editor may strip the last one. Where that line
is missing, the last ad is compared with the others: a cut takes away the end of their common names.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from scheduler_core.classad.ad import ClassAd

_ADS_COMPARED = 200
# What a whole ad ends with, by its MyType, for a text that holds no other ad.
_LATE_NAMES = {"Job": ("Requirements", "User"), "Machine": ("Requirements", "State", "UidDomain")}
_KIND = ("slottype", "jobuniverse")
_SIZE_OF_A_PRINTED_AD = 20
# A whole ad may well lack a few of the names that end those of another kind.
_FEW = 3
_LOST_IF_UNUSABLE = 8


class Truncation(NamedTuple):
    names: list[str]
    #: Whether so much is gone that any answer about the ad would mislead.
    is_unusable: bool = False


def loss_of_last(ads: Sequence[ClassAd], written: list[str]) -> Truncation:
    """What the last of `ads`, whose names were written in this order, seems to have lost."""
    *others, last = ads[-_ADS_COMPARED:]
    alike = [ad for ad in others if ad.texts(_KIND) == last.texts(_KIND)]
    common = _common_names(alike or others)
    # The tools sort by name, and people do not.
    if written != sorted(written, key=str.lower):
        tail = takewhile(lambda name: name not in last, reversed(common if len(alike) > 1 else []))
        return Truncation(list(tail)[::-1])
    lost = _after(written[-1], common)
    lost = lost if alike or len(lost) > _FEW else []
    if len(written) < _SIZE_OF_A_PRINTED_AD:
        return Truncation(lost, len(lost) >= _LOST_IF_UNUSABLE)
    lost = _after(written[-1], [*lost, *_LATE_NAMES.get(last.string("MyType"), ())])
    return Truncation(lost, len(lost) >= _LOST_IF_UNUSABLE or "Requirements" in lost)


def _common_names(ads: Sequence[ClassAd]) -> list[str]:
    return [name for first in ads[:1] for name in first if all(name in ad for ad in ads)]


def _after(last: str, names: list[str]) -> list[str]:
    later = {name.lower(): name for name in names if name.lower() > last.lower()}
    return [later[key] for key in sorted(later)]
