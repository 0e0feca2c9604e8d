"""Copies of what a DagReader takes from a DAG's files, so that it can read them in the past."""

from contextlib import suppress
from pathlib import Path

from scheduler_core.files.dag import outline
from scheduler_core.files.dagman_out import DagmanOut, LoggedRun
from scheduler_core.files.macros.lines import FileError
from scheduler_core.model import Job
from scheduler_core.operations.dags.files import CREATED, END_BYTES, DagFiles
from scheduler_core.operations.dags.reader import rescue_files
from scheduler_core.pools.file_copy import FileCopy
from scheduler_core.pools.pool import FilePart, Pool, PoolError


class DagCopier(DagFiles):
    """Keep one while a DAG runs. The copies lack what users gave their nodes and scripts."""

    def __init__(self, pool: Pool, dag: Job) -> None:
        super().__init__(pool, dag)
        self._copies: dict[str, FileCopy] = {}
        #: The stage of the run at which the files other than the log were last read.
        self._stage: object = None

    @property
    def log_size(self) -> int:
        """The bytes of DAGMan's log that the last copies stand for."""
        return self._offset

    def copies(self, dag: Job, longest_log: int) -> dict[str, FileCopy]:
        """By path, with the log last. Of a log that is too long, there is only the end."""
        self._dag, run = dag, LoggedRun()
        try:
            size = self._offset or self._part(self._log, 0, 1).size or 0
            if size > longest_log:
                self._start_again()
                self._out.feed(self._part(self._log, -END_BYTES, END_BYTES).data)
                log = FileCopy("".join(self._out.lines or ()), is_only_the_end=True)
                self._start_again()
            else:
                run = self.logged(dag)
                log = FileCopy("".join(self._out.lines or ()))
        except PoolError as error:
            log = FileCopy.of_failure(error)
        told = bool(run.counts), run.rescue_used, run.rescue_written, log.problem
        if self._stage != (stage := (dag.status, len(self._out.runs), told)):
            self._stage = stage
            self._copy_other_files(dag, run)
        self._copies.pop(self._path(self._log), None)
        # A recording has no environments, so the log must be where it usually is.
        return self._copies | {self._path(self._usual_log): log}

    def _copy_other_files(self, dag: Job, run: LoggedRun) -> None:
        with suppress(FileError):
            self.dag_file()
        with suppress(PoolError):
            self.next_rescue(run)
        rescue_files(self, dag, run, [])
        for path, text in self._texts.items():
            dates = (f"{each[0]}\n" for each in CREATED.finditer(text))
            self._copies[path] = FileCopy("".join([*dates, outline(text, path)]))

    def _new_log(self) -> DagmanOut:
        return DagmanOut(self._dag.id.schedd, lines=[])

    def _part(self, name: str | Path, start: int, limit: int) -> FilePart:
        try:
            part = super()._part(name, start, limit)
        except PoolError as error:
            self._copies[self._path(name)] = FileCopy.of_failure(error)
            raise
        # Of some rescue files, a reader asks only whether they are there.
        self._copies[self._path(name)] = FileCopy("")
        return part
