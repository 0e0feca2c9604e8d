"""The statements of condor_config files, and the settings that they leave."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from scheduler_core.files.condor_config.defaults import DEFAULTS
from scheduler_core.files.condor_config.metaknobs import TEMPLATES
from scheduler_core.files.macros.expand import Expanded, Macros
from scheduler_core.files.macros.lines import FileError, Line, Place, excerpt
from scheduler_core.files.macros.statements import StatementReader

_OLD_ASSIGNMENT = re.compile(r"([\w.]+)\s*:\s*(.*)", re.ASCII)
_TEMPLATE = re.compile(r"(\w+)\s*(?:\(((?>(?:[^()]|\([^()]*\))*))\))?")
_CATEGORIES = ("feature", "policy", "role", "security")


class Config:
    """A configuration. Reading a value raises FileError if its macros cannot be expanded."""

    def __init__(self, macros: Macros, notes: list[FileError]) -> None:
        self._macros = macros
        #: What was left unread, such as a command or a missing include, and the files' warnings.
        self.notes = notes

    def get(self, name: str, daemon: str = "") -> Expanded | None:
        """The value that `daemon`, such as "STARTD", sees. A default has no place."""
        self._macros.prefix = daemon.lower()
        setting = self._macros.find(name)
        return self._macros.expanded(setting) if setting else None

    def settings(self) -> list[Expanded]:
        """The last value of everything that the files and their templates set."""
        found = (self.get(key, daemon=key.rpartition(".")[0]) for key in self._macros.settings)
        return list(filter(None, found))

    def expand(self, text: str) -> str:
        self._macros.prefix = ""
        return self._macros.expand(text, Place("the text"))


def read_config(*paths: Path) -> Config:
    """Read the files in order, with what they include. Bad syntax raises FileError."""
    root = os.path.abspath(paths[0].parent) if paths else ""
    reader = _ConfigReader(Macros(DEFAULTS | {"CONFIG_ROOT": root}, os.environ, root))
    for path in paths:
        reader.read_file(path)
    return Config(reader.macros, reader.notes)


class _ConfigReader(StatementReader):
    def folder_for(self, place: Place) -> Path:
        return Path(place.file).parent

    def other(self, line: Line, following: Iterator[Line]) -> None:
        if match := _OLD_ASSIGNMENT.fullmatch(line.text):
            self.assign(match[1], match[2], line.place)
        elif not re.fullmatch(r"\[\S*", line.text):  # HTCondor skips a [section] heading.
            raise FileError(line.place, f"{excerpt(line.text)} is not NAME = VALUE")

    def use(self, category: str, templates: str, place: Place) -> None:
        if category.lower() not in _CATEGORIES:
            raise FileError(place, "write use POLICY, FEATURE, ROLE or SECURITY : TEMPLATE")
        for name, listed in _TEMPLATE.findall(templates):
            template = TEMPLATES.get(f"{category}:{name}".lower())
            if template is None:
                if category.lower() == "policy":
                    self.notes.append(FileError(place, f"the template POLICY:{name} was not read"))
                continue
            arguments = [argument.strip() for argument in listed.split(",") if argument.strip()]
            try:
                assignments = list(template(arguments, self._is_set))
            except ValueError as error:
                raise FileError(place, f"use {category}:{name}: {error}") from None
            for setting, raw in assignments:
                self.assign(setting, raw, place)

    def _is_set(self, name: str) -> bool:
        setting = self.macros.find(name)
        return setting is not None and setting.raw != ""
