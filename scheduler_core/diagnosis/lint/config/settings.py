"""The settings that a configuration ends up with, for the checks that look at several at once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.locations import Assignments, reported
from scheduler_core.files.condor_config.defaults import DETECTED
from scheduler_core.files.condor_config.reader import Config
from scheduler_core.files.macros.expand import Expanded, Setting
from scheduler_core.files.macros.functions import constant_value
from scheduler_core.files.macros.lines import FileError, Place

NO_EFFECT = Rule("no-effect", Severity.WARNING, "HTCondor does not use the setting.")
# A dot in the name of a group or a limit is part of that name.
_PREFIX = re.compile(r"(?:(?!GROUP_|CONCURRENCY_LIMIT_)[^.]*\.)*")


def knob_of(name: str) -> str:
    """A setting's name in capitals, without a daemon's prefix."""
    return _PREFIX.sub("", name.upper(), count=1)


def prefix_of(name: str) -> str:
    return name.upper().removesuffix(knob_of(name)).removesuffix(".")


def items(text: str) -> list[str]:
    """The items of a list. A comment after it is a finding of its own, and is left out."""
    return re.findall(r"[^\s,]+", text.partition("#")[0])


def at_line(line: Setting | Expanded, rule: Rule, problem: str, advice: str) -> Finding:
    finding = reported(FileError(line.place or Place(""), problem), rule, advice)
    return replace(finding, subjects=(line.name,))


class FinalSettings:
    def __init__(self, config: Config, *, is_whole: bool) -> None:
        self.config = config
        #: Whether no other file can add to the settings. A file alone may be part of a config.d.
        self.is_whole = is_whole and not (config.notes or config.problems)
        self._lines = Assignments(config.typed)
        self._by_knob: dict[str, list[Setting]] = defaultdict(list)
        for each in self:
            self._by_knob[knob_of(each.name)].append(each)
        #: The words, in capitals, that the files use anywhere but in the value of that very name.
        self.mentioned = {name.upper() for name in config.macros.used} | config.template_words
        for each in config.typed:
            self.mentioned |= set(re.findall(r"\w+", each.raw.upper())) - {knob_of(each.name)}

    def __iter__(self) -> Iterator[Setting]:
        return (each for each in self.config.macros.settings.values() if each.raw)

    def named(self, knob: str) -> list[Setting]:
        """The settings of this name that have a value, with any prefix or none."""
        return self._by_knob.get(knob, [])

    def value(self, name: str, daemon: str = "") -> Expanded | None:
        """What the files give `daemon`. None if that is nothing, or cannot be expanded."""
        with suppress(FileError):
            found = self.config.get(name, daemon)
            return found if found and found.place and (found.text or found.unknown) else None
        return None

    def exact(self, name: str, daemon: str) -> str | None:
        """A value, empty if it is unset. None if it depends on the machine or on another file."""
        macros = self.config.macros
        macros.used = set()
        if not (found := self.value(name, daemon)):
            return ""
        sources = (macros.find(each) for each in macros.used if each.upper() in DETECTED)
        is_exact = not found.unknown and all(each and each.place for each in sources)
        return found.text.strip() if is_exact else None

    def number(self, name: str, daemon: str) -> float:
        """An exact number or boolean, or else 0."""
        value = constant_value(self.exact(name, daemon) or "0")
        return max(0, value) if isinstance(value, int | float) else 0

    def line_with(self, item: str, setting: Expanded) -> Setting | Expanded:
        """The line at which an item of a list was typed, which may be that of a macro."""
        if item not in items(self._lines.typed(setting.place)):
            # A template's line is not typed, but may build on the earlier value.
            lines = self._lines.behind(setting.place, f"$({setting.name}) {setting.raw}")
            return next((each for each in lines if item in items(each.raw)), setting)
        return setting

    def lacking(self, finding: Finding, *, is_likely: bool = False) -> Finding:
        """A finding that a setting is missing. It is a remark if another file may well have it."""
        if self.is_whole:
            return finding
        headline = f"{finding.headline[:-1]} in the files that were read."
        severity = finding.severity if is_likely else Severity.INFO
        return replace(finding, headline=headline, severity=severity)
