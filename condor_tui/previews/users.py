"""The preview of a change to users' records in the negotiator, with its unexpected effects."""

from collections.abc import Iterable, Mapping, Sequence

from condor_tui.columns.formats import figure
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.preview import Preview, consequences, pair_columns, warning_lines
from scheduler_core.classad import ClassAd
from scheduler_core.matching.partitionable import emptied
from scheduler_core.model import AccountSetting, Outcome, Result, SetAccount, Slot
from scheduler_core.model.accounting import ruled_out_for, setting_of
from scheduler_core.model.needs import SLOT_STATES, Needs
from scheduler_core.model.units import moment, pluralize
from scheduler_core.pools import Pool
from scheduler_core.pools.widening import widening

# A lease, which `condor_userprio -duration` sets, has attributes that begin so.
_LEASES = {AccountSetting.CEILING: "Ceiling", AccountSetting.FACTOR: "PriorityFactor"}


def preview_accounts(pool: Pool, action: SetAccount, names: Sequence[str]) -> Preview:
    records = {ad.string("Name"): ad for ad in pool.users()}
    rows: list[tuple[str, Line]] = []
    targets, skipped = [], []
    for name in names:
        if answer := ruled_out_for(action, name, records):
            skipped.append(Result(name, *answer))
            continue
        targets.append(name)
        ad, old = records[name], setting_of(records[name], action.setting)
        before, after = figure(old) or "none", figure(action.value) or "none"
        priority, running = ad.number("Priority"), ad.number("WeightedResourcesUsed") or 0
        effect = ""
        if action.setting is AccountSetting.CEILING:
            if action.value is not None and running > action.value:
                effect = f"the jobs on its {figure(running)} cores run on"
        elif priority and old and action.value and "RecentUsage" not in ad:
            effect = f"priority {figure(priority)} → {figure(priority * action.value / old)}"
        rows.append((name, joined([[(f"{before} → ", "muted"), (after, "strong")], effect], "   ")))
    rows += [(str(each.subject), [(f"– {each.message}", "muted")]) for each in skipped]
    question = action.question(pluralize(len(targets), "user"))
    # A value that is there already may be there only for a while.
    unchanged = [str(each.subject) for each in skipped if each.outcome is Outcome.UNCHANGED]
    values = dict.fromkeys([*targets, *unchanged], action.value)
    warnings = account_warnings(pool, action.setting, values, records.values())
    return Preview(
        question=question if targets else "Nothing to change",
        lines=[*warning_lines(warnings), *(consequences(action) if targets else ())],
        columns=pair_columns("USER", action.setting.upper(), 200),
        items=rows,
        act=(lambda _: pool.act_on_accounts(action, targets)) if targets else None,
    )


def account_warnings(
    pool: Pool, setting: AccountSetting, values: Mapping[str, float | None], ads: Iterable[ClassAd]
) -> list[str]:
    """The unexpected effects of new `values`, by user, given the negotiator's records."""
    snapshot = pool.snapshot_for(Needs().only(), wait=0)
    warnings = []
    if setting is AccountSetting.CEILING:
        weighed = pool.slots_for(SLOT_STATES.reading(["SlotWeight", "MachineResources"]))
        ceilings = sorted({value for value in values.values() if value is not None})
        warnings += widening(
            pool, weighed, lambda it: [_low_ceiling(c, it.slots) for c in ceilings]
        )
    warnings += [_lease(ad, setting, snapshot.now) for ad in ads if ad.string("Name") in values]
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
    if setting not in _LEASES or (end := ad.integer(f"{_LEASES[setting]}LeaseExpiration")) <= 0:
        return ""
    before = ad.number(f"{_LEASES[setting]}PreLeaseValue")
    restored = "none" if before is None or before < 0 else figure(before)
    return (
        f"{ad.string('Name')} has a temporary {setting}. When that ends, at {moment(end, now)}, "
        f"this change is lost and the {setting} goes back to {restored}. To keep it, first run "
        f"condor_userprio -cancel{setting}lease."
    )
