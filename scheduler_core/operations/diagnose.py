"""`why` and `doctor` for a pool, as scripts and the command line call them."""

import re
from dataclasses import dataclass, replace

from scheduler_core.classad.stack import may_recurse
from scheduler_core.diagnosis import doctor as pool_doctor
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Diagnosis, Finding
from scheduler_core.diagnosis.why import why_slot
from scheduler_core.model import Feed, JobId, JobRef
from scheduler_core.operations.lookup import job_ref, one_job, one_slot, queued_or_finished
from scheduler_core.operations.why_routed_job import diagnose, diagnose_queue
from scheduler_core.pools import Pool
from scheduler_core.pools.for_diagnosis import RecentHistory, with_whole_jobs

JOB_PATTERN = re.compile(r"(.+#)?\d+(\.\d+)?")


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
        job = one_job(ref, listing)
        snapshot = pool.snapshot()
        diagnosis = diagnose(pool, PoolAnalysis(snapshot), job)
        failures = {feed.name: feed for feed in (*listing.failures, *snapshot.failures)}
        warnings = dict.fromkeys((*listing.warnings, *snapshot.warnings))
        return WhyReport(list(failures.values()), tuple(warnings), [diagnosis])
    snapshot = with_whole_jobs(pool, pool.snapshot())
    analysis = PoolAnalysis(snapshot)
    if subject is None:
        diagnoses = list(map(_without_fixes, diagnose_queue(pool, analysis)))
    else:
        diagnoses = [why_slot(analysis, one_slot(str(subject), snapshot))]
    return WhyReport(snapshot.failures, snapshot.warnings, diagnoses)


def _without_fixes(group: Diagnosis) -> Diagnosis:
    """Drop the fixes, which suit one job of the group and were not tried on the others."""
    if group.fix is None:
        return group
    return replace(group, causes=tuple(replace(each, fix=None) for each in group.causes))


@may_recurse
def doctor(pool: Pool) -> DoctorReport:
    """Find the pool's problems, the costliest first."""
    snapshot = RecentHistory().added_to(pool, with_whole_jobs(pool, pool.snapshot()))
    findings = pool_doctor.doctor(PoolAnalysis(snapshot))
    return DoctorReport(snapshot.failures, snapshot.warnings, findings)
