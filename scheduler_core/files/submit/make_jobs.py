"""A submit file becomes job ads, all of them or none."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from scheduler_core.classad import ClassAd, Expr, Storable, to_expr
from scheduler_core.classad.arguments import split_arguments
from scheduler_core.files.macros import lines
from scheduler_core.files.macros.lines import FileError, Line, Place, excerpt
from scheduler_core.files.submit.commands import executable, pipeline, scheduling
from scheduler_core.files.submit.commands.unsupported import refusal_checks
from scheduler_core.files.submit.description import Attributes, Description, SubmitStep, Submitter
from scheduler_core.files.submit.queue_statement import MAX_JOBS, Queue
from scheduler_core.files.submit.reader import SubmitReader, full_name

#: An ad as text: each attribute's name, with its expression in new syntax.
Texts: TypeAlias = dict[str, str]
_COMMAND_LINE = Place("the command line")


class MadeJob(NamedTuple):
    #: What neighbouring jobs share, as one object.
    base: ClassAd
    #: The job's own attributes, without ProcId, since a queue numbers the jobs in their order.
    own: Mapping[str, Expr]


class ClusterText(NamedTuple):
    number: int
    #: The first job's value for each attribute that all have.
    common: Texts
    jobs: list[Texts]


def cluster_text(number: int, jobs: Sequence[MadeJob]) -> ClusterText:
    bases = {id(job.base): job.base for job in jobs}
    texts = {key: _texts(dict(base.pairs())) for key, base in bases.items()}
    common = texts[id(jobs[0].base)] | _texts(jobs[0].own)
    for key, names in {(id(base), frozenset(own)) for base, own in jobs}:
        common = {n: text for n, text in common.items() if n in texts[key] or n in names}

    def added(given: Texts) -> Texts:
        return {name: text for name, text in given.items() if common.get(name) != text}

    rests = {key: added(base) for key, base in texts.items()}
    return ClusterText(number, common, [added(rests[id(b)] | _texts(own)) for b, own in jobs])


def _texts(exprs: Mapping[str, Expr]) -> Texts:
    return {name: expr.text for name, expr in exprs.items()}


@dataclass(frozen=True)
class ExpandedSubmit:
    #: The jobs by cluster number.
    jobs: dict[int, list[MadeJob]]
    warnings: list[str]

    @cached_property
    def ads(self) -> list[ClassAd]:
        return [
            base.updated({**own, "ProcId": Expr(str(proc))})
            for cluster in self.jobs.values()
            for proc, (base, own) in enumerate(cluster)
        ]

    def clusters(self) -> list[ClusterText]:
        return [cluster_text(number, jobs) for number, jobs in self.jobs.items()]


def expand_submit(
    source: Path | str,
    overrides: Sequence[str] = (),
    *,
    submitter: Submitter | None = None,
    next_cluster: Callable[[], int] | None = None,
) -> ExpandedSubmit:
    """The jobs of a submit file, or of its text. Raises FileError.

    As with condor_submit, each NAME=VALUE in `overrides` counts as a line before the file's first.
    `next_cluster` is called for the first job, and again where `executable` is set anew.
    """
    name = str(source) if isinstance(source, Path) else "submit description"
    next_cluster = next_cluster or itertools.count(1).__next__
    expander = _Expander(name, submitter or Submitter(), next_cluster)
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or "\0" in override:
            raise FileError(_COMMAND_LINE, f"{excerpt(override)} is not NAME=VALUE")
        expander.assign(key.strip(), value.strip(), _COMMAND_LINE)
    if isinstance(source, Path):
        expander.read_file(source)
    else:
        expander.read(lines.statement_lines(source, name), name, Place(name))
    if not expander.has_queued:
        raise FileError(Place(name), "it has no queue statement, so it makes no jobs")
    return ExpandedSubmit(expander.jobs, [str(warning) for warning in expander.warnings()])


@dataclass(frozen=True)
class _Plan:
    """What jobs share, and the steps that must run for each of them."""

    base: ClassAd
    varying: list[Callable[[Description], Attributes | None]]
    variables: list[str]


class _Expander(SubmitReader):
    def __init__(self, file: str, submitter: Submitter, next_cluster: Callable[[], int]) -> None:
        super().__init__(file, submitter, checks_files=True)
        self.jobs: dict[int, list[MadeJob]] = {}
        self.has_queued = False
        self._next_cluster = next_cluster
        self._cluster = self._job_count = 0
        self._cluster_executable: str | None = None
        self._plan: _Plan | None = None
        self._set_since_queue: list[Line] = []

    def assign(self, name: str, raw: str, place: Place) -> None:
        key = full_name(name).lower()
        earlier = self.macros.settings.get(key)
        is_replaced = earlier and earlier.place == _COMMAND_LINE != place
        if is_replaced and f"$({key}" not in raw.lower():
            self.notes.append(FileError(place, f"{name}: this replaces the command line's value"))
        # Generated files set the same few keys before each of thousands of queue statements.
        # Once those keys count as varying, one plan serves all the statements.
        if self.has_queued and key not in self.macros.reassigned:
            self.macros.reassigned.add(key)
            self._plan = None
        self._set_since_queue.append(Line(name, place))
        super().assign(name, raw, place)

    def use(self, category: str, templates: str, place: Place) -> None:
        raise FileError(place, "the embedded scheduler has no submit templates; use include")

    def missing_include(self, error: FileError) -> None:
        raise error

    def output_of(self, command: str, place: Place) -> str:
        """Run the command as condor_submit does: as the submitter, with no shell."""
        import subprocess

        try:
            with subprocess.Popen(
                split_arguments(command) or [""],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                cwd=self.macros.directory,
                env=self.macros.environment,
            ) as process:
                assert process.stdout is not None
                output = lines.read_stream(process.stdout, command)
        except (OSError, ValueError) as error:
            raise FileError(place, f"cannot run {excerpt(command)}: {error}") from None
        if process.returncode:
            raise FileError(place, f"{excerpt(command)} failed with status {process.returncode}")
        return output

    def warnings(self) -> list[FileError]:
        late = [
            FileError(place, f"{name}: it comes after the last queue statement, so no job has it")
            for name, place in self._set_since_queue
        ]
        unused = pipeline.unused_keys(self.job) if self.jobs else []
        return [*self.notes, *self.job.warnings.values(), *unused, *late]

    def queue(self, queue: Queue) -> None:
        self.has_queued = True
        self._set_since_queue.clear()
        count = queue.count * len(queue.items)
        self._job_count += count
        if self._job_count > MAX_JOBS:
            raise FileError(self.job.place, f"one submit may make at most {MAX_JOBS:,} jobs")
        if count == 0:
            self.notes.append(FileError(self.job.place, "this queue statement makes no jobs"))
            return
        if suspicious_item := queue.suspicious_item():
            self.notes.append(FileError(self.job.place, suspicious_item))
        self._choose_cluster()
        if self._plan and self._plan.variables != queue.variables:
            self._plan = None
        made = self.jobs.setdefault(self._cluster, [])
        for row in queue.rows():
            self.macros.variables = row | {"process": str(len(made))}
            self._plan = self._plan or self._make_plan(queue.variables)
            own: dict[str, Storable] = {}
            for step in self._plan.varying:
                own.update(step(self.job) or {})
            made.append(MadeJob(self._plan.base, {n: to_expr(value) for n, value in own.items()}))

    def _choose_cluster(self) -> None:
        setting = self.job.setting(*executable.EXECUTABLE)
        program = setting.raw if setting else ""
        if program != self._cluster_executable:
            self._cluster_executable = program
            self._cluster = self._next_cluster()
            self.set_cluster(self._cluster)
            self._plan = None

    def _make_plan(self, variables: list[str]) -> _Plan:
        job = self.job
        forced = set(pipeline.custom_keys(job))
        standard = [_skipping(forced, step) for step in pipeline.standard_steps(job)]
        custom = pipeline.custom_steps(job)
        common: dict[str, Storable] = {"MyType": "Job", "TargetType": "Machine"}
        varying = []
        for step in (*refusal_checks(job), *standard, scheduling.cron_check, *custom):
            self.macros.varied = False
            attributes = step(job)
            if self.macros.varied:
                varying.append(step)
            else:
                common.update(attributes or {})
        return _Plan(ClassAd(common | {"ClusterId": self._cluster}), varying, variables)


def _skipping(forced: set[str], step: SubmitStep) -> SubmitStep:
    if not forced:
        return step
    return lambda job: {name: v for name, v in step(job).items() if name.lower() not in forced}
