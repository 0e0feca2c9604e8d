"""Keeping one schedd's queue in step with our runs, a round at a time.

A run's job is submitted on hold, and released only when its id comes back in the run's own ad,
which means that the id is saved. No other copy is ever released, so a submit is safe to repeat.
While a spooler copies a run's files, the rounds leave that run alone.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import groupby

from scheduler_core.backends.htcondor.batch_submit import submit_all
from scheduler_core.backends.htcondor.journal import ScheddJournal, UsedSchedd
from scheduler_core.backends.htcondor.remote_queue import RemoteQueue
from scheduler_core.backends.htcondor.spooler import Spooler
from scheduler_core.backends.htcondor.tracked_run import TAKEN_BACK, RemoteJob, TrackedRun
from scheduler_core.condor_cli.schedd import Key
from scheduler_core.condor_cli.tools import LONG, Denied
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import JobStatus
from scheduler_core.policy.routing import UID_TAG, RouteTarget, route_of, routes_to
from scheduler_core.scheduler.events import RunId, Stopped
from scheduler_core.support.poller import Poller, back_off
from scheduler_core.support.throttle import Throttle
from scheduler_core.transport.runner import ToolError

_log = logging.getLogger(__name__)
#: Seconds between rounds: with runs, and at most.
_USUAL_REST, _LONGEST_REST = 2, 60
#: A slow schedd is left alone for this many times as long as its listing took.
_REST_PER_SECOND = 4
#: A schedd confirms an upload a second after its end. If it restarts before the job's release, the
#: job is back on the hold for spooling, which nobody can lift.
_SECONDS_TO_CONFIRM_UPLOAD = 60
_AT_REST = (JobStatus.COMPLETED, JobStatus.HELD)

_Action = Callable[[int, Collection[Key]], None]


class QueueSync:
    def __init__(self, destination: RouteTarget, token: str, journal: ScheddJournal) -> None:
        self.destination, self._token, self._journal = destination, token, journal
        self.queue = RemoteQueue(destination, token)
        self.poller = Poller(f"schedd {destination.schedd}", self.make_round)
        #: The runs, in the order that the scheduler started them.
        self.tracked_runs: dict[RunId, TrackedRun] = {}
        #: The users who may have jobs of ours there.
        self.uids: set[int] = set()
        self._config = PoolConfig()
        self._spoolers: dict[int, Spooler] = {}
        self._failures, self._problem = 0, ""
        self._throttle = Throttle(_REST_PER_SECOND)
        self._logged_orphans: set[tuple[RunId, Key]] = set()
        self._last_busy = time.monotonic()
        #: By user: why the schedd did not let them act in this round.
        self._denials: dict[int, str] = {}

    def configure(self, config: PoolConfig) -> None:
        """Take the routes' settings. The jobs of a route that is gone keep its unix group."""
        self._config = config
        if routes := routes_to(str(self.destination), config):
            self.queue.unix_group = next((r.unix_group for r in routes if r.unix_group), "")

    def stop(self) -> None:
        for poller in (self.poller, *(each.poller for each in list(self._spoolers.values()))):
            poller.stop()
        self.queue.close()

    def make_round(self) -> float | None:
        """Sync once. Returns the seconds until the next round, if one is needed."""
        for tracked in self._open():
            if tracked.is_cancelled and not tracked.saved:
                tracked.end(TAKEN_BACK)
        is_put_off = not self._throttle.is_due
        if not is_put_off:
            self._try_sync()
        for tracked in self._open():
            problem = self._problem or self._denials.get(tracked.run.uid, "")
            if tracked.is_uploading or tracked.is_downloading:
                problem = problem or self._spooler(tracked.run.uid).problem
            tracked.report_problem(problem and f"schedd {self.destination.schedd}: {problem}")
        if not self.tracked_runs and not self.uids:
            return None
        is_busy = time.monotonic() < self._last_busy + _LONGEST_REST
        rest = _USUAL_REST if is_busy else _LONGEST_REST
        return max(self._throttle.seconds_left, 0 if is_put_off else rest)

    def _open(self) -> list[TrackedRun]:
        tracked_runs = [each for each in list(self.tracked_runs.values()) if each.asked]
        for tracked in tracked_runs:
            tracked.note_commands()
        return [tracked for tracked in tracked_runs if not tracked.ending]

    def _try_sync(self) -> None:
        try:
            self._sync()
            self._failures, self._problem = 0, ""
        except ToolError as error:
            self._failures, self._problem = self._failures + 1, str(error)
            self._throttle.due_in(min(back_off(self._failures), _LONGEST_REST))
            if self._failures == 1:
                _log.warning("schedd %s: %s", self.destination.schedd, error)

    def _sync(self) -> None:
        self._denials = {}
        # Noted before the listing, which may not show yet what a transfer has done since.
        copying = {each.run.id for each in self._open() if each.is_uploading or each.is_downloading}
        with self._throttle.round():
            listed = self.queue.jobs()
        self._note_presence(is_busy=bool(listed or self.tracked_runs))
        listed = [job for job in listed if job.run not in copying]
        tracked_runs = [each for each in self._open() if each.run.id not in copying]
        orphans = [job for job in listed if not self._is_wanted(job)]
        found = {job.run: job for job in listed if self._is_wanted(job)}
        placed = [each for each in tracked_runs if each.saved]
        self._settle_missing([each for each in placed if each.run.id not in found])
        present = [(each, found[each.run.id]) for each in placed if each.run.id in found]
        for tracked, job in present:
            self._follow(tracked, job)
        self._take_back([(each, job) for each, job in present if not each.ending])
        self._remove([job for job in orphans if job.status is not JobStatus.REMOVED])
        going = [each for each in tracked_runs if not each.ending and not each.is_cancelled]
        self._release(going, found, orphans)
        self._submit([tracked for tracked in going if not tracked.saved])

    def _follow(self, tracked: TrackedRun, job: RemoteJob) -> None:
        if job.awaits_input:
            if time.monotonic() - tracked.submitted_at > _SECONDS_TO_CONFIRM_UPLOAD:
                tracked.end(Stopped(f"Schedd {self.destination.schedd} lost track of its input"))
        elif job.has_spooled_output and tracked.download_problem is None:
            tracked.begin_download(job)
            self._spooler(tracked.run.uid).poller.wake()
        else:
            tracked.report_job(job)

    def _spooler(self, uid: int) -> Spooler:
        if uid not in self._spoolers:
            entry = UsedSchedd(self.destination, self._token, uid)
            spooler = Spooler(self.queue, self._journal, entry, self.tracked_runs, self.poller.wake)
            self._spoolers[uid] = spooler
        return self._spoolers[uid]

    def _is_wanted(self, job: RemoteJob) -> bool:
        tracked = self.tracked_runs.get(job.run)
        return tracked is not None and job.key == (tracked.saved or tracked.submitted)

    def _note_presence(self, *, is_busy: bool) -> None:
        """Drop an idle schedd from the journal, once a submit left by a crash would have shown."""
        if is_busy:
            self._last_busy = time.monotonic()
        elif time.monotonic() - self._last_busy > LONG:
            while self.uids:
                self._journal.discard(UsedSchedd(self.destination, self._token, self.uids.pop()))

    def _settle_missing(self, tracked_runs: list[TrackedRun]) -> None:
        missing = {key: tracked for tracked in tracked_runs if (key := tracked.saved)}
        departed = {(job.run, job.key): job for job in self.queue.departed(missing)}
        for key, tracked in missing.items():
            job = departed.get((tracked.run.id, key))
            why = job.ad.string("RemoveReason") if job else ""
            outcome = f"was removed there, {why}" if why else "has vanished"
            if job and job.status is JobStatus.COMPLETED:
                was_fetched = tracked.download_problem == "" and "StageOutStart" in job.ad
                if was_fetched or not job.has_spooled_output:
                    tracked.report_job(job)
                    continue
                outcome = "completed, but was removed there before its output was fetched"
            tracked.end_as_gone(key, outcome)

    def _take_back(self, pairs: list[tuple[TrackedRun, RemoteJob]]) -> None:
        """Stop or recall the jobs that were called off. A stop is known once the job has left."""
        stops, recalls = [], []
        for tracked, job in pairs:
            if job.has_spooled_output:
                continue
            if tracked.is_cancelled and (job.awaits_release or job.awaits_input):
                tracked.end(TAKEN_BACK)
            elif tracked.wants_stop and job.status is not JobStatus.REMOVED:
                stops.append(job)
            elif tracked.wants_recall and job.status is JobStatus.IDLE:
                recalls.append(job)
        self._for_each_user(self.queue.stop, stops)
        self._for_each_user(self.queue.recall, recalls)

    def _remove(self, orphans: list[RemoteJob]) -> None:
        for job in orphans:
            if job.status not in _AT_REST and (job.run, job.key) not in self._logged_orphans:
                self._logged_orphans.add((job.run, job.key))
                _log.warning(
                    "schedd %s: removing job %d.%d of run %s, which the queue does not list",
                    *(self.destination.schedd, *job.key, job.run),
                )
        self._for_each_user(self.queue.remove, orphans)

    def _release(
        self, going: list[TrackedRun], found: dict[RunId, RemoteJob], orphans: list[RemoteJob]
    ) -> None:
        """Release jobs in the scheduler's order, as far as the first whose id is not saved."""
        dying = {job.job_identity for job in orphans if job.status not in _AT_REST}
        ready = []
        for tracked in going:
            if not tracked.saved:
                break
            job = found.get(tracked.run.id)
            if job and job.awaits_release and job.job_identity not in dying:
                ready.append((tracked.run.uid, job.key))
        for uid, pairs in groupby(ready, key=lambda pair: pair[0]):
            self._act(self.queue.release, uid, [key for _, key in pairs])

    def _submit(self, tracked_runs: list[TrackedRun]) -> None:
        by_user: defaultdict[int, list[TrackedRun]] = defaultdict(list)
        for tracked in tracked_runs:
            if tracked.submitted:
                tracked.ask_to_save(tracked.submitted)
            else:
                by_user[tracked.run.uid].append(tracked)
        for uid, theirs in by_user.items():
            try:
                self._journal.add(UsedSchedd(self.destination, self._token, uid))
            except OSError as error:
                raise ToolError(f"{error.filename} cannot be made: {error.strerror}") from None
            self.uids.add(uid)
            for tracked in theirs:
                if (route := route_of(tracked.run.ad, self._config)) and route.spool:
                    tracked.begin_upload()
            if any(tracked.wants_upload for tracked in theirs):
                self._spooler(uid).poller.wake()
            submit_all(self.queue, uid, [t for t in theirs if not t.wants_upload], spool=False)

    def _for_each_user(self, action: _Action, jobs: Iterable[RemoteJob]) -> None:
        keys: defaultdict[int, list[Key]] = defaultdict(list)
        for job in jobs:
            tracked = self.tracked_runs.get(job.run)
            uid = tracked.run.uid if tracked else job.ad.integer(UID_TAG, -1)
            keys[uid].append(job.key)
        # Anybody can write a tag, so it cannot make us act as a user who never came here.
        for uid in keys.keys() & self.uids:
            self._act(action, uid, keys[uid])

    def _act(self, action: _Action, uid: int, keys: list[Key]) -> None:
        """Act as one user, and note a denial: lost credentials must not hold up other users."""
        try:
            action(uid, keys)
        except Denied as error:
            self._denials[uid] = str(error)
