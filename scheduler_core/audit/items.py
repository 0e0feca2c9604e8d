"""What a record keeps of each target of a change: its old and new values, and its outcome."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from scheduler_core.audit.record import AuditItem
from scheduler_core.classad import ClassAd
from scheduler_core.model import Factory, Job, JobId, Listing, actions
from scheduler_core.model.accounting import lease_end_of, setting_after_lease, setting_of
from scheduler_core.model.actions import Action, AuditFields, Outcome, Result, TargetKind
from scheduler_core.pools.change_context import just_read
from scheduler_core.pools.plans import by_id
from scheduler_core.pools.pool import Pool, PoolError, SubmitResult

_JOB_STAMP = ("GlobalJobId", "QDate")
_SUSPENSION_STAMP = ("JobStatus", "JobCurrentStartDate", "TotalSuspensions")
#: By action, what tells the state that it left a job in from a later one of the same kind.
_STATE_STAMPS = {
    actions.Hold.name: (
        "JobStatus", "EnteredCurrentStatus", "NumHolds", "HoldReason", "HoldReasonCode",
        "HoldReasonSubCode", "JobMaterializePaused",
    ),
    actions.Suspend.name: _SUSPENSION_STAMP,
    actions.Continue.name: _SUSPENSION_STAMP,
}  # fmt: skip
#: The actions whose undo reads more of a job than a listing has.
NEED_WHOLE_JOBS = (actions.Edit, actions.Suspend, actions.Continue)


def items_before(pool: Pool, action: Action, targets: Sequence[Any]) -> list[AuditItem]:
    """An item for each target of a change that is about to be made, with its old value."""
    fields = action.audit_fields()
    old = dict.fromkeys(targets, fields.old)
    match action:
        case _ if action.target is TargetKind.JOB:
            listing = just_read.get() or _read(pool, targets, isinstance(action, actions.Edit))
            jobs = by_id(listing)
            return [_job_item(fields, each, jobs.get(each)) for each in targets]
        case actions.Drain() | actions.CancelDrain():
            from scheduler_core.audit.drains import drain_states

            old = drain_states(pool, targets)
        case actions.SetAccount(setting):
            users = accounts_by_name(pool).items()
            old = {name: actions.setting_text(setting_of(ad, setting)) for name, ad in users}
        case actions.CancelLease(setting):
            ads = accounts_by_name(pool)
            return [_lease_item(name, setting, ads.get(name, ClassAd())) for name in targets]
        case _ if isinstance(action, actions.UserAction):
            plan = pool.user_records().plan(action, targets)
            old = {record.id: record.value(type(action)) for record in plan.records}
            targets = [*old, *(str(each.subject) for each in plan.skipped)]
        case actions.ReplacePolicy(text, replacing):
            from scheduler_core.files.pool_toml.dotted_keys import differences

            changes = differences(replacing or "", text)
            items = [AuditItem(subject=key, old=was, new=new) for key, was, new in changes]
            return items or [AuditItem(subject="pool.toml")]
        case actions.SubmitJobs(file):
            return [AuditItem(subject=str(file))]
    return [AuditItem(subject=name, old=old.get(name), new=fields.new) for name in targets]


def items_after(
    pool: Pool, action: Action, before: Sequence[AuditItem], results: Sequence[Result]
) -> list[AuditItem]:
    """The items of a change that was made, with their outcomes."""
    stamps = {}
    match action, results:
        case _ if action.name in _STATE_STAMPS:
            done = [each.subject for each in results if each.outcome is Outcome.DONE]
            jobs = by_id(_read(pool, done, isinstance(action, NEED_WHOLE_JOBS)))
            stamps = {str(key): stamp_of(job.ad, action.name) for key, job in jobs.items()}
        case actions.SetAccount(setting), _:
            with suppress(PoolError):
                ads = accounts_by_name(pool)
                stamps = {name: lease_stamp(ad, setting) for name, ad in ads.items()}
        case actions.Drain(), _:
            from scheduler_core.audit.drains import drain_stamps

            stamps = drain_stamps(pool, [item.subject for item in before])
        case actions.ReplacePolicy(), _:
            results = [Result(item.subject, Outcome.DONE) for item in before]
        case _, [SubmitResult(submission=submission)]:
            results = [Result(span, Outcome.DONE) for span in _spans(submission.jobs)]
    asked = {item.subject: item for item in before}

    def concluded(result: Result) -> AuditItem:
        item = asked.get(subject := str(result.subject)) or AuditItem(subject=subject)
        stamp = stamps.get(subject, item.stamp)
        return replace(item, outcome=result.outcome, message=result.message, stamp=stamp)

    return list(map(concluded, results))


def accounts_by_name(pool: Pool) -> dict[str, ClassAd]:
    return {ad.string("Name"): ad for ad in pool.users()}


def lease_stamp(ad: ClassAd, setting: actions.AccountSetting) -> str:
    """Tells a temporary value from a later one, and from a lasting one."""
    return str(lease_end_of(ad, setting) or "")


def _lease_item(name: str, setting: actions.AccountSetting, ad: ClassAd) -> AuditItem:
    if not (end := lease_end_of(ad, setting)):
        return AuditItem(subject=name)
    old = actions.setting_text(setting_of(ad, setting), end)
    new = actions.setting_text(setting_after_lease(ad, setting))
    return AuditItem(subject=name, old=old, new=new)


def stamp_of(ad: ClassAd, action: str = "") -> str:
    """A digest by which an undo knows the job, and the state that the action left it in."""
    import hashlib

    names = (*_JOB_STAMP, *_STATE_STAMPS.get(action, ()))
    return hashlib.sha256(ascii([ad.value(name) or "" for name in names]).encode()).hexdigest()[:12]


def _read(pool: Pool, ids: Sequence[Any], whole: bool) -> Listing:
    with suppress(PoolError):
        return pool.jobs(ids, whole=whole) if ids else Listing()
    return Listing()


def _job_item(fields: AuditFields, job_id: JobId, job: Job | Factory | None) -> AuditItem:
    if job is None:
        return AuditItem(subject=str(job_id), old=None, new=fields.new)
    stamp = ""
    if fields.attribute:
        expr = job.ad.get(fields.attribute)
        old, stamp = expr.text if expr else "", stamp_of(job.ad)
    elif isinstance(job, Factory):
        old = "paused" if job.is_paused else "making jobs"
    else:
        old = ": ".join(filter(None, (job.status.label, job.ad.string("HoldReason"))))
    owner = job.ad.string("Owner")
    return AuditItem(subject=str(job_id), owner=owner, old=old, new=fields.new, stamp=stamp)


def _spans(jobs: Iterable[Job]) -> Iterator[str]:
    """Each cluster's first and last job, as a line that listed every job could be huge."""
    for _, cluster in groupby((job.id for job in jobs), lambda each: (each.schedd, each.cluster)):
        first, *others = cluster
        yield f"{first} to {others[-1]}" if others else str(first)
