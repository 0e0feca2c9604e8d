"""Taking a recorded change back, wherever nobody has changed the same thing since."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from scheduler_core.audit import job_values
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.classad import Expr
from scheduler_core.classad.regrouping import regrouped
from scheduler_core.classad.syntax.printer import print_tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.model import (
    Ability,
    AccountSetting,
    Edit,
    Factory,
    Job,
    JobAction,
    JobId,
    JobRef,
    JobStatus,
    Outcome,
    Release,
    Result,
    SetAccount,
    SetPriority,
)
from scheduler_core.model.accounting import is_same_value, setting_of
from scheduler_core.pools.change_context import noting, one_change
from scheduler_core.pools.plans import Plan, carry_out
from scheduler_core.pools.pool import BadRequest, Pool, Unreachable, refusal

_UNDOABLE = (Ability.HOLD, Ability.EDIT, Ability.PRIORITY, Ability.ACCOUNTS, Ability.POLICY)
_Verdict = tuple[AuditItem, str]


@dataclass(frozen=True)
class Undo:
    record: AuditRecord
    #: Those of the record's items that can be taken back, and the others with the reason.
    items: tuple[AuditItem, ...]
    skipped: tuple[Result, ...]
    #: For a change to jobs: each of them as it is now.
    jobs: dict[JobId, Job | Factory]


def why_not_undoable(record: AuditRecord) -> str:
    if record.action not in _UNDOABLE:
        return "only a hold, an edit, and a change of priority or policy can be undone"
    if not any(item.outcome == Outcome.DONE for item in record.items):
        return "that change is not known to have done anything"
    return ""


def plan_undo(pool: Pool, record: AuditRecord) -> Undo:
    """It changes nothing. Raises PoolError."""
    if problem := why_not_undoable(record):
        raise BadRequest(problem)
    if (record.pool, record.kind) != (pool.info.name, pool.info.kind):
        raise BadRequest(f"that change was made to {record.pool}, and this is {pool.info.name}")
    done = [item for item in record.items if item.outcome == Outcome.DONE]
    jobs: dict[JobId, Job | Factory] = {}
    if record.action == Ability.ACCOUNTS:
        verdicts = list(_on_accounts(pool, AccountSetting(record.attribute), done))
    elif record.action == Ability.POLICY:
        verdicts = list(_on_policy(pool, done))
    else:
        listing = pool.jobs([_job_id(item) for item in done], whole=record.action == Ability.EDIT)
        for feed in listing.failures:
            if feed.schedd is not None:
                raise Unreachable(f"{feed.name}: {feed.problem}")
        jobs = job_values.by_id(listing)
        verdicts = [(item, _on_job(record, item, jobs.get(_job_id(item)))) for item in done]
    return Undo(
        record,
        tuple(item for item, obstacle in verdicts if not obstacle),
        tuple(Result(item.subject, Outcome.WRONG_STATE, why) for item, why in verdicts if why),
        jobs,
    )


def _job_id(item: AuditItem) -> JobId:
    ref = JobRef.parse(item.subject)
    return JobId(ref.cluster, -1 if ref.proc is None else ref.proc, ref.schedd)


def _on_job(record: AuditRecord, item: AuditItem, now: Job | Factory | None) -> str:
    """Why not; empty if it can be undone."""
    is_hold = record.action == Ability.HOLD
    if now is None or (isinstance(now, Job) and now.status.is_finished):
        return "it has left the queue"
    if not item.stamp:
        return "it could not be read at the time, so a later change would go unseen"
    if is_hold and isinstance(now, Job) and now.status is not JobStatus.HELD:
        return f"it has been released since, and is {now.status.label}"
    if item.stamp != job_values.stamp_of(now.ad, with_hold=is_hold):
        return "it has been held anew since" if is_hold else "another job has its number now"
    present = None if is_hold else now.ad.get(record.attribute)
    if not is_hold and (present is None or not _is_as_set(present.text, item.new)):
        return f"its {record.attribute} has been changed since, to {present or 'nothing'}"
    return ""


@cache
def _is_as_set(present: str, given: str) -> bool:
    """A schedd prints an expression in its own way."""
    spellings = [Expr(present), Expr(given), Expr(old_to_new(regrouped(Expr(given)).old_text))]
    shown, *meant = (each.text if each.problem else print_tree(each.tree) for each in spellings)
    return shown in meant


def _number(text: str | None) -> float | None:
    return float(text) if text else None


def _on_accounts(
    pool: Pool, setting: AccountSetting, items: Sequence[AuditItem]
) -> Iterator[_Verdict]:
    present = {ad.string("Name"): setting_of(ad, setting) for ad in pool.users()}
    for item in items:
        if item.subject not in present or item.old is None:
            yield item, "the pool has no record of it, or had none"
        elif not is_same_value(setting, present[item.subject], _number(item.new)):
            yield item, f"its {setting} has changed since"
        else:
            yield item, ""


def _on_policy(pool: Pool, items: Sequence[AuditItem]) -> Iterator[_Verdict]:
    from scheduler_core.files.pool_toml.dotted_keys import value_at

    text = pool.read_policy().text
    for item in items:
        present = value_at(text, item.subject)
        is_as_left = present == item.new
        yield item, "" if is_as_left else f"it has been changed since, to {present or 'nothing'}"


def apply_undo(
    pool: Pool, previewed: Undo, on_progress: Callable[[int, int], None] | None = None
) -> list[Result]:
    """Looks again first, for what changed after the preview. One result for each previewed item."""
    record = replace(previewed.record, items=previewed.items)
    needed = Ability.RELEASE if record.action == Ability.HOLD else Ability(record.action)
    if needed not in pool.info.abilities:
        raise refusal(pool.info, needed)
    undo = plan_undo(pool, record)
    by_old: dict[str, list[AuditItem]] = {}
    for item in undo.items:
        by_old.setdefault("" if record.action == Ability.HOLD else item.old or "", []).append(item)
    results = list(undo.skipped)
    with one_change(), noting(f"undo of {record.id}"):
        if record.action == Ability.POLICY:
            return results + _restore_policy(pool, undo.items)
        for old, items in by_old.items():
            if record.action == Ability.ACCOUNTS:
                action = SetAccount(AccountSetting(record.attribute), _number(old))
                results += pool.act_on_accounts(action, [item.subject for item in items])
            else:
                results += carry_out(pool, _job_plan(undo, old, items), on_progress)
    return results


def _job_plan(undo: Undo, old: str, items: Sequence[AuditItem]) -> Plan:
    action: JobAction
    if undo.record.action == Ability.HOLD:
        action = Release("the hold was undone")
    elif undo.record.action == Ability.PRIORITY and old.removeprefix("-").isdecimal():
        action = SetPriority(int(old))
    else:
        # No tool can take an attribute off a job.
        action = Edit(undo.record.attribute, Expr(old or "undefined"))
    now = [undo.jobs[_job_id(item)] for item in items]
    return Plan(
        action=action,
        jobs=tuple(each for each in now if isinstance(each, Job)),
        factories=tuple(each for each in now if isinstance(each, Factory)),
    )


def old_policy_values(items: Sequence[AuditItem]) -> dict[str, str]:
    return {item.subject: item.old or "" for item in items}


def _restore_policy(pool: Pool, items: Sequence[AuditItem]) -> list[Result]:
    from scheduler_core.operations.edit_pool_toml import draft_policy

    if not items:
        return []
    return draft_policy(pool, old_policy_values(items)).apply(pool)
