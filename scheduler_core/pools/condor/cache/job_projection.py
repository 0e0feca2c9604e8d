"""Listing jobs by a few attributes, without leaving out one that those refer to."""

from collections.abc import Iterable
from itertools import filterfalse

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.references import ANYTHING, names_in_text
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.condor_cli.constraints import Number
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.model import Job
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.support.cancel import yielding

#: With a job's schedule in its listing, a diagnosis need not read each deferred job whole.
SCHEDULE_ATTRIBUTES = (
    "DeferralPrepTime", "DeferralWindow", "ScheddInterval",
    "CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek",
)  # fmt: skip
LISTED = (*LISTING_ATTRIBUTES, *SCHEDULE_ATTRIBUTES)

# Nearly every expression names a scope or the clock, so these are asked for from the start.
_ALWAYS = frozenset({"clusterid", "procid", "my", "target", "currenttime"})
LISTED_KEYS = _ALWAYS.union(map(str.lower, LISTED))
_MOST_WIDENINGS, _MOST_NAMES_ADDED = 2, 60


def as_listed(job: Job) -> Job:
    """A listed job whose ad raises NotFetched for the names that a listing leaves out."""
    return Job(job.id, job.ad.projected(LISTED_KEYS), is_whole=False)


class Projection:
    """The attributes to ask a schedd for. Those that its jobs turn out to refer to are added."""

    def __init__(self, names: Iterable[str] = LISTED) -> None:
        self._names = _ALWAYS.union(map(str.lower, names))
        self._most_names = len(self._names) + _MOST_NAMES_ADDED

    @property
    def lasting_names(self) -> tuple[str, ...]:
        """In lower case, all that a listed job may have, but for the time of the query."""
        return tuple(sorted(self._names - {"servertime"}))

    def jobs(
        self,
        schedd: Schedd,
        label: str,
        numbers: Iterable[Number] | None = None,
        constraint: Expr | None = None,
        *,
        limit: int | None = None,
    ) -> list[Job]:
        """List jobs. A job is read whole if widening does not fetch all that it refers to."""
        jobs: list[Job] = []
        for _ in range(0 if ANYTHING in self._names else 1 + _MOST_WIDENINGS):
            names, short, lacking = self._names, list[Number](), set[str]()
            ads = schedd.jobs(numbers, constraint, attributes=_spelled(names), limit=limit)
            leading_on = _unfetched_by_text(ads, names)
            for ad in yielding(ads, 20):
                job = Job.of(ad, label, is_whole=False)
                texts = leading_on.keys() & ad.texts(names) if leading_on else ()
                if texts:
                    short.append(job.id[:2])
                    lacking.update(*(leading_on[text] for text in texts))
                else:
                    jobs.append(job)
            numbers, wider = short, names | (lacking - {ANYTHING})
            if wider == names or len(wider) > self._most_names:
                break
            self._names = wider
        return jobs + [Job.of(ad, label) for ad in schedd.jobs(numbers, constraint)]


def _unfetched_by_text(ads: list[ClassAd], names: frozenset[str]) -> dict[str, frozenset[str]]:
    """The ads' expressions that refer to more than `names`, each with what it lacks."""
    keys, texts = tuple(names), set[str | None]()
    for ad in yielding(ads):
        texts.update(ad.lookup_all(keys))
    expressions = filterfalse(is_simple_literal, yielding(filter(None, texts), 1000))
    return {text: more for text in expressions if (more := names_in_text(text) - names)}


def _spelled(names: frozenset[str]) -> list[str]:
    """The names in their usual letter case, since the schedd answers as it was asked."""
    usual = {name.lower(): name for name in LISTED}
    return [usual.get(name, name) for name in sorted(names)]
