"""`why` and `doctor` for a pool, as scripts and the command line call them."""

from dataclasses import dataclass, replace

from scheduler_core.classad.stack import may_recurse
from scheduler_core.diagnosis import doctor as pool_doctor
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.diagnosis.findings import Diagnosis, Finding
from scheduler_core.diagnosis.why import why_slot
from scheduler_core.model import Feed, JobId, JobRef, Snapshot
from scheduler_core.operations.analysis import analysed, diagnose_afresh, read_for_diagnosis
from scheduler_core.operations.lookup import (
    JOB_PATTERN,
    job_ref,
    one_job,
    one_slot,
    queued_or_finished,
)
from scheduler_core.operations.why_routed_job import diagnose_queue
from scheduler_core.pools import Pool
from scheduler_core.pools.for_diagnosis import RecentHistory, fit_for_diagnosis, with_whole_jobs


@dataclass(frozen=True)
class Report:
    #: The sources that did not answer. Their jobs or slots are missing from the report, or old.
    failures: list[Feed]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class WhyReport(Report):
    #: The diagnosis of the subject, or one for each group of like idle jobs.
    diagnoses: list[Diagnosis]


@dataclass(frozen=True)
class DoctorReport(Report):
    findings: list[Finding]


@may_recurse
def why(pool: Pool, subject: str | JobId | JobRef | None = None) -> WhyReport:
    """Diagnose a job, a slot or a machine, or with no subject every idle job."""
    if subject is not None and JOB_PATTERN.fullmatch(str(subject)):
        ref = job_ref(str(subject))
        listing = queued_or_finished(pool, ref)
        job = fit_for_diagnosis(pool, one_job(ref, listing))
        snapshot, diagnosis = diagnose_afresh(pool, job)
        failures = {feed.name: feed for feed in (*listing.failures, *snapshot.failures)}
        warnings = dict.fromkeys((*listing.warnings, *snapshot.warnings))
        return WhyReport(list(failures.values()), tuple(warnings), [diagnosis])

    def answer(analysis: PoolAnalysis) -> list[Diagnosis]:
        if subject is None:
            return list(map(_without_fixes, diagnose_queue(pool, analysis)))
        return [why_slot(analysis, one_slot(str(subject), analysis.snapshot))]

    snapshot = read_for_diagnosis(pool, held=False)
    diagnoses = analysed(pool, snapshot, answer)
    return WhyReport(snapshot.failures, snapshot.warnings, diagnoses)


def _without_fixes(group: Diagnosis) -> Diagnosis:
    """Drop the fixes, which suit one job of the group and were not tried on the others."""
    if group.fix is None:
        return group
    return replace(group, causes=tuple(replace(each, fix=None) for each in group.causes))


@may_recurse
def doctor(pool: Pool) -> DoctorReport:
    """Find the pool's problems, the costliest first."""
    snapshot = RecentHistory().added_to(pool, read_for_doctor(pool))
    findings = analysed(pool, snapshot, pool_doctor.doctor)
    return DoctorReport(snapshot.failures, snapshot.warnings, findings)


def read_for_doctor(pool: Pool) -> Snapshot:
    return with_whole_jobs(pool, pool.snapshot_for(for_jobs().also("daemons")))
