"""What holds back a job that matches: concurrency limits, quotas, caps and user priority."""

import re
from collections import Counter
from collections.abc import Iterator

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Rule, Severity, Verdict
from scheduler_core.diagnosis.wording import format_duration, inline, join_names
from scheduler_core.model import Job
from scheduler_core.model.accounting import account_key, submitter
from scheduler_core.model.units import pluralize

SCHEDULER = Rule(
    "scheduler",
    Severity.INFO,
    "The embedded scheduler gives the reason.",
    reads=("WaitCode", "WaitReason", "WaitUntil"),
)
COOL_DOWN = Rule(
    "cool-down", Severity.INFO, "Its last run did not finish.", reads=("JobCoolDownExpiration",)
)
CONCURRENCY_LIMIT = Rule(
    "concurrency-limit",
    Severity.INFO,
    "A limit is used up, or too small.",
    reads=("ConcurrencyLimits",),
)
QUOTA = Rule(
    "quota", Severity.INFO, "Its group is at its quota.", reads=("AccountingGroup", "AcctGroup")
)
CEILING = Rule("ceiling", Severity.INFO, "Its user is at their ceiling.", reads=("Owner", "User"))
FAIR_SHARE = Rule("fair-share", Severity.INFO, "The negotiator says that its user has their share.")
USER_PRIORITY = Rule("user-priority", Severity.INFO, "Users of better priority are waiting too.")
SCHEDD_CAP = Rule("schedd-cap", Severity.INFO, "Its schedd is at `MAX_JOBS_RUNNING`.")

_LIMIT = re.compile(r"([\w.]+)\s*(?::\s*(\d+(?:\.\d+)?))?")
_NEGOTIATOR_LIMITS = {
    "concurrency limit": (CONCURRENCY_LIMIT, "ConcurrencyLimits"),
    "quota": (QUOTA, "AccountingGroup"),
    "submitter limit": (FAIR_SHARE, "User"),
    "insufficient priority": (USER_PRIORITY, "User"),
    "ceiling": (CEILING, "User"),
}
_TIMED_WAITS = ("hours", "deferral", "backoff")
_RECENT_SECONDS = 900

Obstacle = tuple[Verdict, Cause]


def obstacles(analysis: PoolAnalysis, job: Job) -> list[Obstacle]:
    """What holds the job back, the gravest first. Doubtful ones count only if none is certain."""
    if reason := job.ad.string("WaitReason"):
        # The embedded scheduler says why it is waiting, and nothing else can be in the way.
        code, said = job.ad.string("WaitCode", SCHEDULER), inline(reason, 400)
        is_timed = code in _TIMED_WAITS and job.ad.number("WaitUntil") is not None
        summary = said[:1].lower() + said[1:] if said[1:2].islower() else said
        cause = Cause(SCHEDULER.with_id(code), summary)
        return [(Verdict.SCHEDULED if is_timed else Verdict.WAITING, cause)]
    if analysis.slots and "WorkerPid" in analysis.slots[0].ad:
        return []
    checks = (_cool_down, _concurrency, _quota, _ceiling, _schedd_cap, _negotiator_rejection)
    found = [obstacle for check in checks for obstacle in check(analysis, job)]
    found.sort(key=lambda obstacle: obstacle[0] is not Verdict.NEVER)
    certain = {each[1].rule: each for each in reversed(found) if each[0] is not Verdict.UNKNOWN}
    return list(reversed(certain.values())) or found


def _cool_down(analysis: PoolAnalysis, job: Job) -> Iterator[Obstacle]:
    left = (job.ad.number("JobCoolDownExpiration") or 0) - analysis.now
    if left > 0:
        wait = format_duration(left)
        summary = f"it is cooling down after a run that did not finish, for {wait} more"
        yield Verdict.WAITING, Cause(COOL_DOWN, summary, attributes=("JobCoolDownExpiration",))


def _limits_of(ad: ClassAd) -> dict[str, float]:
    pairs = _LIMIT.findall(ad.string("ConcurrencyLimits"))
    return {name.lower(): float(weight or 1) for name, weight in pairs}


def _number(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"\d+(\.\d+)?", text.strip()) else None


def _concurrency(analysis: PoolAnalysis, job: Job) -> Iterator[Obstacle]:
    def tally() -> Counter[str]:
        # Slots show the claims of every schedd; jobs show those that no slot ad has yet.
        by_slots, by_jobs = Counter[str](), Counter[str]()
        for slot in analysis.slots:
            by_slots.update(_limits_of(slot.ad) if slot.is_claimed else {})
        for running in analysis.running.values():
            by_jobs.update(_limits_of(running.ad))
        return by_slots | by_jobs

    settings = analysis.snapshot.settings
    for name, weight in _limits_of(job.ad).items():
        used = analysis.cached("limits in use", tally)[name]
        default, which = "CONCURRENCY_LIMIT_DEFAULT", f"the concurrency limit {name}"
        knobs = (f"{name}_LIMIT", f"{default}_{name.partition('.')[0]}", default)
        sizes = (_number(settings.get(knob.upper())) for knob in knobs)
        limit = next((size for size in sizes if size is not None), None)
        if limit is None and used:
            verdict, held = Verdict.UNKNOWN, f"running jobs hold {used:g} of {which}"
            summary = f"it matches, but {held}, whose size is not in this data"
        elif limit is not None and weight > limit:
            verdict = Verdict.NEVER
            summary = f"it needs {weight:g} of {which}, which allows only {limit:g}"
        elif limit is not None and used + weight > limit:
            verdict = Verdict.WAITING
            summary = f"{which} is used up: running jobs hold {used:g} of {limit:g}"
        else:
            continue
        yield verdict, Cause(CONCURRENCY_LIMIT, summary, attributes=("ConcurrencyLimits",))


