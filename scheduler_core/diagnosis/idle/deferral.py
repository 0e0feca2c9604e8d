"""Jobs that have a start time."""

from datetime import timedelta, timezone

from scheduler_core.classad import ClassAd, Context, Expr, evaluate
from scheduler_core.diagnosis.analysis.clauses import Clause
from scheduler_core.diagnosis.analysis.clock import wall_clock, zone_of
from scheduler_core.diagnosis.analysis.conflicts import common
from scheduler_core.diagnosis.analysis.evaluation import within_budget
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import mentions
from scheduler_core.diagnosis.findings import Cause, Fix, Rule, Severity, Verdict
from scheduler_core.diagnosis.idle.match_analysis import MatchAnalysis
from scheduler_core.diagnosis.idle.requirement_fixes import outcome
from scheduler_core.diagnosis.idle.time_windows import is_open_between
from scheduler_core.diagnosis.lint.checks.cron import EARLIEST_DATE
from scheduler_core.diagnosis.lint.checks.units import UNITS
from scheduler_core.diagnosis.wording import abbreviate, format_duration, slots_phrase
from scheduler_core.files.cron import CronSchedule
from scheduler_core.matching.match import Side
from scheduler_core.matching.slot_sets import first
from scheduler_core.model import Job, units
from scheduler_core.policy.deferral import CRON_ATTRIBUTES

DEFERRED = Rule(
    "deferred", Severity.INFO, "Its start time is ahead.", reads=("DeferralTime", *CRON_ATTRIBUTES)
)
MISSED_DEFERRAL = Rule(
    "missed-deferral", Severity.WARNING, "The start window has passed.", reads=("DeferralWindow",)
)
RECEDING_DEFERRAL = Rule(
    "receding-deferral", Severity.ERROR, "`DeferralTime` moves with the clock."
)
CLOSED_WHEN_DUE = Rule(
    "closed-when-due",
    Severity.ERROR,
    "Its machines are closed when it is due.",
    reads=("DeferralPrepTime", "ScheddInterval"),
)

_WEEK = 7 * 86400
_MOST_TICKS = 60
_RESTART_WINDOW = 3600


def is_cron(job: Job) -> bool:
    return any(name in job.ad for name in CRON_ATTRIBUTES)


def _due(job: Job) -> float | None:
    due = job.ad.number("DeferralTime")
    return due if due is not None and 0 < due < units.LAST_DATE else None


def upcoming(analysis: PoolAnalysis, job: Job) -> Cause | None:
    due, fields = _due(job), tuple(name for name in CRON_ATTRIBUTES if name in job.ad)
    if due is not None and due > analysis.now:
        kind = "its next cron run is" if fields else "it is deferred, and starts"
        summary = f"{kind} at {units.moment(due, analysis.now, with_zone=True)} (DeferralTime)"
        return Cause(DEFERRED, summary, attributes=("DeferralTime", *fields))
    # With a reason from the embedded scheduler, the run of the last tick is still to come.
    is_held_up = "WaitReason" in job.ad
    if fields and not is_held_up and (due is None or _is_past_window(analysis, job, due)):
        summary = "it is a cron job between two ticks, and its next DeferralTime is about to be set"
        return Cause(DEFERRED, summary, attributes=("DeferralTime", *fields))
    return None


def _is_past_window(analysis: PoolAnalysis, job: Job, due: float) -> bool:
    return analysis.now >= due + (job.ad.number("DeferralWindow") or 0)


def as_if_due(analysis: PoolAnalysis, job: Job) -> ClassAd:
    """The ad with its start time out of the way, so that only its other clauses can fail."""
    return job.ad.updated({"DeferralTime": int(analysis.now), "DeferralWindow": units.LAST_DATE})


def closed_when_due(match: MatchAnalysis, job: Job) -> tuple[Verdict, Cause] | None:
    """The answer if the clock shuts every slot that could take the job when it is next due."""
    analysis, due = match.analysis, _due(job)
    timed = [each for each in match.timed if "deferraltime" not in each.expr.text.lower()]
    if not timed or due is None or due <= analysis.now or "DeferralWindow" not in job.ad:
        return None
    slots = common(match.passes_unloaded, match.untimed, match.among)
    early = job.ad.integer("DeferralPrepTime") + job.ad.integer("ScheddInterval")
    late = job.ad.integer("DeferralWindow")

    def is_open(start: float, clauses: list[Clause] = timed, among: int = slots) -> bool:
        return is_open_between(analysis, clauses, match.job, among, start - early, start + late)

    if not slots or is_open(due):
        return None
    slot = 1 << first(slots)
    own = [each for each in timed if each.applies & slot]
    clause = next((each for each in own if not is_open(due, [each], slot)), own[0])
    ticks = _later_ticks(analysis, job, due)
    if not is_cron(job):
        verdict, loss = Verdict.NEVER, "will miss its start"
    elif start := next(filter(is_open, ticks), None):
        verdict, loss = Verdict.SCHEDULED, f"first runs in {format_duration(start - analysis.now)}"
    elif ticks and ticks[-1] > due + _WEEK:
        verdict, loss = Verdict.NEVER, "skips every cron tick"
    else:
        verdict, loss = Verdict.WAITING, "skips that cron tick"
    return verdict, _closed(match, job, clause, slots, loss)


