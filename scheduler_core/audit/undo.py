"""Taking a recorded change back, wherever nobody has changed the same thing since."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from scheduler_core.audit.drains import drain_obstacles
from scheduler_core.audit.items import NEED_WHOLE_JOBS, accounts_by_name, lease_stamp, stamp_of
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.classad import Expr
from scheduler_core.classad.regrouping import regrouped
from scheduler_core.classad.syntax.printer import print_tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.model import Factory, Job, JobId, JobRef, JobStatus, Listing, actions
from scheduler_core.model.accounting import is_same_value, setting_of
from scheduler_core.model.actions import Outcome, Result
from scheduler_core.pools.change_context import noting, one_change
from scheduler_core.pools.plans import OnProgress, Plan, by_id, carry_out
from scheduler_core.pools.pool import BadRequest, Pool, Unreachable, require


@dataclass(frozen=True)
class Undo:
    record: AuditRecord
    #: The record's items that can be taken back, and the others with the reason.
    items: tuple[AuditItem, ...]
    skipped: tuple[Result, ...]
    #: The jobs that were changed, as they are now.
    jobs: dict[JobId, Job | Factory]


def why_not_undoable(record: AuditRecord) -> str:
    if record.action not in OBSTACLES:
        return f"{record.action} cannot be undone"
    if not any(item.outcome == Outcome.DONE for item in record.items):
        return "that change is not known to have done anything"
    return ""


def plan_undo(pool: Pool, record: AuditRecord) -> Undo:
    """Find what can still be taken back, and change nothing. Raises PoolError."""
    if problem := why_not_undoable(record):
        raise BadRequest(problem)
    if not record.pool_id.is_same(pool.info.id):
        raise BadRequest(f"that change was made to {record.pool_id}, and this is {pool.info.id}")
    done = tuple(item for item in record.items if item.outcome == Outcome.DONE)
    kind, listing = actions.ACTIONS[record.action], Listing()
    if kind.target is actions.TargetKind.JOB:
        listing = pool.jobs([_job_id(item) for item in done], whole=kind in NEED_WHOLE_JOBS)
    for feed in listing.failures:
        if feed.schedd is not None:
            raise Unreachable(f"{feed.name}: {feed.problem}")
    undo = Undo(record, done, (), by_id(listing))
    checked = list(zip(done, OBSTACLES[record.action](pool, undo), strict=True))
    skipped = (Result(item.subject, Outcome.WRONG_STATE, why) for item, why in checked if why)
    items = tuple(item for item, why in checked if not why)
    return replace(undo, items=items, skipped=tuple(skipped))


def _job_id(item: AuditItem) -> JobId:
    ref = JobRef.parse(item.subject)
    return ref.factory if ref.proc is None else JobId(ref.cluster, ref.proc, ref.schedd)


def _job_obstacles(
    changed_since: Callable[[AuditRecord, AuditItem, Job | Factory], str], _: Pool, undo: Undo
) -> Iterator[str]:
    for item in undo.items:
        now = undo.jobs.get(_job_id(item))
        if now is None or (isinstance(now, Job) and now.status.is_finished):
            yield "it has left the queue"
        elif not item.stamp:
            yield "it could not be read at the time, so a later change would go unseen"
        else:
            yield changed_since(undo.record, item, now)


def _hold_changed(record: AuditRecord, item: AuditItem, now: Job | Factory) -> str:
    if isinstance(now, Job) and now.status is not JobStatus.HELD:
        return f"it has been released since, and is {now.status.label}"
    return "" if item.stamp == stamp_of(now.ad, record.action) else "it has been held anew since"


def _suspension_changed(record: AuditRecord, item: AuditItem, now: Job | Factory) -> str:
    if isinstance(now, Job) and now.status.label != item.new:
        return f"it is {now.status.label} by now"
    is_same = item.stamp == stamp_of(now.ad, record.action)
    return "" if is_same else "it has been suspended or started anew since"


def _attribute_changed(record: AuditRecord, item: AuditItem, now: Job | Factory) -> str:
    if item.stamp != stamp_of(now.ad):
        return "another job has its number now"
    present = now.ad.get(record.attribute)
    if present is None or not _is_as_set(present.text, item.new):
        return f"its {record.attribute} has been changed since, to {present or 'nothing'}"
    return ""


@cache
def _is_as_set(present: str, given: str) -> bool:
    """Whether two texts are one expression, given that a schedd prints it in its own way."""
    spellings = [Expr(present), Expr(given), Expr(old_to_new(regrouped(Expr(given)).old_text))]
    shown, *meant = (each.text if each.problem else print_tree(each.tree) for each in spellings)
    return shown in meant


def _account_obstacles(pool: Pool, undo: Undo) -> Iterator[str]:
    setting, ads = actions.setting_named(undo.record.attribute), accounts_by_name(pool)
    for item in undo.items:
        ad = ads.get(item.subject)
        if ad is None or item.old is None:
            yield "the pool has no record of it, or had none"
        elif (lease := lease_stamp(ad, setting)) != item.stamp:
            yield (f"it has a temporary {setting} now" if lease else f"that {setting} has ended")
        elif not is_same_value(setting, setting_of(ad, setting), actions.setting_value(item.new)):
            yield f"its {setting} has changed since"
        elif 0 < actions.lease_end(item.old) <= time.time():
            yield f"the temporary {setting} would be over by now"
        else:
            yield ""


def _user_obstacles(kind: type[actions.UserAction], pool: Pool, undo: Undo) -> Iterator[str]:
    known = pool.user_records()
    for item in undo.items:
        found = known.named(item.subject)
        if not found and known.failures:
            raise Unreachable(f"{known.failures[0].name}: {known.failures[0].problem}")
        if len(found) != 1 or item.old is None:
            yield "several schedds have a record of it now" if found[1:] else "it has no record"
        elif (now := found[0].value(kind)) != item.new:
            yield f"it has been changed since, to {now or 'no cap'}"
        else:
            yield ""


def _policy_obstacles(pool: Pool, undo: Undo) -> Iterator[str]:
    from scheduler_core.files.pool_toml.dotted_keys import value_at

    text = pool.read_policy().text
    for item in undo.items:
        now = value_at(text, item.subject)
        yield "" if now == item.new else f"it has been changed since, to {now or 'nothing'}"


#: For each action that has an undo: why each item must be left alone, or "" if it need not.
OBSTACLES: dict[str, Callable[[Pool, Undo], Iterator[str]]] = {
    actions.Hold.name: partial(_job_obstacles, _hold_changed),
    actions.Edit.name: partial(_job_obstacles, _attribute_changed),
    actions.SetPriority.name: partial(_job_obstacles, _attribute_changed),
    actions.Suspend.name: partial(_job_obstacles, _suspension_changed),
    actions.Continue.name: partial(_job_obstacles, _suspension_changed),
    actions.SetAccount.name: _account_obstacles,
    actions.CancelLease.name: _account_obstacles,
    actions.DisableUser.name: partial(_user_obstacles, actions.DisableUser),
    actions.EnableUser.name: partial(_user_obstacles, actions.EnableUser),
    actions.CapUser.name: partial(_user_obstacles, actions.CapUser),
    actions.Drain.name: lambda pool, undo: drain_obstacles(pool, undo.items),
    actions.ReplacePolicy.name: _policy_obstacles,
}


def apply_undo(pool: Pool, previewed: Undo, on_progress: OnProgress | None = None) -> list[Result]:
    """Look again for what changed after the preview, and give a result for each previewed item."""
    record = replace(previewed.record, items=previewed.items)
    kind = actions.ACTIONS[record.action]
    olds = {item.old for item in record.items}
    inverses = {old: kind.undo(record.attribute, old or "") for old in olds}
    for inverse in inverses.values():
        require(pool, (inverse or kind).ability)
    undo = plan_undo(pool, record)
    batches: dict[actions.Action | None, list[AuditItem]] = {}
    for item in undo.items:
        batches.setdefault(inverses[item.old], []).append(item)
    results = list(undo.skipped)
    with one_change(), noting(f"undo of {record.id}"):
        for inverse, items in batches.items():
            if isinstance(inverse, actions.JobAction):
                now = [undo.jobs[_job_id(item)] for item in items]
                jobs = tuple(each for each in now if isinstance(each, Job))
                factories = tuple(each for each in now if isinstance(each, Factory))
                plan = Plan(action=inverse, jobs=jobs, factories=factories)
                results += carry_out(pool, plan, on_progress)
            elif inverse:
                results += pool.perform(inverse, [item.subject for item in items])
            else:
                from scheduler_core.operations.edit_pool_toml import draft_policy

                assert kind is actions.ReplacePolicy
                results += draft_policy(pool, old_policy_values(items)).apply(pool)
    return results


def old_policy_values(items: Sequence[AuditItem]) -> dict[str, str]:
    return {item.subject: item.old or "" for item in items}
