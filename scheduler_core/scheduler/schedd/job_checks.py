"""Checks that a job's ad must pass, at submit and again at each edit."""

from scheduler_core.classad import UNDEFINED, BudgetExceeded, ClassAd, Context, Storable, evaluate
from scheduler_core.model.job import CONTAINER_REQUESTS
from scheduler_core.policy.deferral import CRON_ATTRIBUTES

_YEAR_9000 = 221_845_392_000
_LONGEST = 2**31 - 1
#: Attributes that are evaluated once, and kept as a whole number within these bounds.
_NUMBERS = {
    "JobPrio": (-_LONGEST, _LONGEST),
    "DeferralTime": (0, _YEAR_9000),
    "DeferralWindow": (0, _LONGEST),
    "DeferralPrepTime": (0, _LONGEST),
    "JobLeaseDuration": (0, _LONGEST),
    "JobMaxVacateTime": (0, _LONGEST),
}
#: No policy can evict a job that holds a slot and has not started, so others must not wait long.
_SHARED_NUMBERS = {**_NUMBERS, "DeferralPrepTime": (0, 3600)}
#: Attributes that must be literals, or an edit of another attribute could change them.
_LITERALS = (
    "Cmd", "JobUniverse", "GridResource", "NiceUser", "TransferExecutable", *CRON_ATTRIBUTES,
)  # fmt: skip
#: The checked attributes, in lower case. An ad is checked again only if one of them changes.
CHECKED_KEYS = frozenset(name.lower() for name in (*_NUMBERS, *_LITERALS, *CONTAINER_REQUESTS))


def check_job(ad: ClassAd, context: Context, *, is_shared: bool) -> dict[str, Storable]:
    """Check the ad, and return the values that replace its expressions. Raises ValueError."""
    for name in _LITERALS:
        if (expr := ad.get(name)) and expr.literal is None:
            raise ValueError(f"{name} must be a plain value, not the expression {expr.text[:80]}")
    fixed: dict[str, Storable] = {}
    for name, (least, most) in (_SHARED_NUMBERS if is_shared else _NUMBERS).items():
        expr = ad.get(name)
        if expr is None or expr.literal is UNDEFINED:
            continue
        try:
            value = evaluate(expr, ad, None, context)
        except BudgetExceeded as error:
            raise ValueError(f"{name} is too costly to work out: {error}") from None
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(f"{name} must be a number, and {expr.text[:80]} is not")
        if not least <= value <= most:
            raise ValueError(f"{name} must lie between {least:,} and {most:,}")
        if not isinstance(expr.literal, int):
            fixed[name] = int(value)
    return fixed
