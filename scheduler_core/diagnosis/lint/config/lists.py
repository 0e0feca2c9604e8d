"""Lint for the lists that turn settings on, such as GROUP_NAMES, against those settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.config.settings import (
    NO_EFFECT,
    FinalSettings,
    at_line,
    items,
    knob_of,
    prefix_of,
)
from scheduler_core.diagnosis.lint.config.spelling import misspelt
from scheduler_core.diagnosis.lint.known_attributes import near_miss
from scheduler_core.files.condor_config.knobs import known_knobs
from scheduler_core.files.macros.expand import Expanded, Setting

UNDEFINED_NAME = Rule("undefined-name", Severity.WARNING, "A listed name has no setting.")
_MOST_FINDINGS = 200


class _NameList(NamedTuple):
    knob: str
    #: A pattern for the settings of one name, which it captures.
    member: str
    #: What comes before the name in the setting that each name needs, or in one of several.
    needed: tuple[str, ...]
    #: What becomes of a name without that setting.
    outcome: str = "is ignored"


def _by_stem(stem: str, suffixes: str = "") -> _NameList:
    return _NameList(f"{stem}_NAMES", rf"{stem}_(\w+?)(?:{suffixes})?", (f"{stem}_",))


_GROUPS = _NameList(
    "GROUP_NAMES",
    r"GROUP_(?:QUOTA_DYNAMIC|QUOTA|PRIO_FACTOR|ACCEPT_SURPLUS|AUTOREGROUP)_(.+)",
    ("GROUP_QUOTA_", "GROUP_QUOTA_DYNAMIC_"),
    "has a quota of 0",
)
_LISTS = (
    _GROUPS,
    _by_stem("JOB_TRANSFORM"),
    _by_stem("SUBMIT_REQUIREMENT", "_REASON|_IS_WARNING"),
    *(
        _by_stem(f"SYSTEM_PERIODIC_{action}", "_REASON|_SUBCODE")
        for action in ("HOLD", "RELEASE", "REMOVE", "VACATE")
    ),
)


def check_lists(settings: FinalSettings) -> Iterator[Finding]:
    for names in _LISTS:
        yield from _ListLinter(settings, names).findings()


class _ListLinter:
    def __init__(self, settings: FinalSettings, names: _NameList) -> None:
        self._settings, self._names = settings, names
        # A second schedd or negotiator may have a list of its own.
        lists = (
            settings.value(each.name, prefix_of(each.name)) for each in settings.named(names.knob)
        )
        self._lists = list(filter(None, lists))
        self._listed: dict[str, tuple[str, Expanded]] = {
            item.upper(): (item, each)
            for each in self._lists
            for item in re.findall(r"[\w.-]+", each.text.partition("#")[0])
        }
        earlier = (each for each in settings.config.overridden if knob_of(each.name) == names.knob)
        self._replaced = {item for each in earlier for item in items(each.raw.upper())}
        self._members: dict[str, list[Setting]] = defaultdict(list)
        for each in settings:
            if name := self._name_in(knob_of(each.name)):
                self._members[name].append(each)
        self._undefined = [name for name in self._listed if not self._is_defined(name)]
        self._undefined = self._undefined[:_MOST_FINDINGS]

    def _name_in(self, knob: str) -> str | None:
        match = re.fullmatch(self._names.member, knob)
        if match is None or knob in known_knobs():
            return None
        # A name may itself end like a suffix.
        whole = knob.removeprefix(self._names.needed[0])
        return whole if whole in self._listed else match[1]

    def _is_defined(self, name: str) -> bool:
        # An empty value is the usual way to turn one off.
        config = self._settings.config
        knobs = [stem + name for stem in self._names.needed]
        is_set = any(self._settings.named(each) or config.macros.find(each) for each in knobs)
        return is_set or config.template_may_define(name)

    def findings(self) -> Iterator[Finding]:
        if any(each.unknown for each in self._lists):
            return
        found = [self._unlisted(*each) for each in islice(self._unlisted_names(), _MOST_FINDINGS)]
        if self._names is not _GROUPS or not self._are_quotas_unused():
            found += map(self._undefined_name, self._undefined)
        yield from (each for each in found if each.severity is not Severity.INFO)
        # One remark is enough for a file that leaves the list, or the settings, to another.
        yield from [each for each in found if each.severity is Severity.INFO][:1]
        if self._names is _GROUPS:
            yield from self._orphans()

    def _unlisted_names(self) -> Iterator[tuple[str, Setting]]:
        for name, members in self._members.items():
            # One that a macro uses is the site's own, and only looks like a setting of the list's.
            unused = [m for m in members if knob_of(m.name) not in self._settings.mentioned]
            is_listed = name in self._listed or self._settings.config.template_may_define(name)
            if unused and not is_listed:
                yield name, unused[0]

    def _is_read(self, knob: str) -> bool:
        return knob in known_knobs() or self._name_in(knob) in self._listed

    def _unlisted(self, name: str, setting: Setting) -> Finding:
        settings, knob = self._settings, self._names.knob
        problem = f"{setting.name} has no effect, as {knob} does not list it"
        if self._lists and name in self._replaced:
            problem += f": {self._lists[-1].place} replaces the list that did"
            advice = f"To add to the list, write {knob} = $({knob}) NAME"
            return at_line(setting, NO_EFFECT, problem, advice)
        if meant := near_miss(name, self._undefined):
            self._undefined.remove(meant)
            problem += f", but lists {self._listed[meant][0]}, which is not defined"
            return at_line(setting, NO_EFFECT, problem, "Spell the name alike in both")
        finding = at_line(setting, NO_EFFECT, problem, f"Add its name to {knob}")
        slip = misspelt(settings, setting, self._is_read)
        return slip or settings.lacking(finding, is_likely=bool(self._lists))

    def _undefined_name(self, name: str) -> Finding:
        item, listed = self._listed[name]
        needed = " or ".join(stem + item for stem in self._names.needed)
        problem = (
            f"{self._names.knob} lists {item}, which {self._names.outcome}, as there is no {needed}"
        )
        line = self._settings.line_with(item, listed)
        finding = at_line(
            line, UNDEFINED_NAME, problem, f"Set {needed}, or take the name off the list"
        )
        return self._settings.lacking(finding, is_likely=bool(self._members))

    def _are_quotas_unused(self) -> bool:
        """Groups that only keep accounts need no quota, if they may run without one."""
        knobs = ("GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP")
        may_run = any(self._settings.number(each, "NEGOTIATOR") for each in knobs)
        return may_run and len(self._undefined) == len(self._listed)

    def _orphans(self) -> Iterator[Finding]:
        # A file that adds to the list may leave the parents to an earlier file.
        lines = [
            each.raw for each in self._settings.config.typed if knob_of(each.name) == _GROUPS.knob
        ]
        is_added_to = all(_GROUPS.knob in each.upper() for each in lines)
        for item, listed in islice(self._listed.values(), _MOST_FINDINGS):
            parent = item.rpartition(".")[0]
            if parent and parent.upper() not in self._listed:
                problem = f"The negotiator ignores {item}, as GROUP_NAMES lacks its parent {parent}"
                line = self._settings.line_with(item, listed)
                finding = at_line(line, NO_EFFECT, problem, f"List {parent} too")
                yield self._settings.lacking(finding, is_likely=not is_added_to)
