"""Whether a startd lets its running jobs finish, as it decides from MaxJobRetirementTime."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from scheduler_core.classad import BudgetExceeded, ClassAd, evaluate
from scheduler_core.model import Slot
from scheduler_core.model.drain_note import KEEP

KEEP_JOBS_LINE = (
    "MAXJOBRETIREMENTTIME = ifThenElse(MY.Draining =?= true"
    f' && regexp("^{KEEP}", MY.DrainReason ?: ""), 2000000000, 0)'
)
#: Retirement this long, in seconds, is as good as unlimited.
_UNLIMITED = 365 * 86400
# The one value of the startd's that a peaceful shutdown honours.
_EVICT_AT_ONCE = -1

#: Whole job ads, by their GlobalJobId. The jobs of a schedd that cannot be asked are missing.
JobAds = Mapping[str, ClassAd]


def drain_keeps_jobs(busy: Sequence[Slot], jobs: JobAds, reason: str = KEEP) -> bool:
    """Whether the startd would wait for these slots' jobs in a graceful drain with this reason."""
    draining = ClassAd({"Draining": True, "DrainReason": reason, "Activity": "Retiring"})
    offers = (
        _retirement(slot.ad.overlaid(draining), jobs.get(slot.global_job_id)) for slot in busy
    )
    return all(seconds is not None and seconds >= _UNLIMITED for seconds in offers)


def why_any_drain_evicts(busy: Sequence[Slot], jobs: JobAds) -> str:
    """Names a job that even a peaceful shutdown would evict. Empty if there is none."""
    for slot in busy:
        job = jobs.get(slot.global_job_id)
        own = None if job is None else _retirement(job, slot.ad)
        if own is not None and own < _UNLIMITED:
            cause = "sets MaxJobRetirementTime"
        elif _retirement(slot.ad, job) == _EVICT_AT_ONCE:
            cause = "gets a MaxJobRetirementTime of -1 there"
        else:
            continue
        return (
            f"job {slot.ad.string('JobId')} {cause}, so any drain would evict it;"
            " wait for it, vacate it, or drain with eviction"
        )
    return ""


def _retirement(ad: ClassAd, target: ClassAd | None) -> float | None:
    with suppress(BudgetExceeded):
        if isinstance(seconds := evaluate("MY.MaxJobRetirementTime", ad, target), int | float):
            return seconds
    return None
