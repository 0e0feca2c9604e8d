"""The statements that submit files and condor_config share: assignments, includes, messages."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from scheduler_core.files.macros.conditionals import Conditions
from scheduler_core.files.macros.expand import Macros
from scheduler_core.files.macros.lines import (
    FileError,
    Line,
    Place,
    excerpt,
    read_text,
    statement_lines,
)

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 1_000

_ASSIGNMENT = re.compile(
    r"(?P<name>(?>(?:\$\([^()]*\)|[^\s=:@])+))\s*+"
    r"(?:(?P<block>@)|(?<=\s)\+(?P<joiner>&&|\|\||[,;|&*]?))?=\s*(?P<value>.*)"
)
_KEYWORD = re.compile(r"@?(include|use|error|warning)(\s[^:=]*|):\s*(.*)", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"[\w./]+", re.ASCII)


class StatementReader(ABC):
    """Reads statements into `macros`. A subclass adds what only its kind of file may say."""

    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self.notes: list[FileError] = []
        self._open_sources: list[str] = []
        self._sources_read = 0

    @abstractmethod
    def other(self, line: Line, following: Iterator[Line]) -> None:
        """Handle a line that is none of the shared statements."""

    @abstractmethod
    def use(self, category: str, templates: str, place: Place) -> None: ...

    @abstractmethod
    def folder_for(self, place: Place) -> Path:
        """Where a relative path on that line starts."""

    def missing_include(self, error: FileError) -> None:
        self.notes.append(error)

    def output_of(self, command: str, place: Place) -> str | None:
        """What a command that the file names prints; None if it is not run."""
        self.notes.append(FileError(place, f"the command {excerpt(command)} was not run"))
        return None

    def assign(self, name: str, raw: str, place: Place) -> None:
        if not _NAME.fullmatch(name):
            problem = f"{excerpt(name)} is not a name; use letters, digits, _ and ."
            raise FileError(place, problem)
        self.macros.define(name, raw, place)

    def read_file(self, path: Path, blame: Place | None = None) -> None:
        lines = statement_lines(read_text(path, blame), str(path))
        self.read(lines, os.path.realpath(path), blame or Place(str(path)))

    def read(self, lines: Iterator[Line], identity: str, blame: Place) -> None:
        self._sources_read += 1
        if identity in self._open_sources:
            raise FileError(blame, f"{excerpt(identity)} includes itself")
        if len(self._open_sources) > MAX_INCLUDE_DEPTH or self._sources_read > MAX_INCLUDES:
            limits = f"{MAX_INCLUDE_DEPTH} deep and {MAX_INCLUDES:,} in all"
            raise FileError(blame, f"includes are limited to {limits}")
        self._open_sources.append(identity)
        conditions = Conditions(self.macros)
        for line in lines:
            if conditions.take(line):
                continue
            if assignment := _ASSIGNMENT.fullmatch(line.text):
                value = _value(assignment, line.place, lines)
                if conditions.is_active:
                    self._assignment(assignment["name"], assignment["joiner"], value, line.place)
            elif conditions.is_active:
                self._statement(line, lines)
        conditions.finish()
        self._open_sources.pop()

    def _assignment(self, name: str, joiner: str | None, value: str, place: Place) -> None:
        name = self.macros.expand(name, place)
        earlier = self.macros.find(name)
        if joiner is not None and earlier and earlier.raw:
            value = earlier.raw + (f" {joiner} " if len(joiner) == 2 else joiner or " ") + value
        self.assign(name, value, place)

    def _statement(self, line: Line, following: Iterator[Line]) -> None:
        match = _KEYWORD.fullmatch(line.text)
        if match is None:
            self.other(line, following)
            return
        keyword, options, rest = match[1].lower(), match[2].strip(), match[3]
        if keyword == "use":
            self.use(options, rest, line.place)
            return
        rest = self.macros.expand(rest, line.place)
        if keyword == "include":
            self._include(options.lower().split(), rest, line.place)
        elif keyword == "warning":
            self.notes.append(FileError(line.place, rest))
        else:
            raise FileError(line.place, rest)

    def _include(self, options: list[str], target: str, place: Place) -> None:
        if "command" in options or target.endswith("|"):
            command = target.removesuffix("|").strip()
            if output := self.output_of(command, place):
                self.read(statement_lines(output, f"{command} |"), command, place)
            return
        if options not in ([], ["ifexist"], ["ifexists"]):
            raise FileError(place, "write include : FILE, or include ifexist : FILE")
        path = self.folder_for(place) / target
        if os.path.isfile(path):
            self.read_file(path, place)
        elif not options:
            self.missing_include(FileError(place, f"there is no file {excerpt(target)} to include"))


def _value(assignment: re.Match[str], place: Place, following: Iterator[Line]) -> str:
    """What stands after `=`, or the lines between `@=tag` and `@tag`."""
    if not assignment["block"]:
        return assignment["value"]
    end = "@" + assignment["value"]
    body: list[str] = []
    for line in following:
        if line.text == end:
            return "\n".join(body)
        body.append(line.text)
    raise FileError(place, f"this block has no closing {excerpt(end)}")
