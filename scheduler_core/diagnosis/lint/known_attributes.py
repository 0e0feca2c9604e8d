"""The attributes that HTCondor defines: who has them, what they hold, and their near misses."""

import difflib
import os.path
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cache
from importlib import resources
from string import digits
from typing import NamedTuple

from scheduler_core.matching.match import Side
from scheduler_core.support.caching import bounded_cache


class ValueKind(StrEnum):
    NUMBER = "number"
    MEGABYTES = "megabytes"
    KILOBYTES = "kilobytes"
    MOMENT = "moment"
    BOOLEAN = "boolean"
    STRING = "string"
    OTHER = "other"


class KnownAttribute(NamedTuple):
    name: str
    kind: ValueKind


#: All the values that an attribute can have.
VALUES: Mapping[str, Sequence[int | str]] = {
    "clockmin": range(1440),
    "clockday": range(7),
    "jobstatus": range(1, 8),
    "state": ("Owner", "Unclaimed", "Matched", "Claimed", "Preempting", "Backfill", "Drained"),
    "activity": ("Idle", "Busy", "Suspended", "Retiring", "Vacating", "Killing", "Benchmarking",
                 "Cleaning"),
}  # fmt: skip
#: Names that sound right and do not exist, with what is meant.
MISNOMERS = {
    "periodicholdreasonsubcode": "HoldReasonSubCode",
    "periodicholdreasoncode": "HoldReasonCode",
    "onexitholdreasonsubcode": "HoldReasonSubCode",
    "holdsubcode": "HoldReasonSubCode",
    "holdcode": "HoldReasonCode",
}
# Families whose members depend on the site or the machine.
_FAMILY = re.compile(
    r"machineattr|match_|lastmatchname|has_|slot\d|recent|totaltime|monitorself|gpus_|cuda|ec2|dag"
    r"|chirp|glidein"
)
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SEPARATORS = re.compile(r"[-_ ]")
# A numbered host name runs short words together, so any letter may tell gpuanode1 from gpubnode1.
_SERIAL_NAME = re.compile(r"[a-z_-]+\d")
_LONG_WORD = 5
_LONG_WORD_AT_END = re.compile(r"[A-Za-z][a-z]{5}$")
_LANGUAGE_NAMES = frozenset({"currenttime", "parent", "root", "toplevel"})


@cache
def attributes_of(side: Side) -> Mapping[str, KnownAttribute]:
    """The attributes that HTCondor defines for a job or a slot, by lower-case name."""
    text = resources.files(__package__).joinpath("attributes.txt").read_text("utf-8")
    sections = re.findall(rf"\[{side.name.lower()} (\w+)\]([^[]*)", text)
    return {
        name.lower(): KnownAttribute(name, ValueKind(kind))
        for kind, names in sections
        for name in names.split()
    }


def is_known(key: str) -> bool:
    is_listed = key in attributes_of(Side.JOB) or key in attributes_of(Side.SLOT)
    return is_listed or key in _LANGUAGE_NAMES or _FAMILY.match(key) is not None


@bounded_cache(4096)
def kind_of(key: str) -> ValueKind:
    kinds = (known.kind for side in Side if (known := attributes_of(side).get(key)))
    return next((kind for kind in kinds if kind is not ValueKind.OTHER), ValueKind.OTHER)


def only_side_with(key: str) -> Side | None:
    """The one kind of ad that has an attribute. None for a rare name, which sites may reuse."""
    sides = [side for side in Side if key in attributes_of(side)]
    return sides[0] if len(sides) == 1 and kind_of(key) is not ValueKind.OTHER else None


@bounded_cache(4096)
def known_name_like(name: str) -> str | None:
    meant = near_miss(name, (each.name for side in Side for each in attributes_of(side).values()))
    # A site's own VMType or JobMemory is close to a rare attribute only by chance.
    if meant and kind_of(meant.lower()) is ValueKind.OTHER:
        is_plain = _typos(name.lower(), meant.lower()) == 1 and name.count("_") == meant.count("_")
        return meant if is_plain else None
    return meant