def _later_ticks(analysis: PoolAnalysis, job: Job, due: float) -> list[int]:
    """The cron ticks of the week after `due`, or as many as we can tell and afford."""
    try:
        schedule = CronSchedule.from_ad(job.ad)
    except ValueError:
        return []
    if schedule is None:
        return []
    # The schedd's zone is not in the ads, so it is taken to be one that makes `due` a tick.
    offsets = (*analysis.zones(analysis.offered), 0)
    zones = (timezone(timedelta(minutes=each)) for each in offsets if abs(each) < 1440)
    zone = next((each for each in zones if schedule.next_after(due - 60, each) == due), None)
    ticks = [int(due)]
    while zone and len(ticks) < _MOST_TICKS and ticks[-1] <= due + _WEEK:
        ticks.append(schedule.next_after(ticks[-1], zone))
    return ticks[1:]


def _closed(match: MatchAnalysis, job: Job, clause: Clause, slots: int, loss: str) -> Cause:
    analysis = match.analysis
    slot, due = analysis.first_in(slots).ad, _due(job) or analysis.now
    read = clause.mentions(job.ad, slot)
    when = f"in {format_duration(due - analysis.now)}"
    if read.is_cyclic:
        when = f"at {wall_clock(due, zone_of(slot, analysis.now))} on the machine"
    test = f"{abbreviate(clause.expr, 80)} in {clause.policy}"
    summary = f"its DeferralTime falls {when}, when {test} is false, so it {loss}"
    detail = (
        f"The clock then shuts the {slots_phrase(slots.bit_count())} that could take it, and "
        f"its DeferralWindow is {format_duration(job.ad.integer('DeferralWindow'))}."
    )
    names = ("DeferralTime", *clause.steps, *read.everything, "DeferralWindow")
    return match.cause(CLOSED_WHEN_DUE, summary, detail, clause, slots, *names)


def missed(analysis: PoolAnalysis, job: Job) -> Cause | None:
    """The cause if the start time of a job that runs once keeps its Requirements false for good."""
    due = _due(job)
    is_gated = "deferraltime" in job.ad.get("Requirements", Expr("true")).text.lower()
    if is_cron(job) or not is_gated:
        return None
    if odd := _receding(analysis, job) or _not_a_date(job):
        return odd
    if due is None or not _is_past_window(analysis, job, due):
        return None
    window = format_duration(job.ad.number("DeferralWindow") or 0)
    return Cause(
        MISSED_DEFERRAL,
        f"it missed its start: DeferralTime was {format_duration(analysis.now - due)} ago and "
        f"DeferralWindow is {window}, so it will stay idle for ever",
        "Its Requirements are false from the end of that window on, and nothing holds or "
        "removes it.",
        attributes=("DeferralTime", "DeferralWindow"),
        clauses=("time() < (DeferralTime + DeferralWindow)",),
        fix=run_late(analysis, job),
    )


def _receding(analysis: PoolAnalysis, job: Job) -> Cause | None:
    """The schedd evaluates `time() + 3600` afresh each time, so that hour never passes."""
    expr = job.ad.get("DeferralTime")
    if expr is None or not mentions(expr, Side.JOB, job.ad, ClassAd()).reads_clock:
        return None
    lead = job.ad.integer("DeferralPrepTime") + job.ad.integer("ScheddInterval")
    waits = {_wait(expr, job.ad, analysis.now + later) for later in (0, 1, 4000, _WEEK)}
    if len(waits) > 1 or (wait := waits.pop()) <= lead:
        return None
    return Cause(
        RECEDING_DEFERRAL,
        f"DeferralTime = {abbreviate(expr)} moves with the clock: it is always "
        f"{format_duration(wait)} away",
        detail="Count from QDate instead.",
        attributes=("DeferralTime", "DeferralPrepTime"),
        clauses=(expr.text,),
    )


def _wait(due: Expr, job: ClassAd, now: float) -> float:
    when = within_budget(evaluate, due, job, None, Context(now=int(now)))
    return when - int(now) if isinstance(when, int | float) else 0


def _not_a_date(job: Job) -> Cause | None:
    due = job.ad.number("DeferralTime")
    if due is None or EARLIEST_DATE <= due < units.LAST_DATE:
        return None
    mistake = "is long past, and may be meant as a delay"
    if due >= units.LAST_DATE:
        mistake = "lies ages ahead, and may count milliseconds"
    summary = f"DeferralTime counts seconds since 1970, so {due:.0f} {mistake}"
    return Cause(UNITS, summary, attributes=("DeferralTime",))


def run_late(analysis: PoolAnalysis, job: Job) -> Fix | None:
    """Advice only: the window says how late is too late."""
    due = _due(job)
    if due is None:
        return None
    window = int(analysis.now - due) + _RESTART_WINDOW
    result = outcome(analysis, job.ad.updated({"DeferralWindow": window}))
    summary = f"If a late run is wanted, set DeferralWindow = {window} for another hour: {result}."
    return Fix(summary) if result else None
