"""Whether a `-long` text was cut inside its last ad.

The tools end each ad with a blank line, but an editor may strip the last one. So where that line
is missing, the last ad is held against the others: a cut takes away the end of their common names.
"""

from collections.abc import Sequence
from itertools import takewhile

from scheduler_core.classad.ad import ClassAd

_ADS_COMPARED = 200
# What a whole ad ends with, by its MyType, for a text that holds no other ad.
_LATE_NAMES = {"Job": ("Requirements", "User"), "Machine": ("Requirements", "State", "UidDomain")}
_SIZE_OF_A_PRINTED_AD = 20


def is_in_order(names: Sequence[str]) -> bool:
    """The tools sort by name, in any letter case. People do not."""
    return list(names) == sorted(names, key=str.lower)


def lost_names(ads: Sequence[ClassAd], written: Sequence[str]) -> list[str]:
    """What the last of `ads`, whose names were written in this order, seems to have lost."""
    *others, last = ads[-_ADS_COMPARED:]
    if not is_in_order(written):
        common = _common_names(others) if len(others) > 1 else []
        return list(takewhile(lambda name: name not in last, reversed(common)))[::-1]
    expected = _common_names(others)
    if len(written) >= _SIZE_OF_A_PRINTED_AD:
        expected += _LATE_NAMES.get(last.string("MyType"), ())
    lost = {name.lower(): name for name in expected if name.lower() > written[-1].lower()}
    return [lost[key] for key in sorted(lost)]


def _common_names(ads: Sequence[ClassAd]) -> list[str]:
    return [name for first in ads[:1] for name in first if all(name in ad for ad in ads)]
