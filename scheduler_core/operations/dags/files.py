"""The files of one DAGMan job, read as any job's files are: with its owner's rights."""

import os
import re
from calendar import timegm
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from scheduler_core.classad.ad import NotFetched
from scheduler_core.files.dag import Dag, read_spliced
from scheduler_core.files.dagman_out import DagmanOut, LoggedRun
from scheduler_core.files.macros.lines import MAX_FILE_BYTES, NotRead, Place
from scheduler_core.files.submit.arguments import job_arguments, job_environment
from scheduler_core.model import Job
from scheduler_core.model.units import MB
from scheduler_core.pools.pool import FilePart, NotWritten, Pool, PoolError, Refused, Stream
from scheduler_core.support.cancel import checkpoint

_PIECE_BYTES, END_BYTES, _LONGEST_LOG = 4 * MB, MB // 16, 1024 * MB
CREATED = re.compile(r"# Created (0?[1-9]|1[0-2])/(\d\d?)/([12]\d{3}) (\d\d):(\d\d):(\d\d) UTC")
_DONE = re.compile(r"^DONE[ \t]+(\S+)", re.MULTILINE | re.IGNORECASE)


class RescueFile(NamedTuple):
    path: str
    #: The nodes that it marks as done.
    done: list[str]


class DagFiles:
    """Keep one while a DAG is followed, since it reads only what is new. Raises PoolError."""

    def __init__(self, pool: Pool, dag: Job) -> None:
        self._pool, self._dag = pool, dag
        self._out, self._offset = self._new_log(), 0
        self._file: Dag | None = None
        self._texts: dict[str, str] = {}
        self._words, environment = list[str](), dict[str, str]()
        with suppress(ValueError, NotFetched):  # A recording has no environments.
            self._words = job_arguments(dag.ad)
            environment = job_environment(dag.ad)
        self._names = [name for flag, name in pairwise(self._words) if flag.lower() == "-dag"]
        self._usual_log = f"{self._names[0]}.dagman.out" if self._names else ""
        self._log = environment.get("_CONDOR_DAGMAN_LOG", self._usual_log)

    def _new_log(self) -> DagmanOut:
        return DagmanOut(self._dag.id.schedd)

    def _start_again(self) -> None:
        self._out, self._offset = self._new_log(), 0

    def _path(self, name: str | Path) -> str:
        return os.path.normpath(os.path.join(self._dag.ad.string("Iwd"), name))

    def _part(self, name: str | Path, start: int, limit: int) -> FilePart:
        if not name:
            raise Refused(f"job {self._dag.id} names no DAG file")
        # A pool reads only the files that a job names, so this one takes its event log's place.
        ad = self._dag.ad.without("MATCH_EXP_UserLog").updated({"UserLog": self._path(name)})
        return self._pool.read_file(replace(self._dag, ad=ad), Stream.LOG, start=start, limit=limit)

    def _pieces(self, name: str | Path, start: int, longest: int) -> Iterator[bytes]:
        while True:
            part = self._part(name, start, _PIECE_BYTES)
            if not start <= (part.size or 0) <= longest:
                raise Refused(f"{part.place} has shrunk, or is over {longest // MB:,} MB")
            yield part.data
            start += len(part.data)
            if len(part.data) < _PIECE_BYTES:
                return

    def _text(self, name: str | Path) -> str:
        if (path := self._path(name)) not in self._texts:
            data = b"".join(self._pieces(path, 0, MAX_FILE_BYTES))
            self._texts[path] = data.decode(errors="replace")
        return self._texts[path]

    def latest_counts(self) -> dict[str, int]:
        """Of a DAG that runs, from the end of its log alone. Empty if they are not there."""
        out = DagmanOut()
        out.feed(self._part(self._log, -END_BYTES, END_BYTES).data)
        run = out.run_of(self._dag)
        return run.counts if run else {}

    def logged(self, dag: Job) -> LoggedRun:
        """`dag` is the job as it is now."""
        self._dag = dag
        try:
            for piece in self._pieces(self._log, self._offset, _LONGEST_LOG):
                self._out.feed(piece)
                self._offset += len(piece)
                checkpoint()
        except Refused:
            self._start_again()
            raise
        if run := self._out.run_of(dag):
            return run
        raise Refused(f"{self._path(self._log)} has nothing on job {dag.id}")

    def has_later_run(self, run: LoggedRun) -> bool:
        return run is not self._out.runs[-1]

    def dag_file(self) -> Dag:
        """Raises FileError too."""

        def read(path: Path, named_at: Place | None) -> str:
            try:
                return self._text(path)
            except PoolError as error:
                raise NotRead(named_at or Place(path.name), str(error)) from None

        if self._file is None:
            # DAGMan numbers the nodes of several files, and reads from each file's folder if told.
            in_place = "-usedagdir" in map(str.lower, self._words)
            paths = [Path(self._path(name)) for name in self._names]
            files = {
                f"{number}." * (len(paths) > 1): (path, path.parent if in_place else Path())
                for number, path in enumerate(paths)
            }
            self._file = read_spliced(files, read)
        return self._file

    def rescue(self, names: Iterable[str], earliest: float, latest: float) -> RescueFile | None:
        """The one of these rescue files that was written between these times.

        A later run with -force adds .old to the name, and may then write another in its place.
        """
        for name in (each for stem in filter(None, names) for each in (stem, f"{stem}.old")):
            with suppress(Refused):
                text = self._text(name)
                if created := CREATED.search(text):
                    month, day, year, *clock = map(int, created.groups())
                    if not earliest <= timegm((year, month, day, *clock)) <= latest:
                        continue
                return RescueFile(self._path(name), _DONE.findall(text))
        return None

    def rescue_names(self, first: int = 1, last: int = 999) -> list[str]:
        """The rescue files that are there from the number `first` on, and then the next to be."""
        if not (self._names and last):
            return []
        stem, names = self._names[0] + "_multi" * (len(self._names) > 1), []
        with suppress(NotWritten):
            for number in range(min(first, last), last + 1):
                names.append(f"{stem}.rescue{number:03}")
                self._part(names[-1], 0, 1)
        return names

    def next_rescue(self, run: LoggedRun) -> str | None:
        used = re.search(r"\.rescue(\d+)$", run.rescue_used)
        most = run.settings.get("DAGMAN_MAX_RESCUE_NUM", 0)
        names = self.rescue_names(int(used[1]) + 1 if used else 1, most)
        return self._path(names[-1]) if names else None
