"""What a match is, for one job and one slot."""

import math
from enum import Enum

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, evaluate, holds

REQUIREMENTS = Expr("MY.Requirements")
_RANK = Expr("MY.Rank")


class Side(Enum):
    """Whose expression it is: which of the two ads is MY."""

    JOB = "job"
    SLOT = "slot"

    __hash__ = object.__hash__  # Enum's own is slow

    @property
    def other(self) -> "Side":
        return Side.SLOT if self is Side.JOB else Side.JOB


def matches(job: ClassAd, slot: ClassAd, context: Context) -> bool:
    """Whether both sides' Requirements hold. Running out of budget is no match."""
    try:
        return holds(REQUIREMENTS, job, slot, context) and holds(REQUIREMENTS, slot, job, context)
    except BudgetExceeded:
        return False


def rank(my: ClassAd, target: ClassAd, context: Context) -> float:
    """How much `my` likes `target`. What is not a number counts as 0."""
    try:
        value = evaluate(_RANK, my, target, context)
    except BudgetExceeded:
        return 0.0
    return float(value) if isinstance(value, int | float) and not math.isnan(value) else 0.0
