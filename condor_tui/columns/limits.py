"""The columns of concurrency limits."""

from collections.abc import Sequence

from condor_tui.columns.column import Column, member_column, members
from condor_tui.columns.formats import figure
from condor_tui.common.styled_text import Line
from scheduler_core.diagnosis.negotiation.limit_use import LimitShare, LimitUse

_MOST_NAMED = 3


def maximum_text(limit: LimitUse) -> str:
    return "none" if limit.is_unlimited else figure(limit.maximum) or "unknown"


def _state(limit: LimitUse, _: float) -> Line:
    if limit.maximum is not None and limit.used >= limit.maximum:
        return [("full", "warning")]
    return [("too little left", "warning")] if limit.blocked else ""


def shares_text(shares: Sequence[LimitShare], most: int = _MOST_NAMED) -> str:
    named = [f"{share.user.partition('@')[0]} {figure(share.amount)}" for share in shares[:most]]
    return ", ".join(named) + (f" and {len(shares) - most:,} more" if shares[most:] else "")


LIMIT_COLUMNS = (
    member_column("LIMIT", "name", widest=32),
    member_column("USED", "used", cell=lambda limit, _: figure(limit.used), is_numeric=True),
    Column[LimitUse](
        "MAX",
        lambda limit, _: maximum_text(limit),
        is_numeric=True,
        sort_key=lambda limit: (limit.maximum is None, limit.maximum or 0),
        fields=members("maximum", "knob"),
    ),
    member_column("IDLE", "idle", cell=lambda limit, _: f"{limit.idle:,}", is_numeric=True),
    Column[LimitUse]("STATE", _state, fields=members("blocked")),
    Column[LimitUse]("HELD BY", lambda limit, _: shares_text(limit.holders), 60, 12),
    Column[LimitUse]("WANTED BY", lambda limit, _: shares_text(limit.waiting), 60, 12),
)
