"""A submit file read for lint: no command runs, no named file need exist, nothing is refused."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.files.macros.expand import Expanded, Macros, Setting
from scheduler_core.files.macros.lines import (
    FileError,
    Line,
    NotRead,
    Place,
    read_text,
    statement_lines,
)
from scheduler_core.files.submit.commands import known
from scheduler_core.files.submit.commands.elsewhere import CHECKS
from scheduler_core.files.submit.commands.pipeline import custom_steps, standard_steps, unused_keys
from scheduler_core.files.submit.description import Description, Submitter
from scheduler_core.files.submit.queue_statement import Queue
from scheduler_core.files.submit.reader import SubmitReader, full_name

MAX_INSPECTED_STATEMENTS = 1_000
# A stand-in for an item that is not at hand. It is a valid number, name and expression.
_ANY_VALUE = "1"
_AFTER_QUEUE = (
    "HTCondor 25 refuses a second queue statement, and any other line after the first; "
    "put one queue statement last, such as queue NAME from (...) for jobs that differ"
)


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
    #: The lower-case names of the macros that no line sets: the queue statement's, and a DAG's.
    variables: list[str]
    #: The warnings of the whole file, which are all on its last statement.
    warnings: list[FileError] = field(default_factory=list)
    #: The assignments of the whole file, as they were typed.
    typed: list[Setting] = field(default_factory=list)


def inspect_submit(
    path: Path,
    source: list[Line] | None = None,
    variables: Mapping[str, str] | None = None,
) -> list[QueueStatement]:
    """Read each queue statement, as if there were at least one. Bad syntax raises FileError.

    A DAG gives its node's `variables`, and the `source` of a description that it holds itself.
    """
    inspector = _Inspector(path, variables or {})
    lines = statement_lines(read_text(path), str(path)) if source is None else iter(source)
    inspector.read(inspector.watched(lines), os.path.realpath(path), Place(str(path)))
    if not inspector.statements:
        inspector.queue(Queue(1, [], []))
        # With no queue statement it may be a part of another file, which names the executable.
        problems = inspector.statements[0].problems
        problems[:] = [each for each in problems if each.place.line]
    # A step that failed has not asked for all of its keys.
    job = inspector.job
    blank = Description(Macros({}, {}, job.macros.directory), job.submitter, checks_files=False)
    for step in standard_steps(blank):
        with suppress(FileError):
            step(blank)
    job.asked |= blank.asked
    last = inspector.statements[-1]
    last.warnings.extend([*inspector.notes, *job.warnings.values(), *unused_keys(job)])
    if inspector.after_queue:
        last.problems.append(FileError(inspector.after_queue, _AFTER_QUEUE))
    return inspector.statements


def _is_balanced(raw: str) -> bool:
    return raw.count("(") == raw.count(")") and raw.replace('\\"', "").count('"') % 2 == 0


class _Inspector(SubmitReader):
    def __init__(self, path: Path, variables: Mapping[str, str]) -> None:
        # The file will be submitted in another environment than this one.
        super().__init__(str(path), Submitter(path.parent, {}), checks_files=False)
        self.statements: list[QueueStatement] = []
        #: The second queue statement, or else the first line after the only one.
        self.after_queue: Place | None = None
        self._variables = {full_name(name).lower(): text for name, text in variables.items()}
        self.job.place = Place(str(path))
        self.set_cluster(1)

    def watched(self, lines: Iterator[Line]) -> Iterator[Line]:
        for line in lines:
            if self.statements and not self.after_queue:
                self.after_queue = line.place
            yield line

    def failed_guard(self, error: FileError) -> None:
        # The command line may give the macro that the guard misses.
        self.notes.append(NotRead(error.place, f"the file stops here with: {error.problem}"))

    def parse_queue(self, line: Line, following: Iterator[Line]) -> Queue:
        try:
            return super().parse_queue(line, following)
        except FileError:
            if not self.macros.unknown:
                raise
            return Queue(1, [], [])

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
        if len(self.statements) == 1:
            self.after_queue = self.job.place
        items = queue.items[:1] or [(0, ",".join([_ANY_VALUE] * len(queue.variables)))]
        row = next(Queue(1, queue.variables, items, queue.separator).rows())
        self.macros.variables = self._variables | row | {"process": "0"}
        problems: dict[str, FileError] = {}
        settings, unexpanded = self._settings()
        attributes: dict[str, tuple[str, Storable]] = {}
        origins: dict[str, Expanded] = {}
        job = self.job
        for step in (*standard_steps(job), *custom_steps(job), *CHECKS):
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
        # A macro that the file leaves undefined may come from the command line, or from a DAG.
        unsure = {
            each.place for each in settings.values() if each.unknown and _is_balanced(each.raw)
        }
        unsure |= {each.place for key, each in self.macros.settings.items() if key not in settings}
        sure = [each for each in problems.values() if each.place not in unsure]
        sure += [each for each in unexpanded if each not in sure]
        self.statements.append(
            QueueStatement(
                job.place, settings, ad, origins, sure, [*self.macros.variables], typed=self.typed
            )
        )

    def _settings(self) -> tuple[dict[str, Expanded], list[FileError]]:
        settings, problems = {}, []
        for key, setting in self.macros.settings.items():
            used = self.macros.used
            # A macro counts as used only if a key uses it. The steps see to the keys they read.
            self.macros.used = used if known.is_unread_key(key) else set()
            try:
                settings[key] = self.macros.expanded(setting)
            except FileError as problem:
                problems += [] if self.macros.unknown else [problem]
            self.macros.used = used
        return settings, problems
