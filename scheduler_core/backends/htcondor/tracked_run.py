"""A run that was handed to a schedd: its remote job, and what the scheduler wants and was told."""

import time
from dataclasses import dataclass, field, replace

from scheduler_core.backends.backend import Report
from scheduler_core.classad import UNDEFINED, ClassAd, Storable
from scheduler_core.condor_cli.schedd import Key
from scheduler_core.model import Job, JobStatus
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.routing import RUN_TAG, UID_TAG, RouteTarget, remote_id
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import RunId

#: The HoldReasonSubCode of a job that we took back before it began.
RECALLED = 7001
TAKEN_BACK = events.Stopped("It was taken back before it began")
WATCHED = (
    RUN_TAG, UID_TAG, "ClusterId", "ProcId", "Owner", "JobStatus", "HoldReason", "HoldReasonCode",
    "HoldReasonSubCode", "JobCurrentStartDate", "CompletionDate", "RemoteHost", "LastRemoteHost",
    "ExitBySignal", "ExitCode", "ExitSignal", "RemoteUserCpu", "RemoteSysCpu", "ResidentSetSize",
    "DiskUsage", "NumJobStarts", "LastJobStatus", "LastHoldReasonCode", "SUBMIT_Iwd",
    "StageOutStart",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class RemoteJob:
    key: Key
    run: RunId
    status: JobStatus
    ad: ClassAd

    @classmethod
    def of(cls, ad: ClassAd) -> "RemoteJob":
        job = Job.of(ad)
        # A result stands, even if somebody has since removed the job.
        had_completed = ad.integer("LastJobStatus") == JobStatus.COMPLETED
        status = JobStatus.COMPLETED if had_completed else job.status
        return cls(job.id[:2], ad.string(RUN_TAG), status, ad)

    @property
    def job_identity(self) -> tuple[str, str]:
        """A key that all runs of one job share. Such runs must never overlap."""
        return self.ad.string("Owner"), self.run.rpartition("-")[0]

    @property
    def awaits_release(self) -> bool:
        """Whether it is on its first hold. A spooled job's has no code, once its input is there."""
        code = self.ad.value("HoldReasonCode")
        was_spooled = self.ad.integer("LastHoldReasonCode") == HoldCode.SPOOLING_INPUT
        is_first_hold = was_spooled if code is UNDEFINED else code == HoldCode.SUBMITTED_ON_HOLD
        return self.status is JobStatus.HELD and is_first_hold

    @property
    def awaits_input(self) -> bool:
        return self._is_held_with(HoldCode.SPOOLING_INPUT)

    @property
    def has_spooled_output(self) -> bool:
        """A job that is held for one missing output file has left its other output there."""
        has_ended = self.status is JobStatus.COMPLETED
        has_output = has_ended or self._is_held_with(HoldCode.OUTPUT_TRANSFER)
        return has_output and bool(self.ad.string("SUBMIT_Iwd"))

    def _is_held_with(self, code: HoldCode) -> bool:
        return self.status is JobStatus.HELD and self.ad.integer("HoldReasonCode") == code

    def reports(self, schedd: str, download_problem: str) -> list[events.RunReport]:
        ad, run = self.ad, self.run
        noted: dict[str, Storable] = {"GridJobStatus": self.status.label.upper()}
        noted |= {name: ad[name] for name in ("RemoteHost", "LastRemoteHost") if name in ad}
        reports: list[events.RunReport] = [events.RunNoted(run, ClassAd(noted))]
        ending = self._ending(schedd)
        if ending and self.has_spooled_output:
            ending = self._after_download(ending, schedd, download_problem)
        if self.status.is_on_a_slot or (ending and ad.integer("NumJobStarts")):
            reports.append(events.RunStarted(run, ad.number("JobCurrentStartDate")))
        if ending:
            at = ad.number("CompletionDate") or None
            reports.append(events.RunEnded(run, ending, self._usage(), at))
        elif self.status.is_on_a_slot:
            reports.append(events.RunMeasured(run, self._usage()))
        elif self.status is JobStatus.IDLE:
            reports.append(events.RunWaiting(run, f"It waits in the queue of schedd {schedd}"))
        return reports

    def _ending(self, schedd: str) -> events.Ending | None:
        ad = self.ad
        if self.status is JobStatus.COMPLETED:
            if ad.flag("ExitBySignal"):
                return events.Exited(signal=ad.integer("ExitSignal"))
            if "ExitCode" in ad:
                return events.Exited(ad.integer("ExitCode"))
            return _outcome_unknown(self.key, schedd, "completed with no exit code")
        if self.status is not JobStatus.HELD or self.awaits_release:
            return None
        code, subcode = ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")
        if (code, subcode) == (HoldCode.USER_REQUEST, RECALLED):
            return TAKEN_BACK
        reason = ad.string("HoldReason") or f"Held on {schedd}, with no reason"
        return events.RunFailed(reason, code, subcode)

    def _after_download(self, ending: events.Ending, schedd: str, problem: str) -> events.Ending:
        # condor_transfer_data also succeeds if the schedd leaves the job out, as another user's.
        if self.status is JobStatus.COMPLETED and not self.ad.integer("StageOutStart"):
            problem = problem or "it sent none of the job's files"
        if not problem:
            return ending
        kept = f"the spool of job {self.key[0]}.{self.key[1]} on {schedd}"
        if isinstance(ending, events.RunFailed):
            return replace(ending, kept_folder=kept)
        reason = f"Transfer output files failure: fetching them from schedd {schedd}: {problem}"
        return events.RunFailed(reason, HoldCode.OUTPUT_TRANSFER, kept_folder=kept)

    def _usage(self) -> events.Usage:
        ad = self.ad
        user, system = (ad.number(name) or 0.0 for name in ("RemoteUserCpu", "RemoteSysCpu"))
        return events.Usage(user, system, ad.integer("ResidentSetSize"), ad.integer("DiskUsage"))


def _outcome_unknown(key: Key, schedd: str, outcome: str) -> events.RunFailed:
    reason = f"Job outcome unknown: job {key[0]}.{key[1]} on {schedd} {outcome}"
    return events.RunFailed(f"{reason}. Release it to run it again", HoldCode.OUTCOME_UNKNOWN)


@dataclass(slots=True, eq=False)
class TrackedRun:
    destination: RouteTarget
    report: Report

    # The event loop writes these four, and the queue sync's thread reads them.
    #: The run, with its ad as last saved.
    run: Run
    #: The number of commands. With none yet, as just after a restart, the run is left as it is.
    asked: int = 0
    wants_stop: bool = False
    wants_recall: bool = False

    #: The remote job's id, before it is saved.
    submitted: Key | None = None
    ending: events.RunEnded | None = None
    # The queue sync sets these two to give the run to a spooler, which sets the next two.
    wants_upload: bool = False
    wants_download: bool = False
    #: When the remote job was submitted, or the daemon started, by the monotonic clock.
    submitted_at: float = field(default_factory=time.monotonic)
    #: None until the output has been asked for, and empty if it came.
    download_problem: str | None = None
    _answered: int = 0
    _watched_values: object = None
    _problem: str | None = None

    @property
    def saved(self) -> Key | None:
        return remote_id(self.run.ad)

    @property
    def is_cancelled(self) -> bool:
        return self.wants_stop or self.wants_recall

    @property
    def is_uploading(self) -> bool:
        return self.wants_upload and not (self.submitted or self.ending)

    @property
    def is_downloading(self) -> bool:
        return self.wants_download and self.download_problem is None

    def begin_upload(self) -> None:
        reason = f"Its input files are being sent to schedd {self.destination.schedd}"
        self.report(events.RunWaiting(self.run.id, reason))
        self.wants_upload = True

    def begin_download(self, job: RemoteJob) -> None:
        self._note(GridJobStatus=JobStatus.TRANSFERRING_OUTPUT.label.upper())
        self.report(events.RunStarted(self.run.id, job.ad.number("JobCurrentStartDate")))
        self.wants_download = True

    def note_commands(self) -> None:
        """Report everything again after a new command, since our answers may have been lost."""
        if self._answered != self.asked:
            self._answered, self._watched_values, self._problem = self.asked, None, None
            if self.ending:
                self.report(self.ending)

    def ask_to_save(self, key: Key) -> None:
        self.submitted_at, self.submitted = time.monotonic(), key
        self._note(GridJobId=f"{self.destination} {key[0]}.{key[1]}")

    def _note(self, **attributes: str) -> None:
        self.report(events.RunNoted(self.run.id, ClassAd(attributes)))

    def report_job(self, job: RemoteJob) -> None:
        """Report on the remote job, if any attribute that we watch has changed."""
        values = [job.ad.get(name) for name in WATCHED]
        if values != self._watched_values and not job.awaits_release:
            self._watched_values = values
            for report in job.reports(self.destination.schedd, self.download_problem or ""):
                if isinstance(report, events.RunEnded):
                    self.ending = report
                self.report(report)

    def report_problem(self, problem: str) -> None:
        """Report a change in what is wrong. An empty `problem` means that all is well."""
        if problem != self._problem:
            self._problem = problem
            self.report(events.RunSilent(self.run.id, problem))

    def end_as_gone(self, key: Key, outcome: str) -> None:
        self._note(GridJobStatus="GONE")
        unknown = _outcome_unknown(key, self.destination.schedd, outcome)
        self.end(events.Stopped() if self.wants_stop else unknown)

    def end(self, ending: events.Ending) -> None:
        self.ending = events.RunEnded(self.run.id, ending)
        self.report(self.ending)
