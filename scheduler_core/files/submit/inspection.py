"""A submit file read for lint: no command runs, no named file need exist, nothing is refused."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.files.macros.expand import Expanded
from scheduler_core.files.macros.lines import FileError, NotRead, Place, read_text, statement_lines
from scheduler_core.files.submit.commands.pipeline import custom_steps, standard_steps, unused_keys
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.queue_statement import Queue
from scheduler_core.files.submit.reader import SubmitReader

MAX_INSPECTED_STATEMENTS = 1_000
# A stand-in for an item that is not at hand. It is a valid number, name and expression.
_ANY_VALUE = "1"
_SUBMIT_SUFFIXES = (".sub", ".submit", ".jdl")
# Lines that only a submit file has. Names that both kinds use, such as LOG, prove nothing.
_SUBMIT_LINE = re.compile(
    r"queue(?:\s+[^=\s]|$)|(?:\+\w+|my\.\w+|executable|arguments|universe|request_(?:cpus|memory"
    r"|disk|gpus)|periodic_(?:hold|release|remove)|on_exit_\w+|cron_(?:minute|hour|month|day_\w+)"
    r"|deferral_time|job_lease_duration|grid_resource)\s*=",
    re.IGNORECASE | re.ASCII,
)
_BLOCK_START = re.compile(r"[^=]*@=\s*(.*)")


@dataclass(frozen=True)
class QueueStatement:
    """The first job of one queue statement."""

    place: Place
    #: The settings by lower-case name; `+Name` is "my.name".
    settings: dict[str, Expanded]
    ad: ClassAd
    #: The setting behind each attribute that has one, by the attribute's lower-case name.
    origins: dict[str, Expanded]
    #: What condor_submit would refuse.
    problems: list[FileError]
    #: The warnings of the whole file, which are all on its last statement.
    warnings: list[FileError] = field(default_factory=list)


def is_submit_file(path: Path) -> bool:
    """Tell a submit file from a condor_config. Raises FileError if it cannot be read."""
    lines = (line.text for line in statement_lines(read_text(path), str(path)))
    for line in lines:
        if _SUBMIT_LINE.match(line):
            return True
        # A configuration's @= block may hold a submit template.
        if block := _BLOCK_START.fullmatch(line):
            next((inner for inner in lines if inner == f"@{block[1]}"), None)
    return path.suffix.lower() in _SUBMIT_SUFFIXES


def inspect_submit(path: Path) -> list[QueueStatement]:
    """Read each queue statement, as if there were at least one. Bad syntax raises FileError."""
    inspector = _Inspector(path)
    inspector.read_file(path)
    if not inspector.statements:
        inspector.queue(Queue(1, [], []))
    warnings = [*inspector.notes, *inspector.job.warnings.values(), *unused_keys(inspector.job)]
    inspector.statements[-1].warnings.extend(warnings)
    return inspector.statements


class _Inspector(SubmitReader):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), Submitter(path.parent), checks_files=False)
        self.statements: list[QueueStatement] = []
        self.job.place = Place(str(path))
        self.set_cluster(1)

    def use(self, category: str, templates: str, place: Place) -> None:
        self.notes.append(NotRead(place, f"use {category} : {templates} was not read"))

    def items_in(self, source: str, place: Place) -> list[str]:
        exists = os.path.isfile(self.folder_for(place) / source)
        return super().items_in(source, place) if exists else []

    def queue(self, queue: Queue) -> None:
        if len(self.statements) == MAX_INSPECTED_STATEMENTS:
            problem = f"only the first {MAX_INSPECTED_STATEMENTS:,} queue statements were read"
            self.job.warnings.setdefault("queue", NotRead(self.job.place, f"queue: {problem}"))
            return
        items = queue.items[:1] or [(0, ",".join([_ANY_VALUE] * len(queue.variables)))]
        self.macros.variables = next(Queue(1, queue.variables, items).rows()) | {"process": "0"}
        problems: dict[str, FileError] = {}
        settings = self._settings(problems)
        attributes: dict[str, tuple[str, Storable]] = {}
        origins: dict[str, Expanded] = {}
        job = self.job
        for step in (*standard_steps(job), *custom_steps(job)):
            asked, job.asked = job.asked, {}
            try:
                made = step(job)
            except FileError as problem:
                made, problems[str(problem)] = {}, problem
            first_asked = next(iter(job.asked), ())
            origin = next((settings[key] for key in first_asked if key in settings), None)
            asked.update(job.asked)
            job.asked = asked
            attributes |= {name.lower(): (name, value) for name, value in made.items()}
            origins |= {name.lower(): origin for name in made if origin}
        ad = ClassAd(dict(attributes.values()) | {"ClusterId": 1, "ProcId": 0})
        statement = QueueStatement(job.place, settings, ad, origins, [*problems.values()])
        self.statements.append(statement)

    def _settings(self, problems: dict[str, FileError]) -> dict[str, Expanded]:
        # A macro counts as used only if a key uses it, so this reading must leave no mark.
        used = set(self.macros.used)
        settings = {}
        for key, setting in self.macros.settings.items():
            try:
                settings[key] = self.macros.expanded(setting)
            except FileError as problem:
                problems[str(problem)] = problem
        self.macros.used = used
        return settings
