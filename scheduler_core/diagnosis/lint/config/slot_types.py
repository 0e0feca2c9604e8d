"""Lint for slot types: the items of each, and whether all the slots fit into the machine."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.config.settings import NO_EFFECT, FinalSettings, at_line, knob_of
from scheduler_core.diagnosis.lint.known_attributes import within_typos
from scheduler_core.diagnosis.lint.locations import in_value
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.files.macros.expand import Expanded
from scheduler_core.files.macros.lines import excerpt

BAD_SLOT_TYPE = Rule("bad-slot-type", Severity.ERROR, "The startd misreads or refuses an item.")
SLOTS_EXCEED = Rule("slots-exceed", Severity.ERROR, "The slots need more than the machine has.")
SLOT_TYPE = re.compile(r"SLOT_TYPE_(\d+)")
_SHARE = r"(?:auto(?:matic)?|min(?:imal)?|[\d.]+\s*(?:%|/\s*[\d.]+))"
_ITEM = re.compile(
    rf"(?:{_SHARE}|0|\w+\s*=\s*(?:{_SHARE}|[\d.]+(?:e\+?\d+)?\s*[a-z]*)(?:\s*:.*)?);?",
    re.IGNORECASE,
)
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_AMOUNT = re.compile(rf"{_NUMBER}\s*(?:(%)|/\s*{_NUMBER}|([gtp]))?")
#: The startd takes any start of these names. The order decides what "c" or "s" is.
_RESOURCES = {
    "cpus": "cpus",
    "ram": "memory",
    "memory": "memory",
    "swap": "swap",
    "virtualmemory": "swap",
    "disk": "disk",
}
#: The resources of which every slot needs some, with the setting for the total, and its unit.
_TOTALS = {"cpus": ("NUM_CPUS", "cores"), "memory": ("MEMORY", "MB of memory")}
_ROUNDING = 1e-6
_MOST_TYPES = 100


class _SlotShare(NamedTuple):
    """What one slot takes of a resource. With neither part, it takes a share of what is left."""

    fraction: float = 0
    units: float = 0


class _SlotType(NamedTuple):
    line: Expanded
    slots: float
    #: The text of each amount, by resource. The key "" is for the resources that are not named.
    amounts: dict[str, str]

    def amount(self, resource: str) -> _SlotShare:
        match = _AMOUNT.match(self.amounts.get(resource) or self.amounts.get("", ""))
        if match is None:
            return _SlotShare()
        if whole := 100 if match[2] else float(match[3] or 0):
            return _SlotShare(fraction=float(match[1]) / whole)
        return _SlotShare(units=float(match[1]) * 1024 ** " gtp".index(match[4] or " "))


def _items(text: str) -> tuple[list[str], str]:
    """The startd parts the items at line ends if there are any, else at commas, else at spaces."""
    marks = {"\n": "line ends", ",": "commas"}
    mark = next((each for each in marks if each in text), None)
    found = [item for each in text.split(mark) if (item := each.strip(" \t\r,"))]
    return found, marks[mark] if mark else "spaces"


def _amounts(text: str) -> dict[str, str]:
    amounts = {}
    for item in _items(text.lower())[0]:
        name, _, amount = (each.strip() for each in item.partition(":")[0].rpartition("="))
        known = (
            resource for word, resource in _RESOURCES.items() if name and word.startswith(name)
        )
        amounts[next(known, name)] = amount
    return amounts


def check_items(setting: Expanded, text: str) -> Iterator[Finding]:
    found, where = _items(text)
    if bad := next((each for each in found if not _ITEM.fullmatch(each)), None):
        problem = (
            f"the startd parts this value at its {where}, and {excerpt(bad)} is not one "
            "NAME=AMOUNT, or a share such as 25%"
        )
        advice = "Part all items alike, as in cpus=2, memory=25%, and use $INT() for arithmetic"
        yield in_value(setting, BAD_SLOT_TYPE, problem, advice)
        return
    for name in _amounts(text).keys() - {"gpus", *_RESOURCES}:
        for meant in (each for each in ("cpus", "memory", "disk") if within_typos(name, each, 1)):
            problem = f"the startd knows no resource {name}; {meant} is probably meant"
            yield in_value(setting, BAD_SLOT_TYPE, problem, f"Write {meant}")


def check_slot_types(settings: FinalSettings) -> Iterator[Finding]:
    knobs = (
        re.fullmatch(r"(?:NUM_SLOTS|SLOT)_TYPE_(\d+)", knob_of(each.name)) for each in settings
    )
    numbers = list(dict.fromkeys(match[1] for match in knobs if match))[:_MOST_TYPES]
    counts = {n: line for n in numbers if (line := settings.value(f"NUM_SLOTS_TYPE_{n}", "STARTD"))}
    # Backfill slots share out the machine a second time.
    usual, backfill = list[_SlotType](), list[_SlotType]()
    for n in numbers:
        line = settings.value(f"SLOT_TYPE_{n}", "STARTD")
        if n not in counts:
            is_likely = settings.is_whole or counts or settings.named("NUM_SLOTS")
            if line and is_likely and f"SLOT_TYPE_{n}" not in settings.mentioned:
                problem = f"{line.name} makes no slots, as there is no NUM_SLOTS_TYPE_{n}"
                finding = at_line(line, NO_EFFECT, problem, f"Set NUM_SLOTS_TYPE_{n}")
                yield settings.lacking(finding, is_likely=True)
        elif slots := settings.number(f"NUM_SLOTS_TYPE_{n}", "STARTD"):
            amounts = _amounts(settings.exact(f"SLOT_TYPE_{n}", "STARTD") or "")
            kind = backfill if settings.number(f"SLOT_TYPE_{n}_BACKFILL", "STARTD") else usual
            kind.append(_SlotType(line or counts[n], slots, amounts))
    if not counts and (line := settings.value("NUM_SLOTS", "STARTD")):
        usual.append(_SlotType(line, settings.number("NUM_SLOTS", "STARTD"), {}))
    for types in (usual, backfill):
        resources = dict.fromkeys([*_TOTALS, "disk", *(name for t in types for name in t.amounts)])
        excesses = (_excess(settings, types, name) for name in resources if name)
        if excess := next(filter(None, excesses), None):
            names = join_names([f"{each.slots:g} of {each.line.name}" for each in types], 8)
            problem = f"The slots ({names}) need {excess}, so the startd cannot make them all"
            yield at_line(types[-1].line, SLOTS_EXCEED, problem, "Make the slots fewer or smaller")


def _excess(settings: FinalSettings, types: list[_SlotType], resource: str) -> str | None:
    """In words, how the slots' need of a resource exceeds the machine, if it does."""
    amounts = [(each.slots, each.amount(resource)) for each in types]
    fraction = sum(slots * amount.fraction for slots, amount in amounts)
    if fraction > 1 + _ROUNDING:
        return f"{fraction * 100:.4g}% of the machine's {resource}"
    # A minimal slot may do without a whole core.
    if resource not in _TOTALS or any(t.amounts.get("", "").startswith("min") for t in types):
        return None
    knob, unit = _TOTALS[resource]
    if total := settings.number(knob, "STARTD"):
        total -= settings.number("RESERVED_MEMORY", "STARTD") if resource == "memory" else 0
        need = sum(slots * max(1, a.fraction * total + a.units) for slots, a in amounts)
        if need > total * (1 + _ROUNDING):
            return f"{need:.10g} {unit}, but the machine has {total:.10g} ({knob})"
    elif fraction > 1 - _ROUNDING and not all(amount.fraction for _, amount in amounts):
        return f"100% of the machine's {resource} and more besides"
    return None
