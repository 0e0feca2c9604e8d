"""Jobs that have a start time."""

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.findings import Cause, Fix
from scheduler_core.diagnosis.repairs import outcome
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.diagnosis.wording import span
from scheduler_core.model import Job, units

CRON_FIELDS = ("CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")
DEFERRAL_ATTRIBUTES = ("DeferralTime", "DeferralWindow", "DeferralPrepTime", *CRON_FIELDS)
_LATEST = 2**35
_RESTART_WINDOW = 3600


def is_cron(job: Job) -> bool:
    return any(name in job.ad for name in CRON_FIELDS)


def _due(job: Job) -> float | None:
    due = job.ad.number("DeferralTime")
    return due if due is not None and 0 < due < _LATEST else None


def upcoming(survey: Survey, job: Job) -> Cause | None:
    due, fields = _due(job), tuple(name for name in CRON_FIELDS if name in job.ad)
    if due is not None and due > survey.now:
        kind = "its next cron run is" if fields else "it is deferred, and starts"
        gist = f"{kind} at {units.moment(due, survey.now, with_zone=True)} (DeferralTime)"
        return Cause(rule="deferred", gist=gist, attributes=("DeferralTime", *fields))
    if fields and (due is None or _is_past_window(survey, job, due)):
        gist = "it is a cron job between two ticks, and its next DeferralTime is about to be set"
        return Cause(rule="deferred", gist=gist, attributes=("DeferralTime", *fields))
    return None


def _is_past_window(survey: Survey, job: Job, due: float) -> bool:
    return survey.now >= due + (job.ad.number("DeferralWindow") or 0)


def as_if_due(survey: Survey, job: Job) -> ClassAd:
    """The ad with its start time at hand, so that only its other clauses can fail."""
    return job.ad.updated({"DeferralTime": int(survey.now) + 1})


def missed(survey: Survey, job: Job) -> Cause | None:
    """For an idle job that runs once, and whose Requirements can now never hold."""
    due = _due(job)
    is_gated = "deferraltime" in job.ad.get("Requirements", Expr("true")).text.lower()
    if due is None or is_cron(job) or not is_gated or not _is_past_window(survey, job, due):
        return None
    window = span(job.ad.number("DeferralWindow") or 0)
    return Cause(
        rule="missed-deferral",
        gist=(
            f"it missed its start: DeferralTime was {span(survey.now - due)} ago and "
            f"DeferralWindow is {window}, so it will stay idle for ever"
        ),
        detail=(
            "Its Requirements are false from the end of that window on, and nothing holds or "
            "removes it."
        ),
        attributes=("DeferralTime", "DeferralWindow"),
        clauses=("time() < (DeferralTime + DeferralWindow)",),
        fix=run_late(survey, job),
    )


def run_late(survey: Survey, job: Job, *actions: str) -> Fix | None:
    """Widen the window, so that the job starts as soon as it finds a slot."""
    due = _due(job)
    if due is None:
        return None
    edits = (("DeferralWindow", Expr(str(int(survey.now - due) + _RESTART_WINDOW))),)
    result = outcome(survey, job.ad.updated(dict(edits)))
    return (
        Fix(f"With its DeferralWindow open for another hour, {result}.", edits, actions)
        if result
        else None
    )
