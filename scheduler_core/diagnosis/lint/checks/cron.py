"""Cron fields that HTCondor reads otherwise than cron does, cannot meet, or ignores."""

from scheduler_core.classad import ClassAd, to_expr
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.checks.units import UNITS
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.files.cron import CRON_KEYS, CronError, CronSchedule, differences
from scheduler_core.model.job import Universe

_KEY_OF = {attribute: key for key, attribute in CRON_KEYS.items()}
_READS = (*_KEY_OF, "DeferralTime", "JobUniverse", "CondorVersion")
DIFFERENCE = Rule("cron-difference", Severity.WARNING, "HTCondor reads it otherwise than cron.")
INVALID = Rule("cron-invalid", Severity.ERROR, "A field is out of range.")
IMPOSSIBLE = Rule("cron-impossible", Severity.ERROR, "The date never comes, which hangs a schedd.")
ON_GRID = Rule("cron-on-grid", Severity.WARNING, "HTCondor starts the job at once.", reads=_READS)
#: A smaller number was not meant as a date: no clock has read less since 1973.
EARLIEST_DATE = 10**8


def faulty_schedule(ad: ClassAd) -> Mistakes:
    timing = [name for name in (*_KEY_OF, "DeferralTime") if name in ad]
    if timing and ad.integer("JobUniverse") == Universe.GRID:
        key = _KEY_OF.get(timing[0], "deferral_time")
        problem = f"HTCondor ignores {key} on a grid universe job, and starts the job at once"
        advice = (
            "Put the schedule on a local universe job that submits this one, or use condor-tui's "
            "embedded scheduler, which keeps it"
        )
        yield Mistake(ON_GRID, problem, (timing[0],), change=advice)
    elif timing:
        yield from _faulty_fields(ad)
        due = ad["DeferralTime"].literal if "DeferralTime" in ad else None
        if isinstance(due, int) and 0 < due < EARLIEST_DATE:
            problem = f"deferral_time counts seconds since 1970, so {due} is long past, not a delay"
            advice = f"Write deferral_time = QDate + {due}"
            yield Mistake(UNITS, problem, ("DeferralTime",), change=advice, opens_with_name=True)


def _faulty_fields(ad: ClassAd) -> Mistakes:
    explained = differences(ad)
    for attribute, text, explanation, meant in explained:
        key, edits = _KEY_OF[attribute], ((attribute, to_expr(meant)),) if meant else ()
        change = f"Write {key} = {meant}" if meant else f"Remove {key}"
        problem = f"with {key} = {text}, {explanation}"
        yield Mistake(DIFFERENCE, problem, (attribute,), edits, change)
    others = ad.without(*(difference.attribute for difference in explained))
    errors = [_error_in(ClassAd({name: others[name]})) for name in _KEY_OF if name in others]
    for error in filter(None, errors):
        problem = f"{error}; HTCondor holds such a job, or runs it at other times with no warning"
        names, advice = (CRON_KEYS[error.key],), f"Give {error.key} numbers within its range"
        yield Mistake(INVALID, problem, names, change=advice, opens_with_name=True)
    if not any(errors) and (impossible := _error_in(others)):
        problem = f"{impossible}, and an impossible date hangs a real schedd"
        advice = "Choose a day that the month has, and do not submit this as it is"
        names = (CRON_KEYS[impossible.key],)
        yield Mistake(IMPOSSIBLE, problem, names, change=advice, opens_with_name=True)


def _error_in(ad: ClassAd) -> CronError | None:
    try:
        CronSchedule.from_ad(ad)
    except CronError as error:
        return error
    return None
