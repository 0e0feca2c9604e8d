"""What holds back a job that matches: concurrency limits, quotas, caps and user priority."""

import re
from collections import Counter
from collections.abc import Iterator

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.findings import Cause, Verdict
from scheduler_core.diagnosis.wording import inline, listed, span
from scheduler_core.model import Job
from scheduler_core.model.accounting import account_key, submitter
from scheduler_core.model.units import counted

#: The job's attributes that the answers here depend on.
LIMIT_ATTRIBUTES = (
    "AccountingGroup", "AcctGroup", "ConcurrencyLimits", "LastRejMatchReason", "Owner", "User",
    "WaitCode", "WaitReason", "WaitUntil", "RequestCpus", "JobUniverse", "JobCoolDownExpiration",
)  # fmt: skip
_LIMIT = re.compile(r"([\w.]+)\s*(?::\s*(\d+(?:\.\d+)?))?")
_NEGOTIATOR_LIMITS = {
    "concurrency limit": ("concurrency-limit", "ConcurrencyLimits"),
    "quota": ("quota", "AccountingGroup"),
    "submitter limit": ("fair-share", "User"),
    "insufficient priority": ("user-priority", "User"),
    "ceiling": ("ceiling", "User"),
}
_REJECTION_STAYS_NEWS = 900

Obstacle = tuple[Verdict, Cause]


def obstacles(survey: Survey, job: Job) -> list[Obstacle]:
    """Those that are certain come first."""
    if reason := job.ad.string("WaitReason"):
        # The embedded scheduler says why it is waiting, and nothing else can be in the way.
        until = job.ad.number("WaitUntil")
        is_timed = until is not None and job.ad.string("WaitCode") in (
            "hours",
            "deferral",
            "backoff",
        )
        said = inline(reason, 400)
        cause = Cause(
            rule=job.ad.string("WaitCode", "scheduler"),
            gist=said[:1].lower() + said[1:] if said[1:2].islower() else said,
        )
        return [(Verdict.SCHEDULED if is_timed else Verdict.WAITING, cause)]
    if survey.slots and "WorkerPid" in survey.slots[0].ad:
        return []
    checks = (_cool_down, _concurrency, _quota, _ceiling, _schedd_cap, _negotiators_word)
    found = [obstacle for check in checks for obstacle in check(survey, job)]
    found.sort(key=lambda obstacle: obstacle[0] is not Verdict.NEVER)
    certain = {
        cause.rule: (verdict, cause)
        for verdict, cause in reversed(found)
        if verdict is not Verdict.UNKNOWN
    }
    return list(reversed(certain.values())) or found


def _cool_down(survey: Survey, job: Job) -> Iterator[Obstacle]:
    left = (job.ad.number("JobCoolDownExpiration") or 0) - survey.now
    if left > 0:
        gist = f"it is cooling down after a run that did not finish, for {span(left)} more"
        cause = Cause(rule="cool-down", gist=gist, attributes=("JobCoolDownExpiration",))
        yield Verdict.WAITING, cause


def _limits_of(ad: ClassAd) -> dict[str, float]:
    return {
        name.lower(): float(weight or 1)
        for name, weight in _LIMIT.findall(ad.string("ConcurrencyLimits"))
    }


def _number(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"\d+(\.\d+)?", text.strip()) else None


def _concurrency(survey: Survey, job: Job) -> Iterator[Obstacle]:
    def tally() -> Counter[str]:
        # Slots show the claims of every schedd; jobs show those that no slot ad has yet.
        by_slots, by_jobs = Counter[str](), Counter[str]()
        for slot in survey.slots:
            by_slots.update(_limits_of(slot.ad) if slot.is_claimed else {})
        for running in survey.running.values():
            by_jobs.update(_limits_of(running.ad))
        return by_slots | by_jobs

    settings = survey.snapshot.settings
    for name, weight in _limits_of(job.ad).items():
        used = survey.once("limits in use", tally)[name]
        knobs = (
            f"{name}_LIMIT",
            f"CONCURRENCY_LIMIT_DEFAULT_{name.partition('.')[0]}",
            "CONCURRENCY_LIMIT_DEFAULT",
        )
        limit = next(
            (n for knob in knobs if (n := _number(settings.get(knob.upper()))) is not None), None
        )
        if limit is None and used:
            verdict = Verdict.UNKNOWN
            gist = (
                f"it matches, but running jobs hold {used:g} of the concurrency limit {name}, "
                "whose size is not in this data"
            )
        elif limit is not None and weight > limit:
            verdict, gist = (
                Verdict.NEVER,
                f"it needs {weight:g} of the concurrency limit {name}, which allows only {limit:g}",
            )
        elif limit is not None and used + weight > limit:
            verdict, gist = (
                Verdict.WAITING,
                f"the concurrency limit {name} is used up: running jobs hold {used:g} of {limit:g}",
            )
        else:
            continue
        yield verdict, Cause(rule="concurrency-limit", gist=gist, attributes=("ConcurrencyLimits",))


def _accounts(survey: Survey) -> dict[str, ClassAd]:
    def by_name() -> dict[str, ClassAd]:
        return {account_key(ad.string("Name")): ad for ad in survey.snapshot.users}

    return survey.once("accounts", by_name)


