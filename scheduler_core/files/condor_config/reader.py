"""The statements of condor_config files, and the settings that they leave."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from scheduler_core.files.condor_config.defaults import DEFAULTS
from scheduler_core.files.condor_config.knobs import known_knobs, template_names
from scheduler_core.files.condor_config.metaknobs import TEMPLATES
from scheduler_core.files.macros.expand import Expanded, Macros, Setting
from scheduler_core.files.macros.lines import FileError, Line, Place, excerpt
from scheduler_core.files.macros.statements import StatementReader

_OLD_ASSIGNMENT = re.compile(r"([\w.]+)\s*:\s*(.*)", re.ASCII)
_TEMPLATE = re.compile(r"(\w+)\s*(?:\(((?>(?:[^()]|\([^()]*\))*))\))?")
#: The daemons, transforms and requirements that HTCondor's templates define.
_STOCK_NAMES = frozenset({
    "ANNEXJOBSEXCLUSIVELY", "AP_COLLECTOR", "ASSIGNACCOUNTINGGROUP", "ASSIGNANNEX",
    "CHECKPOINTSTORAGE", "CHECKREQUESTEDGROUP",
    "PELICANCACHE", "PELICANRETRY", "REJECTINVALIDCHECKPOINTDESTINATION", "REQUIREPROJECTNAME",
    "SETPROJECTNAME", "VALIDATECHECKPOINTDESTINATION",
})  # fmt: skip
#: Those that are named after an argument of the template.
_MADE_BY_TEMPLATE = re.compile(r"(?:COLLECTOR|SET|REQUIRE)(\w+)")


def read_config(*paths: Path) -> "Config":
    """Read the files in order, with what they include. A file is read up to its first fault."""
    root = os.path.abspath(paths[0].parent) if paths else ""
    stock = {name: knob.default for name, knob in known_knobs().items() if knob.default}
    config = Config(Macros(stock | DEFAULTS | {"CONFIG_ROOT": root}, os.environ, root))
    for path in paths:
        try:
            config.read_file(path)
        except FileError as problem:
            config.problems.append(problem)
    return config


class Config(StatementReader):
    """A configuration. Reading a value raises FileError if its macros cannot be expanded."""

    def __init__(self, macros: Macros) -> None:
        super().__init__(macros)
        #: The lines at which HTCondor would stop.
        self.problems: list[FileError] = []
        #: The values that a later line replaced without building on them, oldest first.
        self.overridden: list[Setting] = []
        #: The arguments, in capitals, of the templates that are not modelled.
        self.template_words: set[str] = set()

    def get(self, name: str, daemon: str = "") -> Expanded | None:
        """The value that `daemon`, such as "STARTD", sees. A default has no place."""
        self.macros.prefix = daemon.lower()
        setting = self.macros.find(name)
        return self.macros.expanded(setting) if setting else None

    def template_may_define(self, name: str) -> bool:
        """Whether a daemon, transform or requirement may come from a template that was not read."""
        made_from = _MADE_BY_TEMPLATE.fullmatch(name)
        return name in _STOCK_NAMES or bool(made_from and made_from[1] in self.template_words)

    def assign(self, name: str, raw: str, place: Place) -> None:
        self._note_override(name, raw)
        super().assign(name, raw, place)

    def _note_override(self, name: str, raw: str) -> None:
        earlier = self.macros.settings.get(name.lower())
        if earlier and not re.search(rf"\$\({re.escape(name)}[):]", raw, re.IGNORECASE):
            self.overridden.append(earlier)

    def failed_guard(self, error: FileError) -> None:
        # A file that was not named may have the setting that the guard misses.
        self.notes.append(FileError(error.place, f"the file stops here with: {error.problem}"))

    def folder_for(self, place: Place) -> Path:
        return Path(place.file).parent

    def other(self, line: Line, following: Iterator[Line]) -> None:
        if match := _OLD_ASSIGNMENT.fullmatch(line.text):
            self.assign(match[1], match[2], line.place)
        elif not re.fullmatch(r"\[\S*", line.text):  # HTCondor skips a [section] heading.
            raise FileError(line.place, f"{excerpt(line.text)} is not NAME = VALUE")

    def use(self, category: str, templates: str, place: Place) -> None:
        known = template_names(category)
        if not known:
            raise FileError(place, "write use POLICY, FEATURE, ROLE or SECURITY : TEMPLATE")
        for name, listed in _TEMPLATE.findall(self.macros.expand(templates, place)):
            if name.lower() not in map(str.lower, known):
                raise FileError(place, _no_template(category, name, known))
            template = TEMPLATES.get(f"{category}:{name}".lower())
            if template is None:
                self.template_words.update(re.findall(r"\w+", listed.upper()))
                if category.lower() == "policy":
                    self.notes.append(FileError(place, f"the template POLICY:{name} was not read"))
                continue
            arguments = [argument.strip() for argument in listed.split(",") if argument.strip()]
            try:
                assignments = list(template(arguments, self._is_set))
            except ValueError as error:
                raise FileError(place, f"use {category}:{name}: {error}") from None
            for setting, raw in assignments:
                self._note_override(setting, raw)
                self.macros.define(setting, raw, place)

    def _is_set(self, name: str) -> bool:
        setting = self.macros.find(name)
        return setting is not None and setting.raw != ""


def _no_template(category: str, name: str, known: list[str]) -> str:
    import difflib

    likely = difflib.get_close_matches(name[:100].upper(), list(map(str.upper, known)), n=1)
    hint = f"; did you mean {likely[0]}?" if likely else ""
    return f"HTCondor 25 has no template {category} : {name}{hint}"
