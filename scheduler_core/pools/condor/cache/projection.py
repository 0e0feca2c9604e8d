"""Listing jobs by a few attributes, without leaving out one that those refer to."""

import re
from collections.abc import Iterable
from functools import lru_cache

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.strings import KEYWORDS, STRING_PATTERN
from scheduler_core.condor_cli.id_constraints import Number
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.model import Job
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.support.cancel import yielding

_STRING = re.compile(STRING_PATTERN)
_NAME = re.compile(r"\b[a-z_]\w*\b(?!\s*\()")
# These can reach an attribute without spelling its name plainly.
_OPAQUE = re.compile(
    r"eval|unparse|unresolved|'|\[(?!\d+\])|\b(my|self|parent|root|toplevel)\b(?!\s*\.)"
)
_NOT_ATTRIBUTES = frozenset({*KEYWORDS, "my", "target", "currenttime"})
_ANYTHING = "*"
_MOST_NAMES = len(LISTING_ATTRIBUTES) + 60
_MOST_WIDENINGS = 2


@lru_cache(maxsize=4096)
def _names_in(text: str) -> frozenset[str]:
    """At least every name that an expression reads; quicker than parsing it."""
    code = _STRING.sub('""', text).lower()
    if _OPAQUE.search(code):
        return frozenset({_ANYTHING})
    return frozenset(_NAME.findall(code)) - _NOT_ATTRIBUTES


def _names_read(ad: ClassAd) -> set[str]:
    return set().union(*[_names_in(expr.text) for _, expr in ad.pairs() if expr.literal is None])


class Projection:
    """It learns which further attributes a pool's jobs need, and asks for those from then on."""

    def __init__(self) -> None:
        self._names = frozenset(name.lower() for name in LISTING_ATTRIBUTES)

    @classmethod
    def reading(cls, expressions: Iterable[Expr]) -> "Projection":
        """One whose jobs have their ids, and all that these expressions read."""
        narrow = cls()
        read = (_names_in(each.text) for each in expressions)
        narrow._names = frozenset({"clusterid", "procid"}).union(*read)
        return narrow

    def jobs(
        self,
        schedd: Schedd,
        label: str,
        numbers: Iterable[Number] | None = None,
        constraint: Expr | None = None,
        *,
        limit: int | None = None,
    ) -> list[Job]:
        jobs: list[Job] = []
        for _ in range(0 if _ANYTHING in self._names else 1 + _MOST_WIDENINGS):
            names, short, lacking = self._names, list[Number](), set[str]()
            ads = schedd.jobs(numbers, constraint, attributes=_spelled(names), limit=limit)
            for ad in yielding(ads, 20):
                job = Job.of(ad, label, is_whole=False)
                if unfetched := _names_read(ad) - names:
                    short.append(job.id[:2])
                    lacking |= unfetched
                else:
                    jobs.append(job)
            numbers, wider = short, names | (lacking - {_ANYTHING})
            if wider == names or len(wider) > _MOST_NAMES:
                break
            self._names = wider
        return jobs + [Job.of(ad, label) for ad in schedd.jobs(numbers, constraint)]


def _spelled(names: frozenset[str]) -> list[str]:
    """The schedd answers in the letter case that it was asked in."""
    usual = {name.lower(): name for name in LISTING_ATTRIBUTES}
    return [usual.get(name, name) for name in sorted(names)]
