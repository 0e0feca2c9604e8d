"""What a change to a user's record in the negotiator does that an admin would not expect."""

from collections.abc import Iterable, Mapping, Sequence

from condor_tui.columns.formats import figure
from scheduler_core.classad import ClassAd
from scheduler_core.matching import emptied
from scheduler_core.model import AccountSetting, Slot
from scheduler_core.model.units import moment
from scheduler_core.pools import Pool

# A lease, which `condor_userprio -duration` sets, has attributes that begin so.
_LEASES = {AccountSetting.CEILING: "Ceiling", AccountSetting.FACTOR: "PriorityFactor"}


def account_warnings(
    pool: Pool, setting: AccountSetting, values: Mapping[str, float | None], ads: Iterable[ClassAd]
) -> list[str]:
    """`values` has the new value for each user's name. `ads` are the negotiator's records."""
    snapshot = pool.snapshot(wait=0)
    warnings = []
    if setting is AccountSetting.CEILING:
        slots = snapshot.slots or pool.slots().slots
        ceilings = sorted({value for value in values.values() if value is not None})
        warnings += [_low_ceiling(ceiling, slots) for ceiling in ceilings]
    warnings += [_lease(ad, setting, snapshot.now) for ad in ads if ad.string("Name") in values]
    return list(filter(None, warnings))


def _low_ceiling(ceiling: float, slots: Sequence[Slot]) -> str:
    """The negotiator passes over a user whose ceiling is below the weight of every slot."""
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
