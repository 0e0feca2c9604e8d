"""One run: what the scheduler wants of it, and what the scheduler has been told."""

from dataclasses import dataclass

from scheduler_core.backends.backend import Report
from scheduler_core.backends.htcondor.remote_job import RemoteJob
from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.schedd import Key
from scheduler_core.policy.routing import RouteTarget, remote_id
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import Ending, RunEnded, RunNoted, RunSilent


@dataclass(slots=True, eq=False)
class TrackedRun:
    destination: RouteTarget
    report: Report

    # The event loop writes these four, and the queue sync's thread reads them.
    #: As last saved.
    run: Run
    #: Counts the commands. With none yet, as just after a restart, the run is left as it is.
    asked: int = 0
    wants_stop: bool = False
    wants_recall: bool = False

    #: The remote job's id, before it is saved.
    submitted: Key | None = None
    ending: RunEnded | None = None
    _answered: int = 0
    _news: object = None
    _problem: str | None = None

    @property
    def saved(self) -> Key | None:
        return remote_id(self.run.ad)

    @property
    def is_called_off(self) -> bool:
        return self.wants_stop or self.wants_recall

    def hear_commands(self) -> None:
        """A repeated command means that our answers may have been lost."""
        if self._answered != self.asked:
            self._answered, self._news, self._problem = self.asked, None, None
            if self.ending:
                self.report(self.ending)

    def ask_to_save(self, key: Key) -> None:
        self.submitted = key
        self.note(GridJobId=f"{self.destination} {key[0]}.{key[1]}")

    def note(self, **attributes: str) -> None:
        self.report(RunNoted(self.run.id, ClassAd(attributes)))

    def tell_of(self, job: RemoteJob) -> None:
        if job.news != self._news and not job.awaits_release:
            self._news = job.news
            for report in job.reports(self.destination.schedd):
                if isinstance(report, RunEnded):
                    self.ending = report
                self.report(report)

    def tell_problem(self, problem: str) -> None:
        """Empty if all is well."""
        if problem != self._problem:
            self._problem = problem
            self.report(RunSilent(self.run.id, problem))

    def end(self, ending: Ending) -> None:
        self.ending = RunEnded(self.run.id, ending)
        self.report(self.ending)