def _accounts(analysis: PoolAnalysis) -> dict[str, ClassAd]:
    users = analysis.snapshot.users
    return analysis.cached("accounts", lambda: {account_key(ad.string("Name")): ad for ad in users})


def _quota(analysis: PoolAnalysis, job: Job) -> Iterator[Obstacle]:
    if not job.ad.string("AccountingGroup"):
        return
    accounts, name = _accounts(analysis), submitter(job)
    if not accounts and _recent_rejection(analysis, job):
        summary = (
            f"it matches a slot, yet the negotiator passed it over; {name} may be at its group's "
            "quota, which is not in this data"
        )
        yield Verdict.UNKNOWN, Cause(QUOTA, summary, attributes=("AccountingGroup",))
    while name and not (name in accounts and accounts[name].flag("IsAccountingGroup")):
        name = name.rpartition(".")[0]
    if not name:
        return
    group, settings = accounts[name], analysis.snapshot.settings
    knob = "GROUP_ACCEPT_SURPLUS"
    surplus = settings.get(f"{knob}_{name.upper()}", settings.get(knob, ""))
    if surplus.lower() == "true" or group.string("SurplusPolicy", "no") != "no":
        return
    quota, used = group.number("EffectiveQuota"), group.number("WeightedResourcesUsed") or 0
    attributes = ("AccountingGroup",)
    if quota == 0 and group.number("ConfigQuota") == 0:
        summary = f"its group {name} has a quota of 0, and takes no surplus"
        yield Verdict.NEVER, Cause(QUOTA, summary, attributes=attributes)
    # While any of the quota is left, the negotiator makes one match, however large the job.
    elif quota is not None and used > quota - 0.01:
        use = f"{used:g} of {pluralize(round(quota, 1), 'core')}"
        summary = f"its group {name} is at its quota: it uses {use}, and takes no surplus"
        yield Verdict.WAITING, Cause(QUOTA, summary, attributes=attributes)


def _ceiling(analysis: PoolAnalysis, job: Job) -> Iterator[Obstacle]:
    account = _accounts(analysis).get(submitter(job), ClassAd())
    ceiling, used = account.number("Ceiling") or 0, account.number("WeightedResourcesUsed") or 0
    if 0 < ceiling <= used:
        cores = pluralize(ceiling, "core")
        summary = f"{submitter(job)} is at their ceiling, using {used:g} of {cores}"
        yield Verdict.WAITING, Cause(CEILING, summary, attributes=("User",))


def _schedd_cap(analysis: PoolAnalysis, job: Job) -> Iterator[Obstacle]:
    name = job.id.schedd or job.ad.string("GlobalJobId").partition("#")[0]
    schedd = next((ad for ad in analysis.snapshot.schedds if ad.string("Name") == name), ClassAd())
    cap = schedd.number("MaxJobsRunning")
    cap = _number(analysis.snapshot.settings.get("MAX_JOBS_RUNNING")) if cap is None else cap
    counts = analysis.cached(
        "running by schedd", lambda: Counter(each.id.schedd for each in analysis.running.values())
    )
    if cap is not None and counts[job.id.schedd] >= cap:
        running = pluralize(counts[job.id.schedd], "job")
        summary = f"its schedd is running {running}, and MAX_JOBS_RUNNING allows {cap:g}"
        yield (Verdict.WAITING, Cause(SCHEDD_CAP, summary, attributes=("MAX_JOBS_RUNNING",)))


def _recent_rejection(analysis: PoolAnalysis, job: Job) -> str:
    when = job.ad.number("LastRejMatchTime") or analysis.now
    idle_since = job.ad.integer("EnteredCurrentStatus")
    is_recent = analysis.now - when < _RECENT_SECONDS and when >= idle_since
    return job.ad.string("LastRejMatchReason").strip() if is_recent else ""


def _negotiator_rejection(analysis: PoolAnalysis, job: Job) -> Iterator[Obstacle]:
    said = _recent_rejection(analysis, job)
    for words, (rule, attribute) in _NEGOTIATOR_LIMITS.items():
        if words in said.lower():
            age = analysis.now - (job.ad.number("LastRejMatchTime") or analysis.now)
            summary = f'it matches, but the negotiator answered "{inline(said, 80)}"'
            detail = f"That was {format_duration(age)} ago." if age > 0 else ""
            yield (Verdict.WAITING, Cause(rule, summary, detail, attributes=(attribute,)))


def users_ahead(analysis: PoolAnalysis, job: Job) -> Iterator[Cause]:
    """The users with idle jobs and a better priority, who get a free slot first."""
    accounts = _accounts(analysis)
    mine = accounts.get(submitter(job), ClassAd()).number("Priority")
    if mine is None:
        return
    waiting = analysis.cached("idle submitters", lambda: set(map(submitter, analysis.idle)))
    priorities = ((accounts[name].number("Priority"), name) for name in waiting & accounts.keys())
    better = sorted((value, name) for value, name in priorities if value and value < mine * 0.9)
    if better:
        names = join_names(f"{name} ({value:,.0f})" for value, name in better)
        user = f"{submitter(job)} ({mine:,.0f})"
        summary = f"users with a better priority than {user} also have idle jobs: {names}"
        yield Cause(USER_PRIORITY, summary, "Lower is better.", attributes=("User",))
