"""Which attributes an expression may read: what to fetch for it, and what tells jobs apart.

The answer may have a name too many, but never one too few, since an attribute that was not fetched
would read as undefined. The text is scanned, as a parse would cost too much on a long listing.
"""

import re
from collections.abc import Callable, Iterable

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.ad import ANYTHING as ANYTHING
from scheduler_core.classad.syntax.strings import KEYWORDS, STRING_PATTERN
from scheduler_core.support.caching import bounded_cache

#: A scope counts as a name too, since an ad's attribute of that name hides the scope.
SCOPES = frozenset({"my", "self", "target", "other", "parent", "toplevel", "root"})
CLOCK_ATTRIBUTES = frozenset({"currenttime", "mycurrenttime", "clockmin", "clockday"})
CLOCK_FUNCTIONS = frozenset(
    {"time", "currenttime", "daytime", "formattime", "abstime", "timezoneoffset"}
)
#: What can change with no event to tell of it.
UNSTEADY = CLOCK_ATTRIBUTES | {
    ANYTHING, "lastheardfrom", "loadavg", "totalloadavg", "condorloadavg", "totalcondorloadavg",
    "keyboardidle", "consoleidle",
}  # fmt: skip

# unparse(MY.Cpus) seeks an attribute that is named "MY.Cpus".
_READ_BY_FUNCTION = {"eval": ANYTHING, "unparse": ANYTHING, "random": "currenttime"}
_READ_BY_FUNCTION |= dict.fromkeys(CLOCK_FUNCTIONS, "currenttime")
_STRING_OR_COMMENT = re.compile(rf"{STRING_PATTERN}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TARGETS_NAME = re.compile(r"\bTARGET\.\w+", re.IGNORECASE)
_WORD_AND_NEXT = re.compile(r"\b([a-z_]\w*)\s*([(.]?)")


def names_in(expr: Expr) -> frozenset[str]:
    """The lower-case names that `expr` may read, of any ad. `time()` reads CurrentTime."""
    return names_in_text(expr.text)


@bounded_cache(4096)
def names_in_text(text: str | None) -> frozenset[str]:
    """As `names_in`. None is the text of an attribute that an ad lacks."""
    code = _STRING_OR_COMMENT.sub(" ", text or "").lower()
    # A name in quotes may be spelled with escapes.
    names = {ANYTHING} if "'" in code else set()
    for word, following in _WORD_AND_NEXT.findall(code):
        if following != "(":
            names.add(word)
        elif word in _READ_BY_FUNCTION:
            names.add(_READ_BY_FUNCTION[word])
        if not following and word in SCOPES:  # a whole ad, as in MY[name] or size(TARGET)
            names.add(ANYTHING)
    return frozenset(names - KEYWORDS)


def without_targets_names(text: str) -> str:
    """The text with `TARGET.Name` for each name of TARGET, to find what it reads of MY."""
    return _TARGETS_NAME.sub("TARGET.Name", text)


def reachable(ad: ClassAd, roots: Iterable[str]) -> set[str]:
    """The lower-case `roots`, and all that their expressions in `ad` lead to."""
    return reachable_through(ad.texts, roots)


def reachable_through(
    texts_under: Callable[[set[str]], Iterable[str | None]], roots: Iterable[str]
) -> set[str]:
    """As `reachable`, where a name may have several expressions, as it has in a pool's slots."""
    found, new = set[str](), set(roots)
    while new:
        found |= new
        new = set().union(*map(names_in_text, filter(None, texts_under(new)))) - found
    return found
