"""Keeping one schedd's queue in step with our runs, a round at a time.

A run's job is submitted on hold, and released only when its id comes back in the run's own ad,
which means that the id is saved. No other copy is ever released, so a submit is safe to repeat.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import groupby

from scheduler_core.backends.backend import Report
from scheduler_core.backends.htcondor.description import Settings, settings_of, shape_of
from scheduler_core.backends.htcondor.remote_job import TAKEN_BACK, RemoteJob, name, outcome_unknown
from scheduler_core.backends.htcondor.remote_queue import Full, RemoteQueue
from scheduler_core.backends.htcondor.trail import Trail, Visit
from scheduler_core.backends.polling import back_off
from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.runner import ToolError
from scheduler_core.condor_cli.schedd import Key
from scheduler_core.condor_cli.tools import LONG, Denied
from scheduler_core.model import JobStatus
from scheduler_core.policy.hand_off import UID_TAG, Destination, remote_id
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import (
    Ending,
    Failed,
    RunEnded,
    RunId,
    RunNoted,
    RunSilent,
    Stopped,
)

_log = logging.getLogger(__name__)
#: Seconds between rounds: with runs, and at most.
_USUAL_REST, _LONGEST_REST = 2, 60
#: A slow schedd is left alone for this many times as long as its listing took.
_REST_PER_SECOND = 4
_MAX_BATCH = 1000
_AT_REST = (JobStatus.COMPLETED, JobStatus.HELD)


@dataclass(slots=True, eq=False)
class Errand:
    """What the scheduler wants of one run. The event loop writes this part, and rounds read it."""

    #: As last saved.
    run: Run
    #: Counts the commands. With none yet, as just after a restart, the run is left as it is.
    asked: int = 0
    wants_stop: bool = False
    wants_recall: bool = False

    # The rest is the rounds' own.
    #: The remote job's id, before it is saved.
    submitted: Key | None = None
    answered: int = 0
    news: object = None
    problem: str | None = None
    ending: RunEnded | None = None

    @property
    def saved(self) -> Key | None:
        return remote_id(self.run.ad)


class Courier:
    def __init__(self, destination: Destination, token: str, trail: Trail, report: Report) -> None:
        self._destination, self._token = destination, token
        self._trail, self._report = trail, report
        self.queue = RemoteQueue(destination, token)
        #: In the order that the scheduler started them.
        self.errands: dict[RunId, Errand] = {}
        #: The users who may have jobs of ours there.
        self.uids: set[int] = set()
        self._failures, self._problem = 0, ""
        self._not_before = 0.0
        self._last_busy = time.monotonic()
        #: By user: why the schedd did not let them act in this round.
        self._denials: dict[int, str] = {}

    def make_round(self) -> float | None:
        """Returns the seconds until the next, if one is needed."""
        for errand in self._open():
            if (errand.wants_stop or errand.wants_recall) and not errand.saved:
                self._end(errand, TAKEN_BACK)
        is_put_off = time.monotonic() < self._not_before
        if not is_put_off:
            self._try_visit()
        for errand in self._open():
            problem = self._problem or self._denials.get(errand.run.uid, "")
            if problem != errand.problem:
                errand.problem = problem
                self._report(RunSilent(errand.run.id, problem))
        if not self.errands and not self.uids:
            return None
        rest = _USUAL_REST if self._last_busy + _LONGEST_REST > time.monotonic() else _LONGEST_REST
        return max(self._not_before - time.monotonic(), 0 if is_put_off else rest)

    def _open(self) -> list[Errand]:
        """Those that have not ended. A repeated command means that our answer may be lost."""
        errands = [errand for errand in list(self.errands.values()) if errand.asked]
        for errand in errands:
            if errand.answered != errand.asked:
                errand.answered, errand.news, errand.problem = errand.asked, None, None
                if errand.ending:
                    self._report(errand.ending)
        return [errand for errand in errands if not errand.ending]

    def _try_visit(self) -> None:
        try:
            self._visit()
            self._failures, self._problem = 0, ""
        except ToolError as error:
            self._failures += 1
            self._problem = f"schedd {self._destination.schedd}: {error}"
            self._not_before = time.monotonic() + min(back_off(self._failures), _LONGEST_REST)
            if self._failures == 1:
                _log.warning("%s", self._problem)

    def _visit(self) -> None:
        began, self._denials = time.monotonic(), {}
        listed = self.queue.jobs()
        self._not_before = began + (time.monotonic() - began) * (1 + _REST_PER_SECOND)
        self._note_presence(is_busy=bool(listed or self.errands))
        errands = self._open()
        strays = [job for job in listed if not self._is_wanted(job)]
        found = {job.run: job for job in listed if self._is_wanted(job)}
        placed = [errand for errand in errands if errand.saved]
        self._settle_missing([errand for errand in placed if errand.run.id not in found])
        present = [(errand, found[errand.run.id]) for errand in placed if errand.run.id in found]
        for errand, job in present:
            self._tell(errand, job)
        self._take_back([(errand, job) for errand, job in present if not errand.ending])
        self._release(errands, found, strays)
        self._submit([errand for errand in errands if not errand.saved and not errand.ending])
        self._for_each_user(self.queue.remove, (j for j in strays if j.status != JobStatus.REMOVED))

    def _is_wanted(self, job: RemoteJob) -> bool:
        errand = self.errands.get(job.run)
        return errand is not None and job.key == (errand.saved or errand.submitted)

    def _note_presence(self, *, is_busy: bool) -> None:
        """A submit that a crash left running may take until its deadline to show."""
        if is_busy:
            self._last_busy = time.monotonic()
        elif time.monotonic() - self._last_busy > LONG:
            while self.uids:
                self._trail.discard(Visit(self._destination, self._token, self.uids.pop()))

    def _tell(self, errand: Errand, job: RemoteJob) -> None:
        if job.news != errand.news:
            errand.news = job.news
            for report in job.reports(self._destination.schedd):
                if isinstance(report, RunEnded):
                    errand.ending = report
                self._report(report)

    def _end(self, errand: Errand, ending: Ending) -> None:
        errand.ending = RunEnded(errand.run.id, ending)
        self._report(errand.ending)

    def _settle_missing(self, errands: list[Errand]) -> None:
        history = self.queue.departed([errand.saved for errand in errands if errand.saved])
        departed = {(job.run, job.key): job for job in history}
        for errand in errands:
            assert errand.saved
            job = departed.get((errand.run.id, errand.saved))
            if job and job.status is JobStatus.COMPLETED:
                self._tell(errand, job)
            elif errand.wants_stop:
                self._end(errand, Stopped())
            else:
                why = job.ad.string("RemoveReason") if job else ""
                fate = f"was removed there ({why})" if why else "has vanished"
                self._end(errand, outcome_unknown(f"{self._name(errand.saved)} {fate}"))

    def _take_back(self, pairs: list[tuple[Errand, RemoteJob]]) -> None:
        """A job is known to have stopped once it has left the queue."""
        stops, recalls = [], []
        for errand, job in pairs:
            if job.awaits_release and errand.wants_recall and not errand.wants_stop:
                self._end(errand, TAKEN_BACK)
            elif errand.wants_stop and job.status is not JobStatus.REMOVED:
                stops.append(job)
            elif errand.wants_recall and job.status is JobStatus.IDLE:
                recalls.append(job)
        self._for_each_user(self.queue.stop, stops)
        self._for_each_user(self.queue.recall, recalls)

    def _release(
        self, errands: list[Errand], found: dict[RunId, RemoteJob], strays: list[RemoteJob]
    ) -> None:
        """In the scheduler's order, as far as the first whose id is not saved yet."""
        dying = {_lineage(job) for job in strays if job.status not in _AT_REST}
        ready = []
        for errand in errands:
            if errand.ending or errand.wants_stop or errand.wants_recall:
                continue
            if not errand.saved:
                break
            job = found.get(errand.run.id)
            if job and job.awaits_release and _lineage(job) not in dying:
                ready.append((errand.run.uid, job.key))
        for uid, pairs in groupby(ready, key=lambda pair: pair[0]):
            self._act(self.queue.release, uid, [key for _, key in pairs])

    def _submit(self, errands: list[Errand]) -> None:
        by_user: defaultdict[int, list[tuple[Errand, Settings]]] = defaultdict(list)
        for errand in errands:
            if errand.submitted:
                self._ask_to_save(errand, errand.submitted)
                continue
            try:
                by_user[errand.run.uid].append((errand, settings_of(errand.run)))
            except ValueError as error:
                self._refuse(errand, error)
        for uid, pairs in by_user.items():
            try:
                self._trail.add(Visit(self._destination, self._token, uid))
            except OSError as error:
                raise ToolError(f"{error.filename} cannot be made: {error.strerror}") from None
            self.uids.add(uid)
            for _, alike in groupby(pairs, key=lambda pair: shape_of(pair[1])):
                self._submit_alike(uid, list(alike))

    def _submit_alike(self, uid: int, rest: list[tuple[Errand, Settings]]) -> None:
        """A refusal is of the whole batch, so it is halved until the job at fault is alone."""
        size = _MAX_BATCH
        while batch := rest[:size]:
            try:
                keys = self.queue.submit(uid, [settings for _, settings in batch])
            except Denied as refusal:
                if len(batch) > 1:
                    size = len(batch) // 2
                    continue
                batch = rest if isinstance(refusal, Full) else batch
                for errand, _ in batch:
                    self._refuse(errand, refusal)
            else:
                size = min(2 * size, _MAX_BATCH)
                for (errand, _), key in zip(batch, keys, strict=True):
                    errand.submitted = key
                    self._ask_to_save(errand, key)
            rest = rest[len(batch) :]

    def _ask_to_save(self, errand: Errand, key: Key) -> None:
        grid_job_id = f"{self._destination} {key[0]}.{key[1]}"
        self._report(RunNoted(errand.run.id, ClassAd({"GridJobId": grid_job_id})))

    def _refuse(self, errand: Errand, why: Exception) -> None:
        reason = f"The job could not be handed to schedd {self._destination.schedd}: {why}"
        is_passing = isinstance(why, Full)
        ending = (
            Stopped(reason, _LONGEST_REST)
            if is_passing
            else Failed(reason, HoldCode.NOT_HANDED_OFF)
        )
        self._end(errand, ending)

    def _for_each_user(
        self, action: Callable[[int, Collection[Key]], None], jobs: Iterable[RemoteJob]
    ) -> None:
        keys: defaultdict[int, list[Key]] = defaultdict(list)
        for job in jobs:
            errand = self.errands.get(job.run)
            keys[errand.run.uid if errand else job.ad.integer(UID_TAG, -1)].append(job.key)
        # Anybody can write a tag, so it cannot make us act as a user who never came here.
        for uid in keys.keys() & self.uids:
            self._act(action, uid, keys[uid])

    def _act(
        self, action: Callable[[int, Collection[Key]], None], uid: int, keys: list[Key]
    ) -> None:
        """One user's lost credentials must not hold up the others."""
        try:
            action(uid, keys)
        except Denied as error:
            self._denials[uid] = f"schedd {self._destination.schedd}: {error}"

    def _name(self, key: Key) -> str:
        return name(key, self._destination.schedd)


def _lineage(job: RemoteJob) -> tuple[str, str]:
    """The same for all runs of one job, which must never overlap."""
    return job.ad.string("Owner"), job.run.rpartition("-")[0]
