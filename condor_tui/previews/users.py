"""The preview of a change to users' records, with its unexpected effects.

An item is a name with its change, or the result for a name that is skipped.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence

from condor_tui.columns.column import Column, by_kind
from condor_tui.columns.formats import figure
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.preview import Preview, consequences, warning_lines
from scheduler_core.classad import ClassAd
from scheduler_core.matching.partitionable import emptied
from scheduler_core.model import AccountSetting, Outcome, Result, SetAccount, Slot
from scheduler_core.model.accounting import (
    lease_end_of,
    ruled_out_for,
    setting_after_lease,
    setting_of,
)
from scheduler_core.model.actions import AccountAction, Action, CapUser, UserAction
from scheduler_core.model.needs import SLOT_STATES, Needs
from scheduler_core.model.units import moment, pluralize
from scheduler_core.pools import Pool
from scheduler_core.pools.widening import widening


def _preview(
    pool: Pool,
    action: Action,
    changes: Mapping[str, Line],
    skipped: Sequence[Result],
    warnings: Iterable[str],
) -> Preview:
    users = pluralize(len({name.rpartition("#")[2] for name in changes}), "user")
    names = by_kind({tuple: lambda row, _: row[0], Result: lambda it, _: str(it.subject)})
    details = by_kind(
        {tuple: lambda row, _: row[1], Result: lambda it, _: [(f"– {it.message}", "muted")]}
    )
    return Preview(
        question=action.question(users) if changes else "Nothing to change",
        lines=[*warning_lines(warnings), *(consequences(action) if changes else ())],
        columns=[Column("USER", names, 48), Column("CHANGE", details, 200, 10)],
        items=[*changes.items(), *skipped],
        act=(lambda _: pool.perform(action, list(changes))) if changes else None,
    )


def _change(before: str, after: str) -> Line:
    return [(f"{before or 'none'} → ", "muted"), (after or "none", "strong")]


def preview_users(pool: Pool, action: UserAction, names: Sequence[str]) -> Preview:
    """A change to the schedds' records."""
    plan, changes = pool.user_records().plan(action, names), {}
    for record in plan.records:
        running, effect = record.ad.integer("NumRunning") + record.ad.integer("NumSuspended"), ""
        if isinstance(action, CapUser) and action.jobs is not None and running > action.jobs:
            effect = f"its {pluralize(running, 'running job')} run on"
        change = _change(record.value(type(action)), action.audit_fields().new)
        changes[record.id] = joined([change, effect], "   ")
    return _preview(pool, action, changes, plan.skipped, plan.notes)


def preview_accounts(pool: Pool, action: AccountAction, names: Sequence[str]) -> Preview:
    """A change to the negotiator's records."""
    records, setting = {ad.string("Name"): ad for ad in pool.users()}, action.setting
    negotiators = _negotiators(pool) if isinstance(action, SetAccount) and action.seconds else ()
    changes, skipped, values = {}, [], {}
    for name in names:
        if answer := ruled_out_for(action, name, records, negotiators):
            skipped.append(Result(name, *answer))
            continue
        ad = records[name]
        new = action.value if isinstance(action, SetAccount) else setting_after_lease(ad, setting)
        changes[name], values[name] = _account_change(ad, setting, new), new
    leased = []
    if isinstance(action, SetAccount):
        # A value that is there already may be there only for a while.
        unchanged = [str(each.subject) for each in skipped if each.outcome is Outcome.UNCHANGED]
        values |= dict.fromkeys(unchanged, action.value)
        leased = list(records.values())
    warnings = account_warnings(pool, setting, values, leased)
    return _preview(pool, action, changes, skipped, [*warnings, *_other_accounts(changes, records)])


def _negotiators(pool: Pool) -> Sequence[ClassAd]:
    """Those that are known already, if any, since a fresh snapshot reads the whole queue."""
    needs = Needs().only("negotiators")
    return (
        pool.snapshot_for(needs, wait=0).negotiators or pool.snapshot_for(needs).negotiators or ()
    )


def _account_change(ad: ClassAd, setting: AccountSetting, new: float | None) -> Line:
    old, effect = setting_of(ad, setting), ""
    priority, running = ad.number("Priority"), ad.number("WeightedResourcesUsed") or 0
    if setting is AccountSetting.CEILING:
        if new is not None and running > new:
            effect = f"the jobs on its {figure(running)} cores run on"
    elif setting is not AccountSetting.FLOOR and priority and old and new:
        effect = f"priority {figure(priority)} → {figure(priority * new / old)}"
        effect *= "RecentUsage" not in ad
    return joined([_change(figure(old), figure(new)), effect], "   ")


def _other_accounts(changed: Collection[str], records: Mapping[str, ClassAd]) -> list[str]:
    """A user has another record in each group, which a change to the plain name does not reach."""
    in_groups = {
        name: name[len(ad.string("AccountingGroup")) + 1 :]
        for name, ad in records.items()
        if name.startswith(f"{ad.string('AccountingGroup')}.") and name not in changed
    }
    others = [name for name, user in in_groups.items() if user in changed]
    return [f"This does not reach their jobs under {', '.join(others)}."] if others else []


def account_warnings(
    pool: Pool, setting: AccountSetting, values: Mapping[str, float | None], ads: Iterable[ClassAd]
) -> list[str]:
    """The unexpected effects of new `values`, by user, and of the leases among these records."""
    warnings = []
    if setting is AccountSetting.CEILING:
        weighed = pool.slots_for(SLOT_STATES.reading(["SlotWeight", "MachineResources"]))
        ceilings = sorted({value for value in values.values() if value is not None})
        warnings += widening(
            pool, weighed, lambda it: [_low_ceiling(c, it.slots) for c in ceilings]
        )
    warnings += [_lease(ad, setting, time.time()) for ad in ads if ad.string("Name") in values]
    return list(filter(None, warnings))


def _low_ceiling(ceiling: float, slots: Sequence[Slot]) -> str:
    """Warn of a ceiling below every slot's weight, since the negotiator then skips the user."""
    now = min((_weight(slot.ad) for slot in slots), default=0)
    idle = min((_weight(emptied(slot.ad)) for slot in slots if not slot.is_dynamic), default=0)
    stops = f"A ceiling of {figure(ceiling)} stops all of a user's jobs from starting"
    if ceiling == 0:
        return f"{stops}."
    if ceiling < now:
        return f"{stops}: it is below the smallest slot weight, {figure(now)}."
    if ceiling < idle:
        return f"{stops} when the pool is idle: the smallest slot weight is then {figure(idle)}."
    return ""


def _weight(slot: ClassAd) -> float:
    weight = slot.number("SlotWeight")
    return 1 if weight is None or weight < 0 else weight


def _lease(ad: ClassAd, setting: AccountSetting, now: float) -> str:
    if not (end := lease_end_of(ad, setting)):
        return ""
    restored = figure(setting_after_lease(ad, setting)) or "none"
    return (
        f"{ad.string('Name')} has a temporary {setting}. When that ends, at {moment(end, now)}, "
        f"this change is lost and the {setting} goes back to {restored}. To keep it, first end "
        f"the temporary one, by giving cancel as the {setting}."
    )
