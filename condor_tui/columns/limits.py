"""The columns of concurrency limits."""

import sys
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


def _shares(title: str, name: str) -> Column[LimitUse]:
    def in_full(limit: LimitUse, _: float) -> str:
        return shares_text(getattr(limit, name), sys.maxsize)

    return Column(
        title, lambda limit, _: shares_text(getattr(limit, name)), 60, 12, fields={name: in_full}
    )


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
    _shares("HELD BY", "holders"),
    _shares("WANTED BY", "waiting"),
)
