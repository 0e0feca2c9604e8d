"""The names of HTCondor's own settings, daemons and templates, from `knobs.txt`."""

import re
from collections.abc import Mapping
from enum import Enum
from functools import cache
from importlib import resources
from typing import NamedTuple

#: The prefixes of settings that are for tools. No master starts these.
TOOLS = frozenset({"SUBMIT", "TOOL"})


class KnobKind(Enum):
    """What a setting takes. At any other value a daemon stops, except where it says otherwise."""

    BOOLEAN = "boolean"
    NUMBER = "number"
    #: A boolean, or any word that begins with T or F.
    BOOLEAN_BY_INITIAL = "initial"
    BOOLEAN_OR_AUTO = "auto"
    #: A number. HTCondor ignores or misreads anything else, and goes on.
    LENIENT_NUMBER = "lenient"
    #: A whole number, which may have a unit of size or time.
    LOG_SIZE = "size"
    #: REQUIRED, PREFERRED, OPTIONAL or NEVER.
    SECURITY = "security"
    OTHER = "other"


class Knob(NamedTuple):
    kind: KnobKind
    #: Empty unless the default is a plain number or boolean.
    default: str = ""


@cache
def _sections() -> dict[str, list[str]]:
    text = resources.files(__package__).joinpath("knobs.txt").read_text("utf-8")
    return {title: words.split() for title, words in re.findall(r"\[(.+)\]([^[]*)", text)}


@cache
def known_knobs() -> Mapping[str, Knob]:
    """The settings by name, in capitals. Families such as SLOT_TYPE_<N> are not among them."""
    return {
        name: Knob(kind, default)
        for kind in KnobKind
        for name, _, default in (word.partition("=") for word in _sections()[kind.value])
        if "<" not in name
    }


@cache
def _families() -> re.Pattern[str]:
    """A pattern for the names of all families, with a group for each kind."""
    parts = {"<N>": r"\d+", "<NAME>": r"[\w.]+"}
    parts |= {title: "|".join(words) for title, words in _sections().items() if "<" in title}
    by_kind = {kind: [each for each in _sections()[kind.value] if "<" in each] for kind in KnobKind}
    text = "|".join(f"(?P<{k.value}>{'|'.join(names)})" for k, names in by_kind.items() if names)
    return re.compile(re.sub(r"<[A-Z]+>", lambda part: f"(?:{parts[part[0]]})", text))


def find_knob(name: str) -> Knob | None:
    """The setting with this name in capitals, which may be one of a family."""
    if name not in known_knobs() and (family := _families().fullmatch(name)):
        return Knob(KnobKind(family.lastgroup))
    return known_knobs().get(name)


@cache
def knob_words() -> frozenset[str]:
    """The words that the names of settings are made of."""
    titles = (title for title in _sections() if not title.startswith("use "))
    text = " ".join(word for title in titles for word in _sections()[title])
    return frozenset(re.findall(r"[A-Z0-9]+", re.sub(r"<\w+>|=\S*", " ", text)))


def daemon_names() -> list[str]:
    """HTCondor's daemons, and its other programs whose names may be the prefix of a setting."""
    return _sections()["<DAEMON>"]


def template_names(category: str) -> list[str]:
    """What may follow `use CATEGORY :`. Empty if there is no such category."""
    return _sections().get(f"use {category.upper()}", [])
