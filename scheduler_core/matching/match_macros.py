"""`$$()` in a job's text, which takes its value from the slot that the job has matched."""

import re
from functools import partial

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, evaluate

_MACRO = re.compile(r"\$\$\((\[.{0,10000}?\]|[\w.]+(?::[^()]*)?)\)", re.DOTALL)
#: The job's ad keeps each expanded attribute under its name with this in front.
EXPANDED = "MATCH_EXP_"


class CannotExpand(ValueError):
    """Its text is HTCondor's reason for the hold."""


def expanded_attributes(job: ClassAd, slot: ClassAd) -> dict[str, str]:
    """Each text of the job's that has a `$$()`, expanded. Raises CannotExpand."""
    return {
        name: _MACRO.sub(partial(_value, job, slot), expr.literal)
        for name, expr in job.pairs()
        # A hold's reason may quote a macro that failed.
        if isinstance(expr.literal, str)
        and "$$(" in expr.literal
        and not (name.startswith(EXPANDED) or name.endswith("Reason"))
    }


def _value(job: ClassAd, slot: ClassAd, macro: re.Match[str]) -> str:
    body = macro[1]
    if body.startswith("["):
        try:
            value = evaluate(Expr(f"string({body[1:-1]})"), job, slot)
        except BudgetExceeded:
            value = False
        if isinstance(value, str):
            return value
        raise CannotExpand(f"Cannot expand $$ expression ({body})")
    name, has_default, default = body.partition(":")
    if name.upper() == "DOLLARDOLLAR":
        return "$$"
    if expr := slot.get(name):
        return expr.literal if isinstance(expr.literal, str) else expr.old_text
    if has_default:
        return default
    raise CannotExpand(f"Cannot expand $$ ({name})")
