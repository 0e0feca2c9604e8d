"""A pool that was saved to files, and the saving of one."""

import os
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, write_ads
from scheduler_core.classad.formats.text_window import Progress
from scheduler_core.classad.secrets import (
    is_secret_name,
    may_have_inline_secrets,
    may_hold_a_secret,
    without_inline_secrets,
)
from scheduler_core.model import Ability, Job, Listing, Snapshot
from scheduler_core.model.job import Chosen, select
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.pools.dump.reader import file_of, read_dump, schedds_of
from scheduler_core.pools.pool import (
    BadRequest,
    FilePart,
    Pool,
    PoolInfo,
    Refs,
    Refused,
    Stream,
    require,
)
from scheduler_core.pools.schedd_names import check_schedds


class DumpPool(Pool):
    """A folder with jobs.ads and slots.ads, or with only a history. Read on first use."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        progress: Progress | None = None,
        lazily: bool = False,
    ) -> None:
        """`lazily` suits a single question: wide slots are read sooner, and take more memory."""
        #: Called on the reading thread with the fraction read, and with 1 only at the end.
        self.progress = progress
        self._folder, self._lazily = Path(folder), lazily
        if not self._folder.is_dir():
            raise BadRequest(f"{folder} is not a folder; a dump is a folder with jobs.ads in it")
        self._abilities = frozenset([Ability.HISTORY] if file_of(self._folder, "history") else [])
        lacking = [part for part in ("jobs", "slots") if file_of(self._folder, part) is None]
        if lacking and not self._abilities:
            raise BadRequest(f"{folder} has neither {lacking[0]}.ads nor {lacking[0]}.json")
        #: Warnings for every question but one about the history.
        self._gaps = [f"{folder} has no {part}.ads, so its {part} are unknown" for part in lacking]
        self._snapshot: Snapshot | None = None
        self._reading = threading.Lock()

    @property
    def info(self) -> PoolInfo:
        name, offered = str(self._folder), self._abilities
        return PoolInfo(name=name, kind="dump", abilities=offered, is_live=False, is_read_only=True)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        with self._reading:
            if self._snapshot is None:
                dump = read_dump(
                    self._folder, lambda done: self._report(0.99 * done), lazily=self._lazily
                )
                self._snapshot = replace(dump, warnings=(*dump.warnings, *self._gaps))
                self._report(1)
            return self._snapshot

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        dump = self.snapshot()
        jobs = self._select(dump.jobs, refs, constraint)
        factories = self._select(dump.factories, refs, constraint)
        return Listing(jobs=jobs, factories=factories, feeds=dump.feeds, warnings=dump.warnings)

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        require(self, Ability.HISTORY)
        dump = self.snapshot()
        jobs = self._select(dump.history, refs, constraint)[: max(0, limit)]
        warnings = tuple(each for each in dump.warnings if each not in self._gaps)
        return Listing(jobs=jobs, feeds=dump.feeds, warnings=warnings)

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        """Only an event log that was copied into the folder. The ad's own path is never opened."""
        from scheduler_core.pools.read_job_file import path_of  # slow to import

        if stream is not Stream.LOG:
            raise Refused(f"a dump has no job's {stream}")
        path = self._folder / os.path.basename(path_of(job, stream))
        try:
            if path.is_symlink() or not path.is_file():
                raise Refused(f"the dump has no copy of the job's log, {path.name}")
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                start = file.seek(max(0, size + start) if start < 0 else start)
                return FilePart(place=str(path), data=file.read(limit), start=start, size=size)
        except OSError as error:
            raise Refused(f"cannot read {path}: {error.strerror}") from None

    def _select(
        self, candidates: Iterable[Chosen], refs: Refs, constraint: Expr | None
    ) -> tuple[Chosen, ...]:
        if refs is not None:
            if any(ref.schedd for ref in refs):
                check_schedds(refs, self._schedds)
            refs = [
                ref._replace(schedd="") if ref.schedd and {ref.schedd} == self._schedds else ref
                for ref in refs
            ]
            clusters = {ref.cluster for ref in refs}
            candidates = [each for each in candidates if each.id.cluster in clusters]
        try:
            return select(candidates, refs, constraint, self.snapshot().context)
        except BudgetExceeded as error:
            raise BadRequest(f"the constraint was stopped: {error}") from None

    @cached_property
    def _schedds(self) -> set[str]:
        dump = self.snapshot()
        gaps = {feed.schedd for feed in dump.failures if feed.schedd}
        return gaps | set(schedds_of([job.ad for job in dump.jobs or dump.history]))

    def _report(self, done: float) -> None:
        if self.progress:
            self.progress(done)


def save_dump(snapshot: Snapshot, folder: Path) -> None:
    """Save a snapshot whose jobs are whole, without its secrets. Raises OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    # Written aside first, so that a failure leaves an earlier dump as it was.
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        paths = {Path(aside, f"{part.file}.ads"): part for part in PARTS.values()}
        for path, part in paths.items():
            ads = part.to_ads(snapshot)
            if ads is not None and (ads or part.is_saved_empty):
                with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
                    file.writelines(write_ads(map(_without_secrets, ads)))
        for path in paths:
            if path.exists():
                path.replace(folder / path.name)
            else:
                (folder / path.name).unlink(missing_ok=True)


def _without_secrets(ad: ClassAd) -> ClassAd:
    secret = [name for name in ad if is_secret_name(name) and may_hold_a_secret(ad[name].text)]
    ad = ad.without(*secret)
    texts = ((name, text) for _, name, text in ad.sources() if may_have_inline_secrets(text))
    return ad.updated({name: Expr(without_inline_secrets(text)) for name, text in texts})
