"""A job in a schedd's queue, and what its ad means for the run that it is."""

from dataclasses import dataclass

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.condor_cli.schedd import Key
from scheduler_core.model import Job, JobStatus
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.routing import RUN_TAG, UID_TAG
from scheduler_core.scheduler.events import (
    Ending,
    Exited,
    RunEnded,
    RunFailed,
    RunId,
    RunMeasured,
    RunNoted,
    RunReport,
    RunStarted,
    RunWaiting,
    Stopped,
    Usage,
)

#: The HoldReasonSubCode of a job that we took back before it began.
RECALLED = 7001
TAKEN_BACK = Stopped("It was taken back before it began")
WATCHED = (
    RUN_TAG, UID_TAG, "ClusterId", "ProcId", "Owner", "JobStatus", "HoldReason", "HoldReasonCode",
    "HoldReasonSubCode", "JobCurrentStartDate", "CompletionDate", "RemoteHost", "LastRemoteHost",
    "ExitBySignal", "ExitCode", "ExitSignal", "RemoteUserCpu", "RemoteSysCpu", "ResidentSetSize",
    "DiskUsage", "NumJobStarts", "LastJobStatus",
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
    def lineage(self) -> tuple[str, str]:
        """The same for all runs of one job, which must never overlap."""
        return self.ad.string("Owner"), self.run.rpartition("-")[0]

    @property
    def awaits_release(self) -> bool:
        is_first_hold = self.ad.integer("HoldReasonCode") == HoldCode.SUBMITTED_ON_HOLD
        return self.status is JobStatus.HELD and is_first_hold

    @property
    def news(self) -> object:
        """Equal as long as there is nothing more to report."""
        return [self.ad.get(name) for name in WATCHED]

    def reports(self, schedd: str) -> list[RunReport]:
        ad, run = self.ad, self.run
        noted: dict[str, Storable] = {"GridJobStatus": self.status.label.upper()}
        noted |= {name: ad[name] for name in ("RemoteHost", "LastRemoteHost") if name in ad}
        reports: list[RunReport] = [RunNoted(run, ClassAd(noted))]
        ending = self._ending(schedd)
        if self.status.is_on_a_slot or (ending and ad.integer("NumJobStarts")):
            reports.append(RunStarted(run, ad.number("JobCurrentStartDate")))
        if ending:
            reports.append(
                RunEnded(run, ending, self._usage(), ad.number("CompletionDate") or None)
            )
        elif self.status.is_on_a_slot:
            reports.append(RunMeasured(run, self._usage()))
        elif self.status is JobStatus.IDLE:
            reports.append(RunWaiting(run, f"It waits in the queue of schedd {schedd}"))
        return reports

    def _ending(self, schedd: str) -> Ending | None:
        ad = self.ad
        if self.status is JobStatus.COMPLETED:
            if ad.flag("ExitBySignal"):
                return Exited(signal=ad.integer("ExitSignal"))
            if "ExitCode" in ad:
                return Exited(ad.integer("ExitCode"))
            return outcome_unknown(self.key, schedd, "completed with no exit code")
        if self.status is not JobStatus.HELD or self.awaits_release:
            return None
        code, subcode = ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")
        if (code, subcode) == (HoldCode.USER_REQUEST, RECALLED):
            return TAKEN_BACK
        return RunFailed(
            ad.string("HoldReason") or f"Held on {schedd}, with no reason", code, subcode
        )

    def _usage(self) -> Usage:
        ad = self.ad
        user, system = (ad.number(name) or 0.0 for name in ("RemoteUserCpu", "RemoteSysCpu"))
        return Usage(user, system, ad.integer("ResidentSetSize"), ad.integer("DiskUsage"))


def outcome_unknown(key: Key, schedd: str, fate: str) -> RunFailed:
    reason = f"Job outcome unknown: job {key[0]}.{key[1]} on {schedd} {fate}"
    return RunFailed(f"{reason}. Release it to run it again", HoldCode.OUTCOME_UNKNOWN)