def _quota(survey: Survey, job: Job) -> Iterator[Obstacle]:
    if not job.ad.string("AccountingGroup"):
        return
    accounts, name = _accounts(survey), submitter(job)
    if not accounts and _recent_rejection(survey, job):
        gist = (
            f"it matches a slot, yet the negotiator passed it over; {name} may be at its group's "
            "quota, which is not in this data"
        )
        yield Verdict.UNKNOWN, Cause(rule="quota", gist=gist, attributes=("AccountingGroup",))
    while name and not (name in accounts and accounts[name].flag("IsAccountingGroup")):
        name = name.rpartition(".")[0]
    if not name:
        return
    group, settings = accounts[name], survey.snapshot.settings
    surplus = settings.get(
        f"GROUP_ACCEPT_SURPLUS_{name.upper()}", settings.get("GROUP_ACCEPT_SURPLUS", "")
    )
    if surplus.lower() == "true" or group.string("SurplusPolicy", "no") != "no":
        return
    quota, used = group.number("EffectiveQuota"), group.number("WeightedResourcesUsed") or 0
    attributes = ("AccountingGroup",)
    if quota == 0 and group.number("ConfigQuota") == 0:
        gist = f"its group {name} has a quota of 0, and takes no surplus"
        yield Verdict.NEVER, Cause(rule="quota", gist=gist, attributes=attributes)
    # While any of the quota is left, the negotiator makes one match, however large the job.
    elif quota is not None and used > quota - 0.01:
        gist = (
            f"its group {name} is at its quota: it uses {used:g} of "
            f"{counted(round(quota, 1), 'core')}, and takes no surplus"
        )
        yield Verdict.WAITING, Cause(rule="quota", gist=gist, attributes=attributes)


def _ceiling(survey: Survey, job: Job) -> Iterator[Obstacle]:
    account = _accounts(survey).get(submitter(job), ClassAd())
    ceiling, used = account.number("Ceiling") or 0, account.number("WeightedResourcesUsed") or 0
    if 0 < ceiling <= used:
        gist = f"{submitter(job)} is at their ceiling, using {used:g} of {counted(ceiling, 'core')}"
        yield Verdict.WAITING, Cause(rule="ceiling", gist=gist, attributes=("User",))


def _schedd_cap(survey: Survey, job: Job) -> Iterator[Obstacle]:
    name = job.id.schedd or job.ad.string("GlobalJobId").partition("#")[0]
    schedd = next((ad for ad in survey.snapshot.schedds if ad.string("Name") == name), ClassAd())
    cap = schedd.number("MaxJobsRunning")
    cap = _number(survey.snapshot.settings.get("MAX_JOBS_RUNNING")) if cap is None else cap
    counts = survey.once(
        "running by schedd", lambda: Counter(each.id.schedd for each in survey.running.values())
    )
    if cap is not None and counts[job.id.schedd] >= cap:
        gist = (
            f"its schedd is running {counted(counts[job.id.schedd], 'job')}, and MAX_JOBS_RUNNING "
            f"allows {cap:g}"
        )
        yield Verdict.WAITING, Cause(rule="schedd-cap", gist=gist, attributes=("MAX_JOBS_RUNNING",))


def _recent_rejection(survey: Survey, job: Job) -> str:
    when = job.ad.number("LastRejMatchTime") or survey.now
    is_recent = survey.now - when < _REJECTION_STAYS_NEWS and when >= job.ad.integer(
        "EnteredCurrentStatus"
    )
    return job.ad.string("LastRejMatchReason").strip() if is_recent else ""


def _negotiators_word(survey: Survey, job: Job) -> Iterator[Obstacle]:
    said = _recent_rejection(survey, job)
    for words, (rule, attribute) in _NEGOTIATOR_LIMITS.items():
        if words in said.lower():
            age = survey.now - (job.ad.number("LastRejMatchTime") or survey.now)
            gist = f'it matches, but the negotiator answered "{inline(said, 80)}"'
            detail = f"That was {span(age)} ago." if age > 0 else ""
            yield (
                Verdict.WAITING,
                Cause(rule=rule, gist=gist, detail=detail, attributes=(attribute,)),
            )


def users_ahead(survey: Survey, job: Job) -> Iterator[Cause]:
    """Those with idle jobs and a better priority, who are served first when a slot comes free."""
    accounts = _accounts(survey)
    mine = accounts.get(submitter(job), ClassAd()).number("Priority")
    if mine is None:
        return
    waiting = survey.once("idle submitters", lambda: set(map(submitter, survey.idle)))
    priorities = {
        name: accounts[name].number("Priority") or mine for name in waiting & accounts.keys()
    }
    better = sorted((value, name) for name, value in priorities.items() if value < mine * 0.9)
    if better:
        names = listed(f"{name} ({value:,.0f})" for value, name in better)
        gist = (
            f"users with a better priority than {submitter(job)} ({mine:,.0f}) also have idle "
            f"jobs: {names}"
        )
        yield Cause(
            rule="user-priority", gist=gist, detail="Lower is better.", attributes=("User",)
        )
