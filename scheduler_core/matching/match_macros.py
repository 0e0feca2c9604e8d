"""`$$()` in a job's text, which takes its value from the slot that the job has matched."""

import re

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, evaluate, to_expr

_MACRO = re.compile(r"\$\$\((\[.{0,10000}?\]|[\w.]+(?::[^()]*)?)\)", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
# The daemon expands them at each start, and serves nobody meanwhile.
_MOST_MACROS, _MOST_CHARACTERS = 200, 1_000_000
#: The job's ad keeps each expanded attribute under its name with this in front.
EXPANDED = "MATCH_EXP_"


class CannotExpand(ValueError):
    """Its text is HTCondor's reason for the hold."""


def expanded_attributes(job: ClassAd, slot: ClassAd) -> dict[str, Expr]:
    """Each attribute of the job's that has a `$$()`, expanded. Raises CannotExpand."""
    texts = {
        name: expr.text
        for name, expr in job.pairs()
        # A hold's reason may quote a macro that failed.
        if "$$(" in expr.text and not (name.startswith(EXPANDED) or name.endswith("Reason"))
    }
    if sum(text.count("$$(") for text in texts.values()) > _MOST_MACROS:
        raise CannotExpand(f"Cannot expand more than {_MOST_MACROS} $$ macros in a job")
    room = _MOST_CHARACTERS

    def expand_macro(macro: re.Match[str]) -> str:
        nonlocal room
        value = _value(job, slot, macro)
        if (room := room - len(value)) < 0:
            raise CannotExpand(f"Cannot expand $$ macros to over {_MOST_CHARACTERS:,} characters")
        return value

    def expand_string(string: re.Match[str]) -> str:
        text = Expr(string[0]).literal
        return to_expr(_MACRO.sub(expand_macro, text)).text if isinstance(text, str) else string[0]

    return {name: Expr(_STRING.sub(expand_string, text)) for name, text in texts.items()}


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
