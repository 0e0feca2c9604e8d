"""When a deferred job is due, and which ticks a cron job has missed."""

from datetime import tzinfo
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED, ClassAd, Expr
from scheduler_core.files.cron import CRON_KEYS, CronSchedule
from scheduler_core.support.caching import bounded_cache

CRON_ATTRIBUTES = tuple(CRON_KEYS.values())
DEFAULT_PREP_TIME = 300
#: Counting stops here, so that a year's downtime costs no more than a day's.
MAX_MISSES_COUNTED = 1440
_CRON_KEYS = tuple(name.lower() for name in CRON_ATTRIBUTES)


class DeferredStart(NamedTuple):
    #: From here on the job may hold a slot.
    prepare: int
    due: int
    #: The first second that is too late.
    missed: int


def deferred_start_of(ad: ClassAd) -> DeferredStart | None:
    if ad.lookup("deferraltime") is None or ad.number("DeferralTime") is None:
        return None
    due = ad.integer("DeferralTime")
    prepare = due - ad.integer("DeferralPrepTime", DEFAULT_PREP_TIME)
    return DeferredStart(prepare, due, due + ad.integer("DeferralWindow") + 1)


class Cron(NamedTuple):
    """A job's five fields. Answers are cached, since a cluster's jobs all ask the same."""

    fields: tuple[Expr | None, ...]
    zone: tzinfo

    @classmethod
    def of(cls, ad: ClassAd, zone: tzinfo) -> "Cron | None":
        fields = tuple(map(ad.lookup, _CRON_KEYS))
        is_set = any(expr and expr.literal is not UNDEFINED for expr in fields)
        return cls(fields, zone) if is_set else None

    def next_after(self, moment: float) -> int:
        """The first tick after `moment`. Raises ValueError for bad fields."""
        return _next_after(self, int(moment // 60 * 60))

    def ticks_between(self, after: float, until: float) -> tuple[int, int]:
        """The number of ticks later than `after`, up to `until`, and the last one counted."""
        return _ticks_between(self, int(after // 60 * 60), int(until // 60 * 60))


@bounded_cache(1024)
def _schedule(fields: tuple[Expr | None, ...]) -> CronSchedule:
    given = {name: expr for name, expr in zip(CRON_ATTRIBUTES, fields, strict=True) if expr}
    schedule = CronSchedule.from_ad(ClassAd(given))
    if schedule is None:
        raise ValueError("the cron fields have no values")
    return schedule


@bounded_cache(4096)
def _next_after(cron: Cron, minute: int) -> int:
    return _schedule(cron.fields).next_after(minute, cron.zone)


@bounded_cache(1024)
def _ticks_between(cron: Cron, after: int, until: int) -> tuple[int, int]:
    count = 0
    while count < MAX_MISSES_COUNTED and (tick := _next_after(cron, after)) <= until:
        count, after = count + 1, tick
    return count, after