def likely_names(name: str, known: Iterable[str]) -> list[str]:
    """The known names that `name` could be a misspelling of, the likeliest first.

    Looser than `near_miss`, and so only for a guess that will be put to the proof.
    """
    spelled = {each.lower(): each for each in known if each.lower() != name.lower()}
    cutoff = 0.8 if len(name) > 4 else 0.74
    return [spelled[key] for key in difflib.get_close_matches(name.lower(), spelled, 4, cutoff)]


def near_miss(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is a typo or two away from."""
    typed = name.lower()
    scored = [
        (typos, candidate)
        for candidate in candidates
        if abs(len(candidate) - len(typed)) <= 2 and (typos := _typos(typed, candidate.lower()))
    ]
    return min(scored)[1] if scored else None


def is_misspelt_name(typed: str, meant: str) -> bool:
    """Whether the attribute `typed` can only be a misspelling of `meant`, and no other."""
    key, right = typed.lower(), meant.lower()
    if MISNOMERS.get(key) == meant or key.replace("version", "ver") == right:
        return True
    if key.replace("_", "") == right.replace("_", ""):
        return True
    # Sites add to the families, where has_sse3 is not has_ssse3.
    is_built_in = is_known(right) and not _FAMILY.match(right)
    is_cut_short = key == right[:-1] and _LONG_WORD_AT_END.search(meant) is not None
    is_one_typo = _typos(key, right) == 1 or key == right + right[-1]
    return is_cut_short or is_typo(typed, meant) or (is_built_in and is_one_typo)


def is_typo(typed: str, meant: str) -> bool:
    """Other separators, two letters swapped, or one wrong keystroke in a long word.

    Digits, short words and a word's first or last letter tell real things apart: CentOS7 from
    CentOS8, HasNFS from HasAFS, racka from rackb.
    """
    key, right = typed.lower(), meant.lower()
    if key == right or _DIGITS.findall(key) != _DIGITS.findall(right):
        return False
    if _SEPARATORS.sub("", key) == _SEPARATORS.sub("", right):
        return True
    if not within_typos(key, right, 1):
        return False
    if sorted(key) == sorted(right) and len(right) > _LONG_WORD and right.isalnum():
        return True
    if len(key) == len(right) and sorted(key) != sorted(right) and _SERIAL_NAME.match(meant):
        return False
    at = len(os.path.commonprefix([key, right]))  # noqa: RUF071
    shorter, longer = sorted((key, right), key=len)
    is_doubled = len(shorter) < len(longer) and longer[at] == longer[at - 1 : at]
    return any(
        word.start() < at < word.end() - 1 or (is_doubled and word.start() < at <= word.end())
        for word in _WORD.finditer(meant)
        if len(word[0]) >= _LONG_WORD
    )


def _typos(typed: str, meant: str) -> int | None:
    """Short names lie close together by chance, so they are allowed fewer and plainer typos."""
    if len(meant) < 4 or typed == meant + "s" or typed.rstrip(digits) == meant.rstrip(digits):
        return None
    if len(meant) < 6 and len(typed) == len(meant) and sorted(typed) != sorted(meant):
        return None
    if len(meant) < 8 and typed.startswith(("has", "is")):
        return None
    allowed = 2 if len(meant) >= 11 else 1
    if len(set(typed) ^ set(meant)) > 2 * allowed:
        return None
    return next(
        (count for count in range(1, allowed + 1) if within_typos(typed, meant, count)), None
    )


def within_typos(left: str, right: str, typos: int) -> bool:
    """Whether so many insertions, deletions, changes and swaps turn one into the other."""
    while left and right and left[0] == right[0]:
        left, right = left[1:], right[1:]
    if left == right or not typos:
        return left == right
    rests = [(left[1:], right), (left, right[1:]), (left[1:], right[1:])]
    if left[:2] == right[1::-1]:
        rests.append((left[2:], right[2:]))
    return any(within_typos(one, other, typos - 1) for one, other in rests)
