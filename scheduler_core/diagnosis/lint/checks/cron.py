"""Cron fields that HTCondor reads otherwise than cron does, cannot meet, or ignores."""

from collections.abc import Iterator

from scheduler_core.classad import ClassAd, to_expr
from scheduler_core.diagnosis.findings import Finding, Fix, Severity
from scheduler_core.files.cron import CRON_KEYS, CronError, CronSchedule, differences
from scheduler_core.model.job import Universe

#: A smaller DeferralTime was not meant as a date.
EARLIEST_DATE = 10**8
_KEY_OF = {attribute: key for key, attribute in CRON_KEYS.items()}


def _finding(rule: str, severity: Severity, attribute: str, headline: str, fix: Fix) -> Finding:
    return Finding(
        rule=rule, severity=severity, headline=headline, fix=fix, attributes=(attribute,)
    )


def _error_in(ad: ClassAd) -> CronError | None:
    try:
        CronSchedule.from_ad(ad)
    except CronError as error:
        return error
    return None


def schedule_faults(ad: ClassAd) -> Iterator[Finding]:
    timing = [name for name in (*_KEY_OF, "DeferralTime") if name in ad]
    if timing and ad.integer("JobUniverse") == Universe.GRID:
        headline = (
            f"HTCondor ignores {_KEY_OF.get(timing[0], 'deferral_time')} on a grid universe job, "
            "and starts the job at once."
        )
        fix = Fix(
            "Put the schedule on a local universe job that submits this one, or use condor-tui's "
            "embedded scheduler, which keeps it"
        )
        yield _finding("cron-on-grid", Severity.WARNING, timing[0], headline, fix)
    elif timing:
        yield from _field_faults(ad)
        yield from _delay_for_date(ad)


def _delay_for_date(ad: ClassAd) -> Iterator[Finding]:
    due = ad["DeferralTime"].literal if "DeferralTime" in ad else None
    if isinstance(due, int) and 0 < due < EARLIEST_DATE:
        headline = f"deferral_time counts seconds since 1970, so {due} is long past, not a delay."
        fix = Fix(f"Write deferral_time = QDate + {due}")
        yield _finding("units", Severity.WARNING, "DeferralTime", headline, fix)


def _field_faults(ad: ClassAd) -> Iterator[Finding]:
    explained = differences(ad)
    for attribute, text, explanation, meant in explained:
        key = _KEY_OF[attribute]
        fix = Fix(f"Remove {key}")
        if meant:
            fix = Fix(f"Write {key} = {meant}", ((attribute, to_expr(meant)),))
        headline = f"With {key} = {text}, {explanation}."
        yield _finding("cron-difference", Severity.WARNING, attribute, headline, fix)
    others = ad.without(*(difference.attribute for difference in explained))
    errors = [_error_in(ClassAd({name: others[name]})) for name in _KEY_OF if name in others]
    for error in filter(None, errors):
        headline = f"{error}; HTCondor holds such a job, or runs it at other times with no warning."
        fix = Fix(f"Give {error.key} numbers within its range")
        yield _finding("cron-invalid", Severity.ERROR, CRON_KEYS[error.key], headline, fix)
    if not any(errors) and (impossible := _error_in(others)):
        headline = f"{impossible}, and an impossible date hangs a real schedd."
        fix = Fix("Choose a day that the month has, and do not submit this as it is")
        yield _finding("cron-impossible", Severity.ERROR, CRON_KEYS[impossible.key], headline, fix)
