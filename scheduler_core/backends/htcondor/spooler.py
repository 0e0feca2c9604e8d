"""One user's uploads and downloads, on a thread of their own, so that nobody else waits."""

from collections.abc import Callable, Mapping

from scheduler_core.backends.htcondor.batch_submit import submit_all
from scheduler_core.backends.htcondor.journal import ScheddJournal, UsedSchedd
from scheduler_core.backends.htcondor.remote_queue import RemoteQueue
from scheduler_core.backends.htcondor.tracked_run import TrackedRun
from scheduler_core.scheduler.events import RunId
from scheduler_core.support.poller import Poller, back_off
from scheduler_core.transport.runner import ToolError

_LONGEST_REST = 60


class Spooler:
    def __init__(
        self,
        queue: RemoteQueue,
        journal: ScheddJournal,
        entry: UsedSchedd,
        tracked_runs: Mapping[RunId, TrackedRun],
        on_download: Callable[[], object],
    ) -> None:
        self._queue, self._journal, self._entry = queue, journal, entry
        self._tracked_runs, self._on_download = tracked_runs, on_download
        self.poller = Poller(f"the spooled files of uid {entry.uid}", self._make_round)
        #: Why the transfers are held up, if they are.
        self.problem = ""
        self._failures = 0

    def _make_round(self) -> float | None:
        uid, self.problem = self._entry.uid, ""
        theirs = [each for each in list(self._tracked_runs.values()) if each.run.uid == uid]
        try:
            for tracked in theirs:
                if tracked.is_downloading:
                    self._download(tracked)
            submit_all(self._queue, uid, [each for each in theirs if each.is_uploading], spool=True)
        except ToolError as error:
            self._failures, self.problem = self._failures + 1, str(error)
            return min(back_off(self._failures), _LONGEST_REST)
        self._failures = 0
        return None

    def _download(self, tracked: TrackedRun) -> None:
        key, folder = tracked.saved, tracked.run.ad.string("Iwd")
        assert key, "only a job whose id is saved is ever released"
        try:
            # A killed daemon's download could otherwise rewrite files after the job has completed.
            with self._journal.lock(self._entry) as lock:
                tracked.download_problem = self._queue.download(self._entry.uid, key, folder, lock)
        except BlockingIOError:
            raise ToolError("an earlier daemon's condor_transfer_data has not ended") from None
        except OSError as error:
            raise ToolError(f"its file in hand-offs cannot be locked: {error.strerror}") from None
        self._on_download()
